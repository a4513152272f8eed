//! What the caller says of the training script. `null` stands for an option's default.

use serde::{Deserialize, Deserializer};

use super::model::{LARGEST_SIZE, Size};
use crate::training::{Dtype, Loss, Quantization};
use crate::typed::{Fraction, OneOrMany, Whole, converted};
use crate::value::Value;
use crate::version::Version;

const LONGEST_SEQUENCE: u64 = 1 << 26;
const MOST_PARAMETERS: u64 = 1 << 53;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkloadOptions {
    /// Tokens in a sample. It is required.
    pub seq_len: Option<Whole<1, LONGEST_SEQUENCE>>,
    /// The script recomputes each layer in the backward pass, whatever the launch says.
    pub checkpointing: bool,
    /// The script's micro batch, for a launch that leaves it open.
    pub micro_batch: Option<Whole<1, { i64::MAX as u64 }>>,
    /// The script's passes in one step, for a launch that leaves them open.
    pub accumulation: Option<Whole<1, { i64::MAX as u64 }>>,
    pub attention: Attention,
    /// Batches carry a padding mask.
    pub padded: bool,
    /// The patches that a vision tower gets for each sample. 0 says that samples are text alone.
    pub image_patches: Option<Whole<0, LARGEST_SIZE>>,
    /// PEFT's `r`, `target_modules` and `lora_dropout`.
    pub lora_rank: Option<Size>,
    pub lora_targets: Option<OneOrMany<String>>,
    pub lora_dropout: Option<Fraction>,
    /// The dtype that the model is loaded in.
    pub dtype: Option<Float>,
    pub mixed_precision: Option<MixedPrecision>,
    /// The Trainer's `optim`.
    pub optimizer: Option<String>,
    pub quantization: Option<Quantization>,
    pub kbit_upcast: bool,
    pub frozen: OneOrMany<Part>,
    pub frozen_layers: Option<Whole<0, { i64::MAX as u64 }>>,
    pub loss: Option<Loss>,
    pub fused_layers: bool,
    /// The script holds the model's output through the backward pass.
    pub keeps_logits: bool,
    /// The release of Transformers, by default the newest.
    pub transformers: Option<Release>,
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

/// A dtype that a model can be loaded in.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Float {
    #[serde(alias = "bfloat16")]
    Bf16,
    #[serde(alias = "float16")]
    Fp16,
    #[serde(alias = "float32")]
    Fp32,
}

impl From<Float> for Dtype {
    fn from(float: Float) -> Self {
        match float {
            Float::Bf16 => Self::Bf16,
            Float::Fp16 => Self::Fp16,
            Float::Fp32 => Self::Fp32,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum MixedPrecision {
    No,
    Bf16,
    Fp16,
}

/// A part of a model that can be frozen.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Part {
    Embeddings,
    Head,
    Vision,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Release(pub Version);

impl<'de> Deserialize<'de> for Release {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        converted(deserializer, "a version such as \"4.57.1\"", |value| {
            Version::parse(value.as_text()?).map(Self)
        })
    }
}
