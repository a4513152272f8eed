//! A run in no library's words. It is read from a launch, and written as ZeRO or FSDP settings.

mod from_deepspeed;
mod from_launch;
mod method;
mod optimizer;
mod own_loop;
mod read_fsdp;
mod read_method;
mod sharding;
mod stated;
mod subject;
mod write;

pub use from_deepspeed::{FromScript, Undescribed};
pub use method::{Adapters, Frozen, Liger, Loss, Quantization, Uncovered};
pub use optimizer::{Optimizer, Storage};
pub use sharding::{Fsdp, Sharding, Wrapping, Zero};
pub use subject::Subject;

pub use crate::libraries::torch::{Device, Dtype};
use crate::version::Version;

/// The default is plain fp32 training with Adam, in one process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Training {
    pub batch: Batching,
    pub precision: Precision,
    pub sharding: Sharding,
    pub offload: Offload,
    pub optimizer: Optimizer,
    /// Whether each layer is recomputed in the backward pass. `None` if only the script knows.
    pub checkpointing: Option<bool>,
    /// The dtype that the script loads the model in, if known. DeepSpeed casts the model to its own.
    pub loaded: Option<Dtype>,
    /// Whether, failing that, it loads the model in the dtype that it was saved in.
    pub loads_as_saved: bool,
    /// Whether it then raises the weights that it trains to fp32.
    pub upcasts_trained: bool,
    pub adapters: Option<Adapters>,
    pub quantization: Option<Quantization>,
    /// Whether what is not quantized is raised to fp32, as by PEFT's `prepare_model_for_kbit_training`.
    pub kbit_upcast: bool,
    pub frozen: Frozen,
    pub loss: Loss,
    /// Whether norms and rotary embeddings are all one kernel each.
    pub fused_layers: bool,
    pub liger: Option<Liger>,
    /// Whether checkpoints are of torch's older kind. `None` leaves that to Transformers.
    pub is_reentrant: Option<bool>,
    /// The release of Transformers, whose code the model runs. `None` stands for the newest.
    pub transformers: Option<Version>,
    pub open: Open,
    /// What the launch does that the fields above cannot say, so that its memory is not known.
    pub uncovered: Vec<Uncovered>,
}

impl Training {
    /// The run on nodes of so many processes, which hybrid sharding needs to know.
    pub fn on_nodes_of(mut self, processes: i64) -> Self {
        if let Sharding::Fsdp(fsdp @ Fsdp { is_hybrid: true, shard_group: None, .. }) = &mut self.sharding {
            fsdp.shard_group = Some(processes);
        }
        self
    }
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
    /// The dtype that `torch.autocast` computes in.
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

    /// The 16-bit dtype of mixed precision, if that is on.
    pub fn mixed_dtype(&self) -> Option<Dtype> {
        self.autocast.or((self.weights != self.master_weights).then_some(self.weights))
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
    /// Whether the parameters' buffers lie on the GPU, which then reads the drive itself.
    pub has_buffers_on_gpu: bool,
    /// Whether ZeRO page-locks what it keeps on the host.
    pub pins_optimizer: bool,
    pub pins_parameters: bool,
    /// The optimizer's parameter groups after the first, as far as they decide what is offloaded.
    pub further_groups: f64,
}
