//! Optimizers that ZeRO does not list.

use super::prelude::*;

rule! {
    /// ZeRO refuses an optimizer outside its list.
    ///
    /// The list holds Adam, Adagrad, Lion, since 0.18.5 Muon, and since 0.19.3 the Adam that ZenFlow builds. Any other,
    /// such as SGD or Lamb, needs `"zero_allow_untested_optimizer": true`.
    "untested-optimizer", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let optimizer = s.optimizer()?;
    let (name, tested) = match optimizer.builtin {
        Some("muon") => ("Muon", s.since(changes::MUON_TESTED_WITH_ZERO)),
        _ if optimizer.is("DeepSpeedCPUAdam") && s.has_section(keys::ZENFLOW) => {
            ("ZenFlow's Adam", s.since(changes::ZENFLOW_TESTED_WITH_ZERO))
        }
        _ => optimizer.class.map(|class| (class.name, class.zero_tested))?,
    };
    if !tested && s.stage()? > 0 && !s.flag(keys::ALLOW_UNTESTED)? {
        out.error(|| {
            let finding = s.about(keys::OPTIMIZER_TYPE, |key| {
                format!("{key} selects {name}, which ZeRO takes only with zero_allow_untested_optimizer")
            });
            finding.with(Fix::set(s.origin(keys::ALLOW_UNTESTED), true, false))
        });
    }
    Some(())
}
