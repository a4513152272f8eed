//! The shape of a decoder, and the parameters that follow from it.

/// A `model_type` of Transformers whose layers are known here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Llama,
    Mistral,
    Qwen2,
    Qwen3,
    Gemma,
    Gpt2,
    GptNeoX,
}

impl Family {
    /// Whether it has RMS norms, a gated feed-forward block and separate query, key and value projections.
    pub fn is_llama_like(self) -> bool {
        !matches!(self, Self::Gpt2 | Self::GptNeoX)
    }

    /// A layer's projections, with their module names.
    pub fn projections(self) -> &'static [(Role, &'static str)] {
        match self {
            Self::Gpt2 => &[
                (Role::QueryKeyValue, "attn.c_attn"),
                (Role::Output, "attn.c_proj"),
                (Role::Up, "mlp.c_fc"),
                (Role::Down, "mlp.c_proj"),
            ],
            Self::GptNeoX => &[
                (Role::QueryKeyValue, "attention.query_key_value"),
                (Role::Output, "attention.dense"),
                (Role::Up, "mlp.dense_h_to_4h"),
                (Role::Down, "mlp.dense_4h_to_h"),
            ],
            _ => &[
                (Role::Query, "self_attn.q_proj"),
                (Role::Key, "self_attn.k_proj"),
                (Role::Value, "self_attn.v_proj"),
                (Role::Output, "self_attn.o_proj"),
                (Role::Gate, "mlp.gate_proj"),
                (Role::Up, "mlp.up_proj"),
                (Role::Down, "mlp.down_proj"),
            ],
        }
    }
}

/// What a projection does in its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Query,
    Key,
    Value,
    QueryKeyValue,
    Output,
    Gate,
    Up,
    Down,
}

/// Activation functions, as far as their memory differs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Activation {
    SavesInput,
    SavesOutput,
    NewGelu,
    FastGelu,
    QuickGelu,
    SquaredRelu,
}

#[derive(Clone, Copy)]
pub(super) struct Linear {
    pub inputs: u64,
    pub outputs: u64,
    pub has_bias: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub family: Family,
    pub vocab: u64,
    pub hidden: u64,
    pub intermediate: u64,
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    /// The part of each head that the rotary embedding turns.
    pub rotary_dim: u64,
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

/// Parameter tensors of one size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tensors {
    pub size: u64,
    pub copies: u64,
}

impl Shape {
    pub fn layers(&self) -> u64 {
        self.windowed.len() as u64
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
        Linear { inputs, outputs, has_bias }
    }

    /// Every parameter of the causal language model.
    pub fn parameters(&self) -> Vec<Tensors> {
        let layers = self.layers();
        let tensors_per_norm = if self.family.is_llama_like() { 1 } else { 2 };
        let mut all = vec![
            Tensors { size: self.vocab * self.hidden, copies: if self.tied { 1 } else { 2 } },
            Tensors { size: self.hidden, copies: tensors_per_norm * (2 * layers + 1) },
        ];
        all.extend(self.positions.map(|positions| Tensors { size: positions * self.hidden, copies: 1 }));
        if self.family == Family::Qwen3 {
            all.push(Tensors { size: self.head_dim, copies: 2 * layers });
        }
        for &(role, _) in self.family.projections() {
            let linear = self.linear(role);
            all.push(Tensors { size: linear.inputs * linear.outputs, copies: layers });
            all.extend(linear.has_bias.then_some(Tensors { size: linear.outputs, copies: layers }));
        }
        all
    }

    /// The two matrices that LoRA adds to each of these projections.
    pub fn adapters(&self, targets: &[Role], rank: u64) -> Vec<Tensors> {
        let sides = targets.iter().map(|&role| self.linear(role)).flat_map(|of| [of.inputs, of.outputs]);
        sides.map(|side| Tensors { size: side * rank, copies: self.layers() }).collect()
    }
}
