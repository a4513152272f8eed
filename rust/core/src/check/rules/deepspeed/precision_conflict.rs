//! Precision settings that exclude each other.

use super::prelude::*;

rule! {
    /// Two precision settings exclude each other.
    ///
    /// `fp16` and `bf16` cannot both be on, and `data_types.param_dtype` must name the one that is. Apex `amp`, while
    /// it existed, went with neither of them nor with ZeRO. `torch_autocast` goes with no quantized weights, and before
    /// 0.18.3 with neither 16-bit mode. Since then, autocast to fp16 needs ZeRO beside them. Only ZeRO stage 3 without
    /// parameter offload can keep the parameters of `keep_in_fp32_modules` in fp32.
    "precision-conflict", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let (fp16, bf16) = (s.is_on(keys::FP16_ENABLED), s.is_on(keys::BF16_ENABLED));
    if fp16 && bf16 && !(s.is_under_accelerate() && s.entry(keys::BF16)?.by_alias) {
        out.error(|| {
            s.about(keys::FP16_ENABLED, |key| {
                format!("{key} and {} are both on, and only one of them can be", s.origin(keys::BF16_ENABLED))
            })
            .choose(false)
        });
    }
    if let (Some(asked), Some(model)) = (s.dtype(keys::PARAM_DTYPE), s.model_dtype())
        && asked != model
    {
        out.error(|| {
            s.about(keys::PARAM_DTYPE, |key| {
                format!(
                    "the model is {}, as fp16 and bf16 decide, not the {} of {key}",
                    model.name(),
                    asked.name()
                )
            })
            .removable(false)
        });
    }
    if s.is_on(keys::AMP_ENABLED) && s.trains() && (fp16 || bf16 || s.stage()? > 0) {
        out.error(|| {
            s.about(keys::AMP_ENABLED, |key| {
                format!("{key} is on, but Apex amp works only in fp32 without ZeRO")
            })
            .choose(false)
        });
    }
    let keeps_modules =
        s.get(keys::FP32_MODULES).and_then(Value::as_list).is_some_and(|names| !names.is_empty());
    if keeps_modules
        && (fp16 || bf16)
        && s.since(changes::FP32_PARAMETERS_NEED_STAGE_3)
        && (s.stage().is_some_and(|stage| stage < 3)
            || s.device(keys::PARAM_DEVICE).is_some_and(|device| device != Device::None))
    {
        out.warning(|| {
            s.about(keys::FP32_MODULES, |key| {
                format!(
                    "DeepSpeed fails if {key} names a parameter, except at ZeRO \
                     stage 3 without parameter offload"
                )
            })
        });
    }
    if !s.is_on(keys::AUTOCAST_ENABLED) {
        return None;
    }
    let classes = s.get(keys::AUTOCAST_MODULES).and_then(Value::as_list).unwrap_or_default();
    if let Some(name) = classes.iter().filter_map(Value::as_text).find(|name| !name.contains('.')) {
        out.error(|| {
            s.about(keys::AUTOCAST_MODULES, |key| {
                format!(
                    "DeepSpeed imports each class in {key}, so {} needs its package, as in torch.nn.Linear",
                    Value::from(name)
                )
            })
        });
    }
    let refused = |out: &mut Findings, other| {
        out.error(|| {
            s.about(other, |key| {
                format!("DeepSpeed {} refuses {key} together with torch_autocast", s.schema.version)
            })
        })
    };
    if s.is_on(keys::QUANTIZED_WEIGHTS) {
        refused(out, keys::QUANTIZED_WEIGHTS);
    }
    if fp16 || bf16 {
        let mode = if fp16 { keys::FP16_ENABLED } else { keys::BF16_ENABLED };
        if !s.since(changes::AUTOCAST_WITH_16_BIT_MODEL) {
            refused(out, mode);
        } else if scaler_finds_no_gradients(s) {
            out.error(|| {
                s.about(keys::AUTOCAST_DTYPE, |key| {
                    format!(
                        "{key} is fp16 and {} is on, so without ZeRO torch's scaler finds no gradients at the \
                         first step; use stage 1, or only one of the two",
                        s.origin(mode)
                    )
                })
            });
        }
    }
    if !s.since(changes::AUTOCAST_WITH_ANY_COMMUNICATION)
        && s.dtype(keys::COMMUNICATION_DTYPE).is_some_and(|dtype| dtype != Dtype::Fp32)
    {
        refused(out, keys::COMMUNICATION_DTYPE);
    }
    if let dtype @ (Dtype::Fp32 | Dtype::Int8) = s.dtype(keys::AUTOCAST_DTYPE)? {
        out.warning(|| {
            s.about(keys::AUTOCAST_DTYPE, |key| {
                format!(
                    "{key} is {}, with which autocast gains nothing; it is for fp16 and bf16",
                    dtype.name()
                )
            })
        });
    }
    Some(())
}

/// Without ZeRO, torch's scaler steps the wrapper of a 16-bit model's optimizer, whose fp32 copies get their
/// gradients only inside that step. A pipeline in bf16 has another wrapper.
///
/// Upstream: `_take_model_step` in runtime/engine.py.
fn scaler_finds_no_gradients(s: &Settings) -> bool {
    s.dtype(keys::AUTOCAST_DTYPE) == Some(Dtype::Fp16)
        && s.stage() == Some(0)
        && s.trains()
        && (s.is_on(keys::FP16_ENABLED) || s.script().model_kind != Some(ModelKind::Pipeline))
}
