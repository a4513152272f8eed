//! A run in no library's words. It is read from a launch, and written as ZeRO or FSDP settings.

mod from_deepspeed;
mod from_launch;
mod sharding;
mod write;

pub use from_deepspeed::{FromScript, Undescribed};
pub use sharding::{Fsdp, Sharding, Zero};

pub use crate::libraries::torch::{Device, Dtype};

/// The default is plain fp32 training with Adam, in one process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Training {
    pub batch: Batching,
    pub precision: Precision,
    pub sharding: Sharding,
    pub offload: Offload,
    pub optimizer: Optimizer,
    /// Whether each layer is recomputed in the backward pass. `None` if only the script knows.
    pub checkpointing: Option<bool>,
    pub open: Open,
}

/// The parts that the settings leave to something that was not read. Their fields then hold the usual choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Open {
    /// The kind of sharding, or an offload device.
    pub sharding: bool,
    pub precision: bool,
}

/// The numbers of the batch equation, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Batching {
    pub processes: Option<i64>,
    /// Samples in one optimizer step, over all processes.
    pub global_batch: Option<i64>,
    /// Samples in one forward pass of one process.
    pub micro_batch: Option<i64>,
    /// Forward passes in one optimizer step.
    pub accumulation: Option<i64>,
}

impl Batching {
    /// The number of processes, or else the largest that the batch allows. `None` if any number would do.
    pub fn most_processes(&self) -> Option<i64> {
        let per = |number: Option<i64>| number.unwrap_or(1).max(1);
        let allowed = |global: i64| (global / per(self.micro_batch) / per(self.accumulation)).max(1);
        self.processes.or(self.global_batch.map(allowed))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    /// The weights that the model computes with.
    pub weights: Dtype,
    /// The dtype that `torch.autocast` computes in, over fp32 weights.
    pub autocast: Option<Dtype>,
    /// The gradients while they are summed over micro batches.
    pub accumulation: Dtype,
    /// The gradients while they are sent between processes.
    pub communication: Dtype,
    /// The weights that the optimizer updates.
    pub master_weights: Dtype,
    /// The optimizer's states.
    pub moments: Dtype,
}

impl Precision {
    /// Everything in one dtype.
    pub const fn uniform(dtype: Dtype) -> Self {
        Self {
            weights: dtype,
            autocast: None,
            accumulation: dtype,
            communication: dtype,
            master_weights: dtype,
            moments: dtype,
        }
    }

    /// Weights and gradients in `dtype`, and the optimizer in fp32.
    pub const fn mixed(dtype: Dtype) -> Self {
        Self { master_weights: Dtype::Fp32, moments: Dtype::Fp32, ..Self::uniform(dtype) }
    }

    /// The dtype of the matrix products.
    pub fn compute(&self) -> Dtype {
        self.autocast.unwrap_or(self.weights)
    }
}

impl Default for Precision {
    fn default() -> Self {
        Self::uniform(Dtype::Fp32)
    }
}

/// What leaves the GPU. Sizes are in elements, and zero unless their device is used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Offload {
    pub optimizer: Device,
    pub parameters: Device,
    /// The part of the optimizer's work that leaves, where it can be split.
    pub optimizer_share: f64,
    /// The host buffers through which optimizer states pass to a drive.
    pub optimizer_buffers: f64,
    /// The host buffers through which parameters pass to a drive, and the size of each.
    pub parameter_buffers: f64,
    pub parameter_buffer_size: f64,
    /// The parameters that stay in host memory although the rest go to a drive.
    pub parameters_on_host: f64,
}

/// An optimizer, by the tensors that it needs for each parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Optimizer {
    /// Those that it keeps.
    pub moments: u8,
    /// Those that it makes during a step.
    pub temporaries: u8,
    /// Whether it gets its gradients as one flat copy.
    pub flattens_gradients: bool,
    /// False if it is only counted as Adam.
    pub is_known: bool,
}

impl Optimizer {
    /// Adam as one kernel, which needs nothing beside its two moments.
    pub const ADAM: Self = Self { moments: 2, temporaries: 0, flattens_gradients: false, is_known: true };
    pub const UNKNOWN: Self = Self { is_known: false, ..Self::ADAM };
}

impl Default for Optimizer {
    fn default() -> Self {
        Self::ADAM
    }
}
