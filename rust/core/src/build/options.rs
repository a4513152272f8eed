//! What a DeepSpeed config is built from.

use serde::Deserialize;

use super::{Device, Dtype, Host, ReleaseSource, batch, forms, precision};
use crate::error::{Error, Result};
use crate::training::{Offload, Open, Precision, Sharding, Training, Zero};
use crate::value::{Map, Value};

/// What the engine is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Forward, backward and optimizer steps.
    #[default]
    Train,
    /// Forward passes only, without an optimizer.
    Eval,
}

/// A value, or `"auto"` for the host to fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting<T> {
    /// Left to Transformers or Accelerate.
    Auto,
    /// This value.
    Fixed(T),
}

impl<T> From<T> for Setting<T> {
    fn from(value: T) -> Self {
        Self::Fixed(value)
    }
}

impl<T> Setting<T> {
    pub(super) fn fixed(self) -> Option<T> {
        if let Self::Fixed(value) = self { Some(value) } else { None }
    }

    pub(super) fn written(self, write: impl FnOnce(T) -> Value) -> Value {
        self.fixed().map_or("auto".into(), write)
    }
}

/// The options of [`build`](super::build). An error names the field at fault.
///
/// Under Transformers and Accelerate, an option that the host can fill is `"auto"` unless it is given.
/// Fields of type [`Map`] hold DeepSpeed's own keys for that section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BuildOptions {
    /// Training or evaluation.
    pub task: Task,
    /// By default Transformers if any option is `"auto"`, else DeepSpeed.
    #[serde(deserialize_with = "forms::host")]
    pub host: Option<Host>,
    /// The DeepSpeed release to build for, which outweighs [`releases`](Self::releases).
    #[serde(deserialize_with = "forms::text")]
    pub deepspeed: Option<String>,
    /// The releases to build for; by default the newest known.
    #[serde(skip)]
    pub releases: ReleaseSource,
    /// The number of processes. With it, the batch is completed and checked.
    pub world_size: Option<i64>,
    /// Samples in one optimizer step, over all processes.
    pub global_batch: Option<Setting<i64>>,
    /// Samples in one forward pass of one process.
    pub micro_batch: Option<Setting<i64>>,
    /// Forward passes in one optimizer step.
    pub accumulation: Option<Setting<i64>>,

    /// The dtype of the forward and backward passes; by default fp32.
    #[serde(deserialize_with = "precision::read_or_auto")]
    pub precision: Option<Setting<Dtype>>,
    /// Keeps fp32 weights and computes in [`precision`](Self::precision) under `torch.autocast`.
    pub autocast: bool,
    /// Has the engine cast floating-point inputs to fp16.
    pub cast_inputs: bool,
    /// The loss-scale keys of the `fp16` section.
    pub loss_scaling: Map,
    /// The dtype that gradients are summed in.
    #[serde(deserialize_with = "precision::read")]
    pub accumulation_dtype: Option<Dtype>,

    /// The ZeRO stage, 0 to 3.
    pub stage: i64,
    /// Where the optimizer's state goes.
    pub offload_optimizer: Device,
    /// Where idle parameters go.
    pub offload_params: Device,
    /// The folder for NVMe offload.
    #[serde(deserialize_with = "forms::text")]
    pub nvme_path: Option<String>,
    /// Whether offloaded state is page-locked; by default it is.
    pub pin_memory: Option<bool>,
    /// Whether stage 3 gathers whole 16-bit weights to save them; by default it does.
    pub gather_on_save: Option<bool>,
    /// Stores frozen weights, such as a LoRA base model's, in 8 bits.
    pub quantize_frozen_weights: bool,
    /// The processes of one node, which then share a second copy of the weights (hpZ).
    pub hpz_partition_size: Option<i64>,
    /// More keys of `zero_optimization`, such as bucket sizes.
    pub zero: Map,

    /// The optimizer that DeepSpeed creates. Without one, the script passes its own.
    #[serde(deserialize_with = "forms::text")]
    pub optimizer: Option<String>,
    /// The learning rate, which is also the peak of a warm-up.
    pub lr: Option<Setting<f64>>,
    /// The decay rates of the optimizer's moments.
    pub betas: Option<Setting<[f64; 2]>>,
    /// The term that keeps the optimizer from dividing by zero.
    pub eps: Option<Setting<f64>>,
    /// Weight decay.
    pub weight_decay: Option<Setting<f64>>,
    /// More arguments of the optimizer.
    pub optimizer_params: Map,
    /// The scheduler that DeepSpeed creates; `WarmupLR` if only a warm-up is given.
    #[serde(deserialize_with = "forms::text")]
    pub scheduler: Option<String>,
    /// Optimizer steps of linear warm-up.
    pub warmup_steps: Option<Setting<i64>>,
    /// Optimizer steps in the whole run, for a scheduler that decays.
    pub total_steps: Option<Setting<i64>>,
    /// More arguments of the scheduler.
    pub scheduler_params: Map,
    /// The largest gradient norm. By default 0, which is off.
    pub gradient_clipping: Option<Setting<f64>>,

    /// The `activation_checkpointing` section.
    pub activation_checkpointing: Map,
    /// Switches on the hybrid engine, with these settings.
    #[serde(deserialize_with = "forms::feature")]
    pub hybrid_engine: Option<Map>,
    /// Switches on autotuning, with these settings.
    #[serde(deserialize_with = "forms::feature")]
    pub autotuning: Option<Map>,
    /// Switches on the FLOPs profiler, with these settings.
    #[serde(deserialize_with = "forms::feature")]
    pub flops_profiler: Option<Map>,
    /// Switches on the TensorBoard monitor, with these settings.
    #[serde(deserialize_with = "forms::monitor")]
    pub tensorboard: Option<Map>,
    /// Switches on the W&B monitor, with these settings.
    #[serde(deserialize_with = "forms::feature")]
    pub wandb: Option<Map>,
    /// Switches on the CSV monitor, with these settings.
    #[serde(deserialize_with = "forms::monitor")]
    pub csv: Option<Map>,
    /// Optimizer steps between progress lines.
    pub log_every: Option<i64>,

    /// Part of a DeepSpeed config, which wins over the options.
    pub overrides: Map,
}

impl BuildOptions {
    /// The run that the options describe. Whatever is left to the host is open or unknown in it.
    pub(super) fn training(&self, host: Host) -> Result<Training> {
        let dtype = self.precision.or(left_to(host)).unwrap_or(Dtype::Fp32.into()).fixed();
        let batch = batch::numbers(self, host)?;
        let precision = match (self.autocast, dtype) {
            (true, Some(Dtype::Fp16 | Dtype::Bf16)) => Precision { autocast: dtype, ..Precision::default() },
            (true, _) => {
                return Err(Error::config("autocast", "needs precision \"bf16\" or \"fp16\" to compute in"));
            }
            (false, _) => dtype.map(Precision::mixed).unwrap_or_default(),
        };
        Ok(Training {
            batch,
            precision,
            sharding: Sharding::Zero(Zero { stage: self.stage, ..Zero::default() }),
            offload: Offload {
                optimizer: self.offload_optimizer,
                parameters: self.offload_params,
                ..Offload::default()
            },
            open: Open { precision: dtype.is_none(), ..Open::default() },
            ..Training::default()
        })
    }

    pub(super) fn effective_host(&self) -> Result<Host> {
        match (self.host, self.first_auto()) {
            (Some(Host::DeepSpeed), Some(keyword)) => Err(Error::config(
                keyword,
                "DeepSpeed itself fills no \"auto\"; give a value, or set host to \"transformers\" or \"accelerate\"",
            )),
            (Some(host), _) => Ok(host),
            (None, Some(_)) => Ok(Host::Transformers),
            (None, None) => Ok(Host::DeepSpeed),
        }
    }

    fn first_auto(&self) -> Option<&'static str> {
        let holds_auto = |section: &Map| section.iter().any(|(_, value)| value.is_auto());
        let options = [
            ("global_batch", self.global_batch == Some(Setting::Auto)),
            ("micro_batch", self.micro_batch == Some(Setting::Auto)),
            ("accumulation", self.accumulation == Some(Setting::Auto)),
            ("precision", self.precision == Some(Setting::Auto)),
            ("lr", self.lr == Some(Setting::Auto)),
            ("betas", self.betas == Some(Setting::Auto)),
            ("eps", self.eps == Some(Setting::Auto)),
            ("weight_decay", self.weight_decay == Some(Setting::Auto)),
            ("warmup_steps", self.warmup_steps == Some(Setting::Auto)),
            ("total_steps", self.total_steps == Some(Setting::Auto)),
            ("gradient_clipping", self.gradient_clipping == Some(Setting::Auto)),
            ("zero", holds_auto(&self.zero)),
            ("scheduler_params", holds_auto(&self.scheduler_params)),
        ];
        options.into_iter().find_map(|(keyword, is_auto)| is_auto.then_some(keyword))
    }
}

/// What an option is when it is not given: `"auto"` under a host that fills it, else nothing.
pub(super) fn left_to<T>(host: Host) -> Option<Setting<T>> {
    (host != Host::DeepSpeed).then_some(Setting::Auto)
}
