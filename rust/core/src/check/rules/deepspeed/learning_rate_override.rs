//! Rates that override each other.

use super::prelude::*;
use crate::libraries::deepspeed::effective::default;

rule! {
    /// The scheduler's peak rate replaces the optimizer's learning rate.
    ///
    /// `WarmupLR` and `WarmupDecayLR` climb to `warmup_max_lr`, whatever `optimizer.params.lr` says. If that key is
    /// absent the peak is 0.001, except for `WarmupLR` since 0.17.2, which then takes the optimizer's rate.
    "learning-rate-override", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let class = s.scheduler().filter(|class| out.wants_advice() && class.takes("warmup_max_lr"))?;
    let rate = s.get(keys::LR).filter(|rate| rate.as_number().is_some());
    if s.has(keys::WARMUP_MAX_LR) {
        let (peak, rate) = (s.get(keys::WARMUP_MAX_LR).filter(|peak| peak.as_number().is_some())?, rate?);
        if peak != rate && s.host() != Host::Transformers {
            out.warning(|| {
                s.about(keys::WARMUP_MAX_LR, |key| {
                    format!(
                        "{key} makes the run peak at {peak}, and optimizer.params.lr ({rate}) is never used"
                    )
                })
                .choose(rate.clone())
            });
        }
        return None;
    }
    let peak =
        default(s, s.schema.key(keys::WARMUP_MAX_LR)).filter(|peak| !peak.is_null() && Some(peak) != rate)?;
    out.warning(|| {
        let finding = s.about(keys::WARMUP_MAX_LR, |key| {
            format!("{key} is missing, so {} peaks at {peak} whatever the optimizer's rate is", class.name)
        });
        match (s.host(), rate) {
            (Host::DeepSpeed, Some(rate)) => finding.choose(rate.clone()),
            (Host::DeepSpeed, None) => finding,
            _ => finding.choose("auto"),
        }
    });
    Some(())
}
