//! How the processes of a run share the model.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sharding {
    #[default]
    OneProcess,
    /// Every process holds the whole model and its optimizer, as under torch's DDP.
    Replicas,
    Zero(Zero),
    Fsdp(Fsdp),
}

impl Sharding {
    /// The ZeRO stage that shards the same.
    pub fn stage(&self) -> i64 {
        match self {
            Self::OneProcess | Self::Replicas => 0,
            Self::Zero(zero) => zero.stage,
            Self::Fsdp(fsdp) if fsdp.shard_group == Some(1) => 0,
            Self::Fsdp(fsdp) => 2 + i64::from(fsdp.reshards_after_forward),
        }
    }

    /// Whether the weights themselves are cut up, or flattened.
    pub fn splits_weights(&self) -> bool {
        matches!(self, Self::Fsdp(_)) || self.stage() == 3
    }
}

/// A ZeRO stage and its tuning. Sizes are in elements, and zero at a stage that does not use them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Zero {
    /// 0 shards nothing, 1 the optimizer's states, 2 also the gradients, and 3 also the parameters.
    pub stage: i64,
    /// Whether the optimizer is the one for bf16 weights with whole fp32 gradients, in place of the stage's own.
    pub keeps_whole_fp32_gradients: bool,
    /// The gradients that are reduced at once.
    pub reduce_bucket: f64,
    /// Whether the bucket is allocated whole, and gradients are copied into it.
    pub has_contiguous_bucket: bool,
    pub overlaps_communication: bool,
    /// The parameters that one optimizer step works on at once.
    pub sub_group: f64,
    pub prefetch_bucket: f64,
    /// A tensor up to this size is never sharded, until such tensors add up to `most_persistent`.
    pub largest_persistent: f64,
    pub most_persistent: f64,
    /// The parameters that may be whole at once.
    pub most_live: f64,
    /// A parameter stays whole if it is needed again within this many others.
    pub reuse_distance: f64,
    /// The processes that share a second copy of the weights (hpZ), if more than one.
    pub secondary_group: f64,
    /// The processes that share one copy of everything (MiCS), if one or more.
    pub shard_group: f64,
    /// Whether stages 1 and 2 sum fp32 gradients straight into their partition.
    pub has_fp32_gradient_buffer: bool,
    /// Whether stage 3 does without a master copy of weights that already have the master's dtype.
    pub shares_master_weights: bool,
    /// Whether the config names the optimizer, so that the script's is not used.
    pub creates_optimizer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fsdp {
    /// 1 or 2.
    pub version: i64,
    /// Whether parameters are sharded again between the forward and the backward pass.
    pub reshards_after_forward: bool,
    /// Whether each node shards a copy of its own.
    pub is_hybrid: bool,
    /// The processes that share one copy, if fewer than all. Under hybrid sharding it is a node's.
    pub shard_group: Option<i64>,
    pub wrapping: Wrapping,
    /// Whether an embedding and an output layer that share no weight are units of their own.
    pub wraps_ends: bool,
    /// Whether version 1 gathers the next unit while one runs. Version 2 always does.
    pub prefetches_forward: bool,
    pub prefetches_backward: bool,
    /// Whether gradients are reduced after each pass, and not only after the last one of a step.
    pub reduces_every_pass: bool,
}

/// The units whose parameters FSDP gathers together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wrapping {
    /// Each layer is one, and the rest of the model another.
    #[default]
    Layers,
    /// Each module that has at least so many parameters which no smaller unit holds.
    Size(u64),
    /// The whole model is one.
    Whole,
}

impl Default for Fsdp {
    fn default() -> Self {
        Self {
            version: 2,
            reshards_after_forward: true,
            is_hybrid: false,
            shard_group: None,
            wrapping: Wrapping::Layers,
            wraps_ends: true,
            prefetches_forward: false,
            prefetches_backward: false,
            reduces_every_pass: false,
        }
    }
}
