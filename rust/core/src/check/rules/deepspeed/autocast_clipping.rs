//! Clipping of gradients that fp16 autocast has not unscaled.

use super::prelude::*;

rule! {
    /// ZeRO clips gradients that fp16 autocast has scaled up.
    ///
    /// With `torch_autocast` in fp16, ZeRO clips before torch's scaler divides the loss scale out, so the limit acts
    /// thousands of times too tightly. Adam hides much of that, but SGD stops learning. Use bf16, the `fp16` section,
    /// or `"gradient_clipping": 0`.
    "autocast-clipping", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let scales = s.flag(keys::AUTOCAST_ENABLED)?
        && s.dtype(keys::AUTOCAST_DTYPE)? == Dtype::Fp16
        && (s.since(changes::AUTOCAST_SCALES_AT_STAGE_3) || s.stage()? < 3);
    if scales && s.number(keys::CLIPPING)? > 0.0 && s.uses_zero_optimizer()? {
        out.warning(|| {
            s.about(keys::CLIPPING, |key| {
                format!("under fp16 autocast, ZeRO applies {key} while the gradients are still scaled up")
            })
            .choose(0)
        });
    }
    Some(())
}
