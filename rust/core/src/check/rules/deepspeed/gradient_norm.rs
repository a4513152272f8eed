//! Skipping the gradient norm where it is needed.

use super::prelude::*;

rule! {
    /// `compute_grad_norm` is off in a run that needs the norm.
    ///
    /// It can be off only at stages 1 and 2, with `gradient_clipping` 0 (its default is 1.0), and without offload,
    /// ZenFlow, or fp32 gradients for a bf16 model at stage 1.
    "gradient-norm", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !s.is_off(keys::COMPUTE_GRAD_NORM) {
        return None;
    }
    let reason = if !matches!(s.stage()?, 1 | 2) {
        "outside stages 1 and 2"
    } else if s.number(keys::CLIPPING).is_some_and(|limit| limit > 0.0) {
        "while gradient_clipping is above 0, as it is by default"
    } else if s.has_section(keys::ZENFLOW) || s.offloads_optimizer()? {
        "with optimizer offload"
    } else if !s.uses_zero_optimizer()? {
        "at stage 1 with a bf16 model and fp32 gradients"
    } else {
        return None;
    };
    out.error(|| {
        s.about(keys::COMPUTE_GRAD_NORM, |key| format!("{key} cannot be off {reason}")).removable(false)
    });
    Some(())
}
