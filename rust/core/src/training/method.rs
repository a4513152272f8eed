//! What the script does to the model: adapters, quantized weights, frozen parts and fused kernels.

use std::sync::Arc;

use serde::Deserialize;

use crate::error::Error;

/// PEFT's LoRA. Only the adapters are trained.
#[derive(Clone, Debug, PartialEq)]
pub struct Adapters {
    pub rank: u64,
    /// PEFT's `target_modules`: names, or `all-linear`. `None` leaves the choice to PEFT.
    pub targets: Option<Arc<[String]>>,
    pub has_dropout: bool,
}

impl Adapters {
    /// The rank that is proposed where the caller gives none.
    pub const USUAL_RANK: u64 = 16;
    pub const LARGEST_RANK: u64 = 1 << 23;
}

/// How bitsandbytes stores the frozen weights of linear layers.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Quantization {
    Nf4,
    /// With double quantization, which stores the scales in 8 bits.
    Nf4Double,
    Fp4,
    Fp4Double,
    Int8,
}

impl Quantization {
    /// Its name as the `quantization` keyword.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nf4 => "nf4",
            Self::Nf4Double => "nf4-double",
            Self::Fp4 => "fp4",
            Self::Fp4Double => "fp4-double",
            Self::Int8 => "int8",
        }
    }
}

/// How the cross entropy is computed.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Transformers' own, on fp32 logits.
    #[default]
    Standard,
    /// One kernel that writes the gradient over the logits.
    Fused,
    /// One kernel with the output layer, which never holds all the logits. It is Liger's default.
    FusedLinear,
    /// The output layer and the loss, recomputed for a few tokens at a time, as by TRL's `chunked_nll`.
    Chunked,
}

/// The kernels that a run asks Liger for. Which of them it gets depends on the type of model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Liger {
    pub norms: bool,
    pub rotary: bool,
    /// SwiGLU and GeGLU.
    pub gated: bool,
    /// Whether a fused [`Loss`] is such a wish too.
    pub loss: bool,
    /// The types that a framework hands to Liger, if not all.
    pub types: Option<&'static [&'static str]>,
}

/// The parts of a model that are not trained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frozen {
    pub embeddings: bool,
    /// The output layer.
    pub head: bool,
    /// A vision tower, without the projector that follows it.
    pub vision: bool,
    /// The number of decoder layers, from the first.
    pub layers: u64,
    /// The layers that are trained, from the last, if the launch counts in that way.
    pub all_but_last: Option<u64>,
}

/// A setting of a launch that cannot be read or described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uncovered {
    pub key: &'static str,
    pub cause: &'static str,
    /// The keyword of an estimate that would take its place. Empty if none does.
    pub keyword: &'static str,
}

impl Uncovered {
    pub fn error(&self) -> Error {
        let remedy = if self.keyword.is_empty() { String::new() } else { format!("; give {}", self.keyword) };
        Error::config(self.key, format!("{}{remedy}", self.cause))
    }
}
