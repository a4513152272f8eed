//! fp16 loss scaling that cannot work.

use super::prelude::*;

/// From this power on, the scale is an integer that torch cannot take as a scalar.
const OVERFLOWING_POWER: f64 = 64.0;
/// Above this power, the search for a scale that works wastes steps for certain.
const WASTEFUL_POWER: f64 = 24.0;

rule! {
    /// The fp16 loss scale is set up so that it fails or wastes steps.
    ///
    /// `initial_scale_power` is an exponent: the scale starts at 2 to that power, and each overflow skips a step to
    /// halve it. 16 is usual. Dynamic scaling (`loss_scale: 0`) also needs a positive window and minimum, and the Lamb
    /// optimizers accept no other kind of scaling.
    "loss-scale", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    // These two pass through Python's `int` first, which refuses text such as "2.0" that pydantic would take.
    for id in [keys::SCALE_WINDOW, keys::MIN_LOSS_SCALE] {
        let has_point =
            s.written(id).and_then(|value| value.as_text()).is_some_and(|text| text.contains('.'));
        if has_point && s.since(changes::DYNAMIC_SCALE_CHECKED) && s.number(id).is_some() {
            out.error(|| {
                s.about(id, |key| {
                    format!(
                        "{key} is a whole number in quotes, which may have no \
                         point; write it without the quotes"
                    )
                })
            });
        }
    }
    let fp16 = s.is_on(keys::FP16_ENABLED);
    if matches!(s.builtin_optimizer(), Some("lamb" | "onebitlamb")) {
        // Older releases read the scale only if fp16 is on, and bf16 fixes it at 1.
        if (s.since(changes::FP16_SECTION_ALWAYS_READ) || fp16) && s.number(keys::LOSS_SCALE)? != 0.0 {
            out.error(|| {
                s.about(keys::LOSS_SCALE, |key| {
                    format!("{key} must be 0, since Lamb needs dynamic loss scaling")
                })
                .choose(0)
            });
        } else if !s.since(changes::FP16_SECTION_ALWAYS_READ) && !fp16 && s.is_on(keys::BF16_ENABLED) {
            out.error(|| {
                s.about(keys::BF16_ENABLED, |key| {
                    format!(
                        "Lamb needs dynamic loss scaling, which {key} rules out before {}",
                        changes::FP16_SECTION_ALWAYS_READ
                    )
                })
            });
        }
    }
    let is_fixed = fp16 && s.number(keys::LOSS_SCALE)? != 0.0;
    if is_fixed
        && s.since(changes::FUSED_ADAM_NEEDS_TIMERS)
        && !s.since(changes::FUSED_ADAM_TAKES_FIXED_SCALE)
        && s.stage()? == 0
        && s.optimizer()?.is("FusedAdam")
    {
        out.error(|| {
            s.about(keys::LOSS_SCALE, |key| {
                format!(
                    "before {}, a fixed {key} fails at the first step of DeepSpeed's Adam without ZeRO",
                    changes::FUSED_ADAM_TAKES_FIXED_SCALE
                )
            })
            .choose(0)
        });
    }
    if !fp16 || s.number(keys::LOSS_SCALE)? != 0.0 {
        return None;
    }
    for id in [keys::SCALE_WINDOW, keys::MIN_LOSS_SCALE]
        .into_iter()
        .filter(|id| s.number(*id).is_some_and(|number| number <= 0.0))
    {
        out.add(Severity::error_if(s.since(changes::DYNAMIC_SCALE_CHECKED)), || {
            s.about(id, |key| format!("dynamic loss scaling needs {key} above 0")).removable(false)
        });
    }
    let power = s.number(keys::SCALE_POWER).filter(|power| *power > WASTEFUL_POWER)?;
    let fails =
        power >= OVERFLOWING_POWER && s.trains() && (s.stage()? > 0 || power >= f64::from(f64::MAX_EXP));
    out.add(Severity::error_if(fails), || {
        let outcome = if fails {
            "is too large to compute with"
        } else {
            "overflows, and steps are skipped until it has been halved enough"
        };
        s.about(keys::SCALE_POWER, |key| {
            format!("{key} is an exponent, and a scale of 2 to the power {power} {outcome}")
        })
        .choose(16)
    });
    Some(())
}
