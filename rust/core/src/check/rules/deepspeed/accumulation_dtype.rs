//! Gradient dtypes that no optimizer wrapper supports.

use super::prelude::*;

rule! {
    /// DeepSpeed has no optimizer for this pair of model and gradient dtypes.
    ///
    /// At stage 0 `data_types.grad_accum_dtype` must equal the model's dtype. bf16 is the exception: before 0.17.6 it
    /// needs fp32 gradients, and until 0.18.5 it allows them. Stages 1 to 3 take any pair from 0.10.1 on. Before
    /// that they need equal dtypes, except for bf16 with fp32 gradients at stage 1 without offload.
    "accumulation-dtype", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let gradients = s.dtype(keys::ACCUMULATION_DTYPE)?;
    let stage = s.stage()?;
    if stage > 0 && (s.since(changes::ZERO_TAKES_ANY_GRADIENT_DTYPE) || !s.trains()) {
        return None;
    }
    let model = s.model_dtype()?;
    let works = match (model, gradients) {
        // Without an optimizer, only a bf16 model is still wrapped.
        _ if !s.trains() => {
            model != Dtype::Bf16
                || matches!(gradients, Dtype::Bf16 | Dtype::Fp32)
                || !s.since(changes::BF16_GRADIENTS_IN_PIPELINES)
        }
        // The optimizer that takes this pair keeps its parameters on the GPU, where a CPU optimizer refuses them.
        (Dtype::Bf16, Dtype::Fp32) if stage == 1 => !s.builds_cpu_optimizer(),
        _ if stage > 0 => model == gradients,
        (Dtype::Bf16, Dtype::Fp32) => !s.since(changes::FP32_GRADIENTS_NEED_ZERO),
        (Dtype::Bf16, Dtype::Bf16) => {
            s.since(changes::BF16_GRADIENTS_WITHOUT_ZERO)
                || s.since(changes::BF16_GRADIENTS_IN_PIPELINES)
                    && s.script().model_kind == Some(ModelKind::Pipeline)
        }
        _ => model == gradients,
    };
    if !works {
        out.error(|| {
            let offload =
                if (stage, model, gradients) == (1, Dtype::Bf16, Dtype::Fp32) { " with offload" } else { "" };
            s.about(keys::ACCUMULATION_DTYPE, |key| {
                format!(
                    "at ZeRO stage {stage}{offload}, DeepSpeed {} cannot accumulate {} \
                     gradients for a {} model, as {key} asks",
                    s.schema.version,
                    gradients.name(),
                    model.name()
                )
            })
            .removable(false)
        });
    }
    Some(())
}
