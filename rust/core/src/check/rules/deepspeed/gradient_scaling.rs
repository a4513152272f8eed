//! Gradient scaling that reduce-scatter cannot do.

use super::prelude::*;

rule! {
    /// Gradients are to be scaled before they are reduced, which ZeRO's reduce-scatter cannot do.
    ///
    /// At stages 2 and 3, `prescale_gradients` and a `gradient_predivide_factor` other than 1 need
    /// `"reduce_scatter": false`. Before 0.13.0 they need it at stage 1 too.
    "gradient-scaling", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let predivides = s.number(keys::PREDIVIDE) != Some(1.0);
    for (id, _) in [(keys::PRESCALE, s.is_on(keys::PRESCALE)), (keys::PREDIVIDE, predivides)]
        .into_iter()
        .filter(|(_, on)| *on)
    {
        let stage = s.stage()?;
        let averages = s.text(keys::ALLREDUCE_OP) != Some("sum");
        let is_refused = match stage {
            1 => !s.since(changes::STAGE_1_SCALES_FIRST) && s.uses_zero_optimizer()?,
            2 => averages,
            _ => stage == 3,
        };
        if is_refused && s.flag(keys::REDUCE_SCATTER)? && s.trains() {
            out.error(|| {
                s.about(id, |key| format!("ZeRO stage {stage} refuses {key} while reduce_scatter is on"))
                    .removable(false)
            });
        } else if stage == 0 && averages && s.get(id).is_none() && !s.flag(keys::PRESCALE)? && s.trains() {
            out.error(|| {
                s.about(id, |key| {
                    format!("the gradients are divided by {key}, which fails at the first step")
                })
                .removable(false)
            });
        }
    }
    Some(())
}
