//! The sizes and switches of one model.

use super::family::{Family, NormKind, Role};

/// Activation functions, as far as their memory differs.
#[derive(Clone, Copy, Debug)]
pub enum Activation {
    SavesInput,
    SavesOutput,
    NewGelu,
    FastGelu,
    QuickGelu,
    SquaredRelu,
}

#[derive(Clone, Copy)]
pub struct Linear {
    pub(super) role: Role,
    pub inputs: u64,
    pub outputs: u64,
    pub has_bias: bool,
}

/// A norm over rows of `size` elements.
#[derive(Clone, Copy)]
pub struct Norm {
    pub kind: NormKind,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub family: &'static Family,
    pub vocab: u64,
    pub hidden: u64,
    pub intermediate: u64,
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    /// The part of each head that is cut off for the rotary embedding, in a family that does so.
    pub turned_dim: Option<u64>,
    /// The number of learned positions, in a model without rotary embeddings.
    pub positions: Option<u64>,
    /// For each layer, whether its attention is limited to `window`.
    pub windowed: Vec<bool>,
    pub window: Option<u64>,
    pub activation: Activation,
    /// Whether the output layer shares the embedding's weights.
    pub tied: bool,
    pub qkv_bias: bool,
    pub output_bias: bool,
    pub feed_forward_bias: bool,
    pub parallel_residual: bool,
    pub upcast_attention: bool,
    pub embedding_dropout: bool,
    pub residual_dropout: bool,
    pub attention_dropout: bool,
}

impl Shape {
    pub fn layers(&self) -> u64 {
        self.windowed.len() as u64
    }

    pub fn norm(&self, size: u64) -> Norm {
        Norm { kind: self.family.norm, size }
    }

    pub fn linear(&self, role: Role) -> Linear {
        let (queries, keys) = (self.heads * self.head_dim, self.kv_heads * self.head_dim);
        let (inputs, outputs, has_bias) = match role {
            Role::Query => (self.hidden, queries, self.qkv_bias),
            Role::Key | Role::Value => (self.hidden, keys, self.qkv_bias),
            Role::QueryKeyValue => (self.hidden, queries + 2 * keys, self.qkv_bias),
            Role::Output => (queries, self.hidden, self.output_bias),
            Role::Gate | Role::Up => (self.hidden, self.intermediate, self.feed_forward_bias),
            Role::Down => (self.intermediate, self.hidden, self.feed_forward_bias),
        };
        Linear { role, inputs, outputs, has_bias }
    }
}
