//! Gradient dtypes that no optimizer wrapper supports.

use super::prelude::*;

rule! {
    /// Without ZeRO, DeepSpeed has no optimizer for this pair of model and gradient dtypes.
    ///
    /// At stage 0 `data_types.grad_accum_dtype` must equal the model's dtype. bf16 is the exception: before 0.17.6 it
    /// needs fp32 gradients, and until 0.18.5 it allows them. Stages 1 to 3 take any pair.
    "accumulation-dtype", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let gradients = s.dtype(keys::ACCUMULATION_DTYPE)?;
    if s.stage()? > 0 || !s.trains() {
        return None;
    }
    let model = s.model_dtype()?;
    let works = match (model, gradients) {
        (Dtype::Bf16, Dtype::Fp32) => !s.since(changes::FP32_GRADIENTS_NEED_ZERO),
        (Dtype::Bf16, Dtype::Bf16) => {
            s.since(changes::BF16_GRADIENTS_WITHOUT_ZERO)
                || s.script().model_kind == Some(ModelKind::Pipeline)
        }
        _ => model == gradients,
    };
    if !works {
        out.error(|| {
            let message = format!(
                "at ZeRO stage 0, DeepSpeed {} cannot accumulate {} gradients for a {} model",
                s.schema.version,
                gradients.name(),
                model.name()
            );
            s.about(keys::ACCUMULATION_DTYPE, message).removable(false)
        });
    }
    Some(())
}
