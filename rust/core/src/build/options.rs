//! What a DeepSpeed config is built from.

use super::keywords::{self as read, Keywords};
use super::{Host, Precision};
use crate::error::{Error, Result};
use crate::value::{Map, Value};

/// What the engine is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Task {
    /// Forward, backward and optimizer steps.
    #[default]
    Train,
    /// Forward passes only, without an optimizer.
    Eval,
}

/// Where offloaded state is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// Host memory.
    Cpu,
    /// Files under [`Options::nvme_path`].
    Nvme,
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
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Training or evaluation.
    pub task: Task,
    /// By default Transformers if any option is `"auto"`, else DeepSpeed.
    pub host: Option<Host>,
    /// The DeepSpeed release to check against; by default the newest known.
    pub deepspeed: Option<String>,
    /// The number of processes. With it, the batch is completed and checked.
    pub world_size: Option<i64>,
    /// Samples in one optimizer step, over all processes.
    pub global_batch: Option<Setting<i64>>,
    /// Samples in one forward pass of one process.
    pub micro_batch: Option<Setting<i64>>,
    /// Forward passes in one optimizer step.
    pub accumulation: Option<Setting<i64>>,

    /// The dtype of the forward and backward passes; by default fp32.
    pub precision: Option<Setting<Precision>>,
    /// Keeps fp32 weights and computes in [`precision`](Self::precision) under `torch.autocast`.
    pub autocast: bool,
    /// Has the engine cast floating-point inputs to fp16.
    pub cast_inputs: bool,
    /// The loss-scale keys of the `fp16` section.
    pub loss_scaling: Map,
    /// The dtype that gradients are summed in.
    pub accumulation_dtype: Option<Precision>,

    /// The ZeRO stage, 0 to 3.
    pub stage: i64,
    /// Where the optimizer's state goes.
    pub offload_optimizer: Option<Device>,
    /// Where idle parameters go.
    pub offload_params: Option<Device>,
    /// The folder for NVMe offload.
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
    pub hybrid_engine: Option<Map>,
    /// Switches on autotuning, with these settings.
    pub autotuning: Option<Map>,
    /// Switches on the FLOPs profiler, with these settings.
    pub flops_profiler: Option<Map>,
    /// Switches on the TensorBoard monitor, with these settings.
    pub tensorboard: Option<Map>,
    /// Switches on the W&B monitor, with these settings.
    pub wandb: Option<Map>,
    /// Switches on the CSV monitor, with these settings.
    pub csv: Option<Map>,
    /// Optimizer steps between progress lines.
    pub log_every: Option<i64>,

    /// Part of a DeepSpeed config, which wins over the options.
    pub overrides: Map,
}

impl Options {
    /// Reads options from values under the fields' names. `null` counts as not given.
    pub fn from_keywords(given: &Map) -> Result<Self> {
        let hosts = [Host::DeepSpeed, Host::Transformers, Host::Accelerate].map(|host| (host.name(), host));
        let tasks = [("train", Task::Train), ("eval", Task::Eval)];
        let mut from = Keywords::new(given, "");
        let options = Self {
            task: from.take("task", read::choice(&tasks))?.unwrap_or_default(),
            host: from.take("host", read::choice(&hosts))?,
            deepspeed: from.take("deepspeed", read::text)?,
            world_size: from.take("world_size", read::integer)?,
            global_batch: from.take("global_batch", read::or_auto(read::integer))?,
            micro_batch: from.take("micro_batch", read::or_auto(read::integer))?,
            accumulation: from.take("accumulation", read::or_auto(read::integer))?,
            precision: from.take("precision", read::or_auto(Precision::read))?,
            autocast: from.flag("autocast")?,
            cast_inputs: from.flag("cast_inputs")?,
            loss_scaling: from.section("loss_scaling")?,
            accumulation_dtype: from.take("accumulation_dtype", Precision::read)?,
            stage: from.take("stage", read::integer)?.unwrap_or(0),
            offload_optimizer: from.take("offload_optimizer", Device::read)?.flatten(),
            offload_params: from.take("offload_params", Device::read)?.flatten(),
            nvme_path: from.take("nvme_path", read::text)?,
            pin_memory: from.take("pin_memory", read::flag)?,
            gather_on_save: from.take("gather_on_save", read::flag)?,
            quantize_frozen_weights: from.flag("quantize_frozen_weights")?,
            hpz_partition_size: from.take("hpz_partition_size", read::integer)?,
            zero: from.section("zero")?,
            optimizer: from.take("optimizer", read::text)?,
            lr: from.take("lr", read::or_auto(read::number))?,
            betas: from.take("betas", read::or_auto(read::pair))?,
            eps: from.take("eps", read::or_auto(read::number))?,
            weight_decay: from.take("weight_decay", read::or_auto(read::number))?,
            optimizer_params: from.section("optimizer_params")?,
            scheduler: from.take("scheduler", read::text)?,
            warmup_steps: from.take("warmup_steps", read::or_auto(read::integer))?,
            total_steps: from.take("total_steps", read::or_auto(read::integer))?,
            scheduler_params: from.section("scheduler_params")?,
            gradient_clipping: from.take("gradient_clipping", read::or_auto(read::number))?,
            activation_checkpointing: from.section("activation_checkpointing")?,
            hybrid_engine: from.take("hybrid_engine", read::feature)?.flatten(),
            autotuning: from.take("autotuning", read::feature)?.flatten(),
            flops_profiler: from.take("flops_profiler", read::feature)?.flatten(),
            tensorboard: from.take("tensorboard", read::feature_or_folder)?.flatten(),
            wandb: from.take("wandb", read::feature)?.flatten(),
            csv: from.take("csv", read::feature_or_folder)?.flatten(),
            log_every: from.take("log_every", read::integer)?,
            overrides: from.section("overrides")?,
        };
        from.finish()?;
        Ok(options)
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

impl Device {
    const NAMES: [(&str, Option<Self>); 3] =
        [("cpu", Some(Self::Cpu)), ("nvme", Some(Self::Nvme)), ("none", None)];

    pub(super) fn read(value: &Value) -> read::Outcome<Option<Self>> {
        read::choice(&Self::NAMES)(value)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Nvme => "nvme",
        }
    }
}

/// What an option is when it is not given: `"auto"` under a host that fills it, else nothing.
pub(super) fn left_to<T>(host: Host) -> Option<Setting<T>> {
    (host != Host::DeepSpeed).then_some(Setting::Auto)
}
