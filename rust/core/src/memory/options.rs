//! What the caller says of the training script. `null` stands for an option's default.

use serde::Deserialize;

use super::model::{Lora, Shape, Size};
use crate::error::{Error, Result};
use crate::typed::{Fraction, OneOrMany, Whole};
use crate::value::Value;

const LONGEST_SEQUENCE: u64 = 1 << 26;
const MOST_PARAMETERS: u64 = 1 << 53;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkloadOptions {
    /// Tokens in a sample. It is required.
    pub seq_len: Option<Whole<1, LONGEST_SEQUENCE>>,
    /// The script recomputes each layer in the backward pass, whatever the launch says.
    pub checkpointing: bool,
    /// The script's micro batch, for a launch that leaves it open.
    pub micro_batch: Option<Whole<1, { i64::MAX as u64 }>>,
    pub attention: Attention,
    /// Batches carry a padding mask.
    pub padded: bool,
    /// PEFT's `r`, `target_modules` and `lora_dropout`.
    pub lora_rank: Option<Size>,
    pub lora_targets: Option<OneOrMany<String>>,
    pub lora_dropout: Option<Fraction>,
    /// A count that stands in for the model's shape. Activations are then left out.
    pub parameters: Option<Whole<1, MOST_PARAMETERS>>,
    /// A size that replaces the allowance for the CUDA context and fragmentation.
    pub reserve: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Attention {
    #[default]
    Sdpa,
    Eager,
    #[serde(rename = "flash_attention_2", alias = "flash_attention_3")]
    Flash,
}

impl WorkloadOptions {
    pub fn lora(&self, shape: Option<&Shape>) -> Result<Option<Lora>> {
        let names = self.lora_targets.as_ref().map(|names| names.0.as_slice());
        let has_dropout = self.lora_dropout.is_some_and(|rate| rate.0 > 0.0);
        match (self.lora_rank, shape) {
            (Some(Whole(rank)), Some(shape)) => {
                Ok(Some(Lora { rank, targets: shape.family.adapted_by(names)?, has_dropout }))
            }
            (Some(_), None) => {
                Err(Error::config("lora_rank", "adapters cannot be sized from a parameter count alone"))
            }
            _ if names.is_some() => Err(Error::config("lora_targets", "has no effect without lora_rank")),
            _ if has_dropout => Err(Error::config("lora_dropout", "has no effect without lora_rank")),
            _ => Ok(None),
        }
    }
}
