//! Optimizers that ZeRO does not list.

use super::prelude::*;

rule! {
    /// ZeRO refuses an optimizer outside its list.
    ///
    /// The list holds the Adam, Adagrad, Lion and Muon classes. Any other, such as SGD or Lamb, needs
    /// `"zero_allow_untested_optimizer": true`.
    "untested-optimizer", Config(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let class = s.optimizer()?.class?;
    if !class.zero_tested && s.stage()? > 0 && !s.flag(keys::ALLOW_UNTESTED)? {
        out.error(|| {
            let finding = s.about(
                keys::OPTIMIZER_TYPE,
                format!("ZeRO takes {} only with zero_allow_untested_optimizer", class.name),
            );
            finding.with(Fix::set(s.path(keys::ALLOW_UNTESTED), true, false))
        });
    }
    Some(())
}
