//! The dtype of the passes, loss scaling, and the dtype that gradients are summed in.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::draft::ConfigDraft;
use super::{BuildOptions, Dtype, Setting, without_effect};
use crate::error::{Error, Result};
use crate::schema::dtype_named;
use crate::training::Training;
use crate::typed::{converted, from_value};
use crate::value::Value;

const CHOICES: &str = "\"fp32\", \"fp16\" or \"bf16\"";

/// Each option with a key that it decides.
const KEYS: [(&str, &str); 4] = [
    ("autocast", "torch_autocast.enabled"),
    ("autocast", "torch_autocast.dtype"),
    ("precision", "fp16.enabled"),
    ("precision", "bf16.enabled"),
];

/// The keys that `loss_scaling` may hold. The checker judges the values of a dynamic scale.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LossScaling {
    loss_scale: Option<f64>,
    initial_scale_power: Option<IgnoredAny>,
    loss_scale_window: Option<IgnoredAny>,
    hysteresis: Option<IgnoredAny>,
    consecutive_hysteresis: Option<IgnoredAny>,
    min_loss_scale: Option<IgnoredAny>,
}

/// The floating-point type under a name that DeepSpeed, torch, Accelerate or Composer uses. `keyword` is for the error.
pub fn float_dtype(name: &str, keyword: &str) -> Result<Dtype> {
    let value = Value::from(name);
    spelt(&value).ok_or_else(|| Error::config(keyword, format!("must be {CHOICES}, not {value}")))
}

fn spelt(value: &Value) -> Option<Dtype> {
    let name = value.as_text()?.to_ascii_lowercase();
    let name = if name == "no" { "fp32" } else { dtype_named(name.strip_prefix("amp_").unwrap_or(&name))? };
    [Dtype::Fp32, Dtype::Fp16, Dtype::Bf16].into_iter().find(|dtype| dtype.name() == name)
}

pub(super) fn read<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Dtype>, D::Error> {
    converted(given, CHOICES, spelt).map(Some)
}

pub(super) fn read_or_auto<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Setting<Dtype>>, D::Error> {
    let read =
        |value: &Value| if value.is_auto() { Some(Setting::Auto) } else { spelt(value).map(Setting::Fixed) };
    converted(given, format_args!("{CHOICES}, or \"auto\""), read).map(Some)
}

pub(super) fn write(options: &BuildOptions, training: &Training, draft: &mut ConfigDraft) -> Result<()> {
    draft.copy(&training.precision_sections(), KEYS)?;
    if !training.open.precision && training.precision.weights != Dtype::Fp16 {
        let fp16_only =
            [("loss_scaling", !options.loss_scaling.is_empty()), ("cast_inputs", options.cast_inputs)];
        without_effect(fp16_only, "unless the weights are fp16")?;
    }
    if options.cast_inputs {
        if training.open.precision {
            return Err(Error::config(
                "cast_inputs",
                "needs precision \"fp16\": it casts whatever the host chooses",
            ));
        }
        draft.set("cast_inputs", "fp16.auto_cast", true)?;
    }
    write_loss_scaling(options, draft)?;
    match options.accumulation_dtype {
        Some(dtype) => draft.set("accumulation_dtype", "data_types.grad_accum_dtype", dtype.name()),
        None => Ok(()),
    }
}

fn write_loss_scaling(options: &BuildOptions, draft: &mut ConfigDraft) -> Result<()> {
    let scaling: LossScaling = from_value(&options.loss_scaling.clone().into(), "loss_scaling")?;
    if scaling.loss_scale.is_some_and(|scale| scale != 0.0) {
        let dynamic_only = [
            ("loss_scaling.initial_scale_power", scaling.initial_scale_power.is_some()),
            ("loss_scaling.loss_scale_window", scaling.loss_scale_window.is_some()),
            ("loss_scaling.hysteresis", scaling.hysteresis.is_some()),
            ("loss_scaling.consecutive_hysteresis", scaling.consecutive_hysteresis.is_some()),
            ("loss_scaling.min_loss_scale", scaling.min_loss_scale.is_some()),
        ];
        without_effect(dynamic_only, "with a fixed loss_scale")?;
    }
    draft.extend("loss_scaling", "fp16", &options.loss_scaling)
}
