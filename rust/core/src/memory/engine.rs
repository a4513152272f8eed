//! What a DeepSpeed config decides about memory.

use crate::libraries::deepspeed::batch::Batch;

pub(super) const FP32: f64 = 4.0;

/// Which of DeepSpeed's classes wraps the optimizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wrapper {
    /// No ZeRO: every rank holds everything.
    Replicated,
    /// `BF16_Optimizer`: whole fp32 gradients, and sharded optimizer states.
    Bf16,
    Stage1,
    Stage2,
    Stage3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Offload {
    None,
    Cpu,
    Nvme { buffers: f64 },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Optimizer {
    /// Tensors that it keeps for each parameter.
    pub moments: f64,
    /// Tensors that it makes for each parameter during a step.
    pub temporaries: f64,
    pub is_fused_adam: bool,
    /// False if it is only counted as Adam.
    pub is_known: bool,
}

/// What the config leaves to its host, or the caller did not say.
#[derive(Clone, Copy, Debug)]
pub(super) struct Open {
    /// The stage or an offload device.
    pub layout: bool,
    pub precision: bool,
    pub world_size: bool,
    pub micro_batch: bool,
    pub accumulation: bool,
}

/// The settings that decide memory. Widths are bytes for each element, and sizes are elements.
#[derive(Clone, Debug)]
pub struct Engine {
    pub(super) open: Open,
    pub(super) wrapper: Wrapper,
    pub(super) shards: f64,
    pub(super) micro_batch: u64,
    pub(super) accumulates: bool,
    pub(super) weight: f64,
    pub(super) accumulator: f64,
    pub(super) communication: f64,
    pub(super) master: f64,
    pub(super) moment: f64,
    pub(super) autocasts: bool,
    pub(super) optimizer: Optimizer,
    pub(super) optimizer_offload: Offload,
    pub(super) offload_ratio: f64,
    pub(super) parameter_offload: Offload,
    pub(super) max_in_cpu: f64,
    pub(super) nvme_buffer: f64,
    pub(super) reduce_bucket: f64,
    pub(super) contiguous_gradients: bool,
    pub(super) overlap_comm: bool,
    pub(super) sub_group: f64,
    pub(super) prefetch_bucket: f64,
    pub(super) persistence_threshold: f64,
    pub(super) most_persistent: f64,
    pub(super) max_live: f64,
    pub(super) max_reuse_distance: f64,
    pub(super) hpz: f64,
    /// Stages 1 and 2 sum fp32 gradients straight into their partition.
    pub(super) has_fp32_gradient_buffer: bool,
    /// Stage 3 keeps no master copy of weights that already have the master's type.
    pub(super) aliases_master: bool,
}

impl Engine {
    /// The same settings with another batch, on as many GPUs as that has replicas.
    pub fn with_batch(&self, batch: Batch) -> Self {
        let shards = batch.data_parallel as f64;
        Self {
            shards,
            micro_batch: batch.micro_batch as u64,
            accumulates: batch.accumulation > 1,
            ..self.clone()
        }
    }

    /// The bytes of the master weight and the moments of one parameter.
    pub(super) fn states(&self) -> f64 {
        self.master + self.optimizer.moments * self.moment
    }

    /// The bytes for each gradient in flight: a flat copy, and a cast of it if the types differ.
    pub(super) fn sent(&self, width: f64) -> f64 {
        if width == self.communication { width } else { width + self.communication }
    }

    /// The bytes that casting a gradient to the master weights' type takes.
    pub(super) fn upcast(&self, width: f64) -> f64 {
        if width == self.master { 0.0 } else { self.master }
    }
}
