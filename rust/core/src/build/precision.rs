//! The dtype of the passes, loss scaling, and the dtype that gradients are summed in.

use super::draft::Draft;
use super::keywords::{self as read, Keywords};
use super::options::left_to;
use super::{Host, Options, Setting, without_effect};
use crate::error::{Error, Result};
use crate::schema::dtype_named;
use crate::value::Value;

const DYNAMIC_SCALE_KEYS: [&str; 5] =
    ["initial_scale_power", "loss_scale_window", "hysteresis", "consecutive_hysteresis", "min_loss_scale"];

/// A floating-point type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// IEEE single precision.
    Fp32,
    /// IEEE half precision.
    Fp16,
    /// bfloat16.
    Bf16,
}

impl Precision {
    /// Recognises the names that DeepSpeed, torch, Accelerate and Composer use. `keyword` is for the error.
    pub fn named(name: &str, keyword: &str) -> Result<Self> {
        let value = Value::from(name);
        Self::read(&value)
            .map_err(|expected| Error::config(keyword, format!("must be {expected}, not {value}")))
    }

    /// DeepSpeed's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Fp16 => "fp16",
            Self::Bf16 => "bf16",
        }
    }

    pub(super) fn read(value: &Value) -> read::Outcome<Self> {
        let name = value.as_text().unwrap_or_default().to_ascii_lowercase();
        match dtype_named(name.strip_prefix("amp_").unwrap_or(&name)) {
            Some("fp32") => Ok(Self::Fp32),
            Some("fp16") => Ok(Self::Fp16),
            Some("bf16") => Ok(Self::Bf16),
            None if name == "no" => Ok(Self::Fp32),
            _ => Err("\"fp32\", \"fp16\" or \"bf16\"".into()),
        }
    }
}

pub(super) fn write(options: &Options, host: Host, draft: &mut Draft) -> Result<()> {
    let precision = options.precision.or(left_to(host)).unwrap_or(Precision::Fp32.into());
    if options.autocast {
        let Setting::Fixed(dtype @ (Precision::Fp16 | Precision::Bf16)) = precision else {
            return Err(Error::config("autocast", "needs precision \"bf16\" or \"fp16\" to compute in"));
        };
        draft.set("autocast", "torch_autocast.enabled", true)?;
        draft.set("autocast", "torch_autocast.dtype", dtype.name())?;
    }
    let weights = if options.autocast { Precision::Fp32.into() } else { precision };
    // Both sections are always written: Accelerate adds a missing one, with settings of its own.
    for (key, dtype) in [("fp16.enabled", Precision::Fp16), ("bf16.enabled", Precision::Bf16)] {
        draft.set("precision", key, weights.written(|weights| (weights == dtype).into()))?;
    }

    if weights.fixed().is_some_and(|weights| weights != Precision::Fp16) {
        let fp16_only =
            [("loss_scaling", !options.loss_scaling.is_empty()), ("cast_inputs", options.cast_inputs)];
        without_effect(fp16_only, "unless the weights are fp16")?;
    }
    if options.cast_inputs {
        if weights == Setting::Auto {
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

fn write_loss_scaling(options: &Options, draft: &mut Draft) -> Result<()> {
    let mut scaling = Keywords::new(&options.loss_scaling, "loss_scaling.");
    let is_static = scaling.take("loss_scale", read::number)?.is_some_and(|scale| scale != 0.0);
    for key in DYNAMIC_SCALE_KEYS {
        let given = scaling.take(key, |_| Ok(()))?.is_some();
        without_effect(
            [(format!("loss_scaling.{key}").as_str(), given && is_static)],
            "with a fixed loss_scale",
        )?;
    }
    scaling.finish()?;
    draft.extend("loss_scaling", "fp16", &options.loss_scaling)
}
