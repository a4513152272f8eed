//! Runs without an optimizer.

use super::prelude::*;

rule! {
    /// The run has no optimizer, or two.
    ///
    /// An `optimizer` section without a `type` builds nothing. ZeRO stages 1 and 2 cannot even start without an
    /// optimizer, so a model for evaluation needs stage 0 or 3. If the script passes its own optimizer as well,
    /// DeepSpeed ignores the section, and the Trainer and Accelerate raise.
    "optimizer-missing", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let has_type = !s.get(keys::OPTIMIZER_TYPE)?.is_null();
    if s.uses_client_optimizer() {
        if s.has(keys::OPTIMIZER) {
            out.add(Severity::error_if(s.is_under_accelerate()), || {
                s.about(keys::OPTIMIZER, |key| {
                    format!("the script passes its own optimizer, so the section {key} is not used")
                })
                .removable(false)
            });
        }
    } else if s.has_section(keys::OPTIMIZER) && !has_type {
        out.error(|| {
            s.about(keys::OPTIMIZER_TYPE, |key| format!("{key} is missing, so DeepSpeed builds no optimizer"))
        });
    } else if !s.has(keys::OPTIMIZER) && matches!(s.stage()?, 1 | 2) {
        out.error(|| {
            s.about(keys::STAGE, |key| {
                format!(
                    "{key} is 1 or 2, which needs an optimizer, and neither the config nor \
                     the script has one; use 0 or 3 to evaluate"
                )
            })
        });
    }
    Some(())
}
