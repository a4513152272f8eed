//! Warm-ups that never end, or that fall.

use super::prelude::*;
use crate::libraries::deepspeed::effective::default;

rule! {
    /// The warm-up takes the whole run, or starts above its peak.
    ///
    /// Both counts are optimizer steps, and an absent `warmup_num_steps` is 1000.
    "warmup-shape", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let class = (s.has(keys::SCHEDULER) && out.wants_advice()).then(|| s.scheduler())??;
    let number = |id| {
        let key = Some(s.schema.key(id)).filter(|key| class.takes(key.name))?;
        if s.has(id) { s.number(id) } else { default(s, key)?.as_number() }
    };
    for (low, high) in [(keys::WARMUP_MIN_LR, keys::WARMUP_MAX_LR), (keys::CYCLE_MIN_LR, keys::CYCLE_MAX_LR)]
    {
        let Some(start) = number(low) else { continue };
        let Some(peak) = number(high).filter(|peak| start > *peak) else { continue };
        out.warning(|| {
            s.about(low, |key| {
                format!("{key} is {start}, above the peak of {peak}, so the rate falls during warm-up")
            })
        });
    }
    let (warmup, total) = (number(keys::WARMUP_STEPS)?, number(keys::TOTAL_STEPS)?);
    if warmup >= total {
        out.warning(|| {
            s.about(keys::WARMUP_STEPS, |key| {
                format!("{key} is {warmup}, which leaves none of the {total} steps at the peak rate")
            })
        });
    }
    Some(())
}
