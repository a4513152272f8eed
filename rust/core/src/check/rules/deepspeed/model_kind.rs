//! Settings that a pipeline or an MoE model refuses.

use super::prelude::*;

rule! {
    /// The config does not suit the kind of model that you named.
    ///
    /// A `PipelineModule` allows ZeRO up to stage 1, and no sub-channel quantization. DeepSpeed's own `MoE` layer
    /// allows it up to stage 2, with `reduce_scatter` on, and at stage 2 `contiguous_gradients` or offload too.
    "model-kind", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let (kind, stage) = (s.script().model_kind?, s.stage()?);
    let highest = if kind == ModelKind::Pipeline { 1 } else { 2 };
    let model = if kind == ModelKind::Pipeline { "a pipeline model" } else { "DeepSpeed's MoE layer" };
    if stage > highest {
        out.error(|| {
            s.about(keys::STAGE, |key| {
                format!("{key} is {stage}, but {model} allows ZeRO up to stage {highest}")
            })
            .choose(highest)
        });
    }
    if kind == ModelKind::Pipeline && s.is_on(keys::SUBCHANNEL_ENABLED) {
        out.error(|| {
            s.about(keys::SUBCHANNEL_ENABLED, |key| format!("{model} needs {key} off")).choose(false)
        });
    }
    let needed: &[KeyId] = match kind {
        ModelKind::Pipeline => &[keys::MANAGED_ACCUMULATION],
        ModelKind::Moe => s.keys_that_experts_need()?,
    };
    for id in needed.iter().filter(|id| s.is_off(**id)) {
        out.error(|| s.about(*id, |key| format!("{model} needs {key} on")).choose(true));
    }
    Some(())
}
