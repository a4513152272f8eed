//! Warm-ups that never end, or that fall.

use super::prelude::*;
use crate::resolve::effective::default;

rule! {
    /// The warm-up outlasts the run, or starts above its peak.
    ///
    /// Both counts are optimizer steps, and an absent `warmup_num_steps` is 1000.
    "warmup-shape", Config(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let class = s.scheduler().filter(|_| out.wants_advice())?;
    let number = |id| {
        let key = Some(s.schema.key(id)).filter(|key| class.takes(key.name))?;
        if s.has(id) { s.number(id) } else { default(s, key)?.as_number() }
    };
    if let (Some(start), Some(peak)) = (number(keys::WARMUP_MIN_LR), number(keys::WARMUP_MAX_LR))
        && start > peak
    {
        out.warning(|| {
            s.about(
                keys::WARMUP_MIN_LR,
                format!("{start} is above the peak of {peak}, so the rate falls during warm-up"),
            )
        });
    }
    let (warmup, total) = (number(keys::WARMUP_STEPS)?, number(keys::TOTAL_STEPS)?);
    if warmup > total {
        out.warning(|| s.about(keys::WARMUP_STEPS, format!("{warmup} steps of warm-up outlast the total of {total}, so the peak rate is never reached")));
    }
    Some(())
}
