//! Values that pass but are rarely meant.

use super::prelude::*;

rule! {
    /// A value is accepted, but is rarely what anyone means.
    ///
    /// This covers a learning rate of 0 or above 1 for an Adam, a warm-up given as a share of the run where steps are
    /// meant, and ratios above 1, which are warnings. It also notes that type `Adam` runs AdamW unless `adam_w_mode` is
    /// false, that a negative clipping limit means off, and that fp16 communication can overflow a bf16 gradient.
    "unusual-value", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !out.wants_advice() {
        return None;
    }
    if s.number(keys::CLIPPING).is_some_and(|limit| limit < 0.0) {
        out.note(|| {
            s.about(keys::CLIPPING, |key| format!("a negative {key} switches clipping off, as 0 does"))
        });
    }
    if s.dtype(keys::COMMUNICATION_DTYPE) == Some(Dtype::Fp16) && s.is_on(keys::BF16_ENABLED) {
        out.note(|| {
            s.about(keys::COMMUNICATION_DTYPE, |key| {
                format!(
                    "{key} is fp16, but bf16 gradients have no loss scale, and can overflow or vanish in fp16"
                )
            })
        });
    }
    if s.number(keys::WARMUP_STEPS).is_some_and(|steps| steps > 0.0 && steps < 1.0) {
        out.warning(|| {
            s.about(keys::WARMUP_STEPS, |key| {
                format!("{key} counts steps, not a share of the run, so there is next to no warm-up")
            })
        });
    }
    for id in [keys::WARMUP_MIN_RATIO, keys::COSINE_MIN_RATIO] {
        if s.number(id).is_some_and(|ratio| !(0.0..=1.0).contains(&ratio)) {
            out.warning(|| {
                s.about(id, |key| {
                    format!("{key} is a share of the optimizer's rate, and so belongs between 0 and 1")
                })
            });
        }
    }
    let builtin =
        s.builtin_optimizer().filter(|name| name.starts_with("adam") && !s.uses_client_optimizer())?;
    if builtin == "adam" && !s.has(keys::ADAM_W_MODE) && s.is_on(keys::WEIGHT_DECAY) {
        out.note(|| {
            s.about(keys::OPTIMIZER_TYPE, |key| {
                format!("DeepSpeed runs AdamW for this {key}, unless params.adam_w_mode is false")
            })
        });
    }
    if !s.has(keys::LR) && !s.has(keys::SCHEDULER) && s.host() == Host::DeepSpeed {
        out.note(|| {
            s.about(keys::LR, |key| format!("{key} is missing, so the rate is the optimizer's default"))
        });
    }
    let rate = s.number(keys::LR)?;
    if rate > 1.0 {
        out.warning(|| {
            s.about(keys::LR, |key| {
                format!("{key} is {rate}, far too large for Adam; is a minus sign missing from an exponent?")
            })
        });
    } else if rate == 0.0 && !s.has(keys::SCHEDULER) {
        out.warning(|| {
            s.about(keys::LR, |key| {
                format!("{key} is 0, so nothing is learnt, unless the script sets the rate itself")
            })
        });
    }
    Some(())
}
