//! The decisions that DeepSpeed takes from several settings together.

use crate::libraries::accelerate::changes::ACCUMULATION_LEFT_OPEN;
use crate::libraries::deepspeed::batch::{self, Batch};
use crate::libraries::deepspeed::{Host, Settings, changes, keys};
use crate::libraries::torch::{Device, Dtype};
use crate::libraries::transformers::keys::GRADIENT_ACCUMULATION_STEPS;
use crate::schema::{Class, ClassFamily, KeyId};
use crate::value::Value;

/// Which of DeepSpeed's classes wraps the optimizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptimizerWrapper {
    /// One that shards nothing, or none at all.
    Plain,
    /// `BF16_Optimizer`, which keeps whole fp32 gradients and shards the optimizer's states.
    Bf16,
    /// That of the ZeRO stage.
    Zero,
}

impl OptimizerWrapper {
    /// Follows `_do_optimizer_sanity_check` in `runtime/engine.py`, where only `cpu` counts as offload.
    pub fn of(stage: i64, weights: Dtype, accumulation: Dtype, offload: Device) -> Self {
        let is_widened = weights == Dtype::Bf16 && accumulation == Dtype::Fp32;
        match stage {
            0 if is_widened => Self::Bf16,
            0 => Self::Plain,
            1 if is_widened && offload != Device::Cpu => Self::Bf16,
            _ => Self::Zero,
        }
    }
}

/// The optimizer that the `optimizer` section selects.
#[derive(Clone, Copy, Debug)]
pub struct Optimizer {
    /// The lower-case type, if it is one of DeepSpeed's own.
    pub builtin: Option<&'static str>,
    /// The class that receives `params`, if its signature is known.
    pub class: Option<&'static Class>,
}

impl Optimizer {
    /// Whether the class has this name.
    pub fn is(&self, name: &str) -> bool {
        self.class.is_some_and(|class| class.name == name)
    }
}

/// How far the batch equation can be solved.
#[derive(Clone, Copy, Debug)]
pub enum BatchState {
    /// It holds.
    Solved(Batch),
    /// It cannot hold for these numbers and this many data-parallel ranks.
    Broken(batch::KnownNumbers, i64),
    /// The world size or a number is not known yet. These are the numbers that are.
    Open(batch::KnownNumbers),
}

impl Settings {
    /// The ZeRO stage.
    #[inline]
    pub fn stage(&self) -> Option<i64> {
        self.get(keys::ZERO)?;
        self.int(keys::STAGE)
    }

    /// The device named by [`keys::OPTIMIZER_DEVICE`] or [`keys::PARAM_DEVICE`], whatever the stage.
    #[inline]
    pub fn device(&self, id: KeyId) -> Option<Device> {
        self.get(self.schema.key(id).parent)?;
        Some(match self.text(id)? {
            "cpu" => Device::Cpu,
            "nvme" => Device::Nvme,
            _ => Device::None,
        })
    }

    /// Whether the config asks for optimizer offload.
    pub fn offloads_optimizer(&self) -> Option<bool> {
        Some(self.device(keys::OPTIMIZER_DEVICE)? != Device::None)
    }

    /// Whether the host saves a model that AutoTP has split, for which it needs stage 3's key for gathering.
    pub fn host_gathers_tensor_parallel_weights(&self) -> bool {
        self.is_under_accelerate() && self.int(keys::AUTOTP_SIZE).is_some_and(|size| size > 1)
    }

    /// Whether ZeRO overlaps communication, which by default it does at stage 3.
    pub fn overlaps_communication(&self) -> Option<bool> {
        self.get(keys::OVERLAP_COMM)?.as_bool().or_else(|| Some(self.stage()? == 3))
    }

    /// The dtype that a key names. `None` also if it names none.
    pub fn dtype(&self, id: KeyId) -> Option<Dtype> {
        let name = self.text(id)?;
        Dtype::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// The dtype of the model's weights. A host adds a precision section that is absent, so then it is not known.
    pub fn model_dtype(&self) -> Option<Dtype> {
        let enabled = |section, flag| {
            self.get(section)?;
            self.flag(flag).filter(|_| !self.is_under_accelerate() || self.has(section))
        };
        match (enabled(keys::FP16, keys::FP16_ENABLED), enabled(keys::BF16, keys::BF16_ENABLED)) {
            (Some(true), Some(true)) => None,
            (Some(true), _) => Some(Dtype::Fp16),
            (_, Some(true)) => Some(Dtype::Bf16),
            (Some(false), Some(false)) => Some(Dtype::Fp32),
            _ => None,
        }
    }

    /// The dtype that gradients accumulate in.
    pub fn accumulation_dtype(&self) -> Option<Dtype> {
        if !self.get(keys::ACCUMULATION_DTYPE)?.is_null() {
            return self.dtype(keys::ACCUMULATION_DTYPE);
        }
        let model = self.model_dtype()?;
        Some(
            if model == Dtype::Bf16 && !self.since(changes::BF16_GRADIENTS_WITHOUT_ZERO) && self.stage()? == 0
            {
                Dtype::Fp32
            } else {
                model
            },
        )
    }

    /// Whether the script passes its own optimizer. Unless told, it does exactly when the config has no section.
    pub fn uses_client_optimizer(&self) -> bool {
        self.script().client_optimizer.unwrap_or(!self.has(keys::OPTIMIZER))
    }

    /// Whether the run has an optimizer, from the config or from the script.
    pub fn trains(&self) -> bool {
        self.uses_client_optimizer() || self.has(keys::OPTIMIZER_TYPE)
    }

    /// Whether one of ZeRO's own optimizers is built.
    pub fn uses_zero_optimizer(&self) -> Option<bool> {
        let stage = self.stage()?;
        // Elsewhere the dtypes and the device decide nothing, and need not be known.
        if stage != 1 || self.dtype(keys::ACCUMULATION_DTYPE) != Some(Dtype::Fp32) {
            return Some(stage > 0 && self.trains());
        }
        let device = match self.since(changes::ZERO_TAKES_ANY_GRADIENT_DTYPE) {
            true => self.device(keys::OPTIMIZER_DEVICE)?,
            false => Device::None,
        };
        let is_zero =
            |weights| OptimizerWrapper::of(stage, weights, Dtype::Fp32, device) == OptimizerWrapper::Zero;
        Some((is_zero(Dtype::Bf16) || is_zero(self.model_dtype()?)) && self.trains())
    }

    /// The lower-case name of the optimizer type, if it is one of DeepSpeed's own.
    pub fn builtin_optimizer(&self) -> Option<&'static str> {
        let name = self.text(keys::OPTIMIZER_TYPE)?;
        self.schema.builtin_optimizer(name)
    }

    /// Whether the optimizer type goes through the code for Adam, which takes `torch_adam` and `adam_w_mode` for itself.
    pub fn is_built_as_adam(&self) -> bool {
        match self.builtin_optimizer() {
            Some("adam" | "adamw") => true,
            Some("adagrad") => !self.since(changes::ADAGRAD_WITHOUT_OFFLOAD),
            _ => false,
        }
    }

    /// The optimizer that DeepSpeed builds from the config, if it builds one and the type is valid.
    pub fn optimizer(&self) -> Option<Optimizer> {
        if self.uses_client_optimizer() {
            return None;
        }
        let schema = self.schema;
        let Some(builtin) = self.builtin_optimizer() else {
            let class = schema.class(ClassFamily::TorchOptimizer, self.text(keys::OPTIMIZER_TYPE)?)?;
            return Some(Optimizer { builtin: None, class: Some(class) });
        };
        let own = |name| Some((ClassFamily::Optimizer, name));
        let torch = |name| Some((ClassFamily::TorchOptimizer, name));
        let by_device = |offloaded, resident| if self.offloads_optimizer()? { offloaded } else { resident };
        let class = match builtin {
            _ if self.is_on(keys::TORCH_ADAM) && self.is_built_as_adam() => {
                torch(if builtin != "adamw" && self.is_off(keys::ADAM_W_MODE) { "Adam" } else { "AdamW" })
            }
            "adam" | "adamw" => by_device(own("DeepSpeedCPUAdam"), own("FusedAdam")),
            "adagrad" if self.is_built_as_adam() => by_device(own("DeepSpeedCPUAdagrad"), own("FusedAdam")),
            "adagrad" => by_device(own("DeepSpeedCPUAdagrad"), torch("Adagrad")),
            "lion" => by_device(own("DeepSpeedCPULion"), own("FusedLion")),
            "lamb" => own("FusedLamb"),
            _ => None,
        };
        Some(Optimizer {
            builtin: Some(builtin),
            class: class.and_then(|(family, name)| schema.class(family, name)),
        })
    }

    /// Whether the run is known to have one of DeepSpeed's optimizers for parameters in host memory.
    pub fn builds_cpu_optimizer(&self) -> bool {
        match self.optimizer() {
            Some(optimizer) => optimizer.class.is_some_and(|class| class.name.starts_with("DeepSpeedCPU")),
            None => {
                self.uses_client_optimizer()
                    && self.offloads_optimizer() == Some(true)
                    && self.is_on(keys::FORCE_CPU_OPTIMIZER)
            }
        }
    }

    /// Whether the run is known to have an optimizer that is not DeepSpeed's CPU Adam.
    pub fn builds_other_than_cpu_adam(&self) -> bool {
        // A host swaps the script's optimizer for a CPU one, unless the config forbids that.
        let keeps_torch_optimizer = self.script().client_optimizer == Some(true)
            && (!self.is_under_accelerate() || self.is_off(keys::FORCE_CPU_OPTIMIZER));
        keeps_torch_optimizer || self.optimizer().is_some_and(|optimizer| !optimizer.is("DeepSpeedCPUAdam"))
    }

    /// The scheduler that the config names, if the type is valid.
    pub fn scheduler(&self) -> Option<&'static Class> {
        let name = self.text(keys::SCHEDULER_TYPE)?;
        self.schema
            .class(ClassFamily::Scheduler, name)
            .or_else(|| self.schema.class(ClassFamily::TorchScheduler, name))
    }

    /// Whether `OneCycle` overwrites the optimizer's betas before a fused optimizer first looks at them.
    pub fn scheduler_replaces_betas(&self) -> bool {
        let is_fused = |class: &Class| class.name.starts_with("Fused");
        self.text(keys::SCHEDULER_TYPE) == Some("OneCycle")
            && !self.is_off(keys::CYCLE_MOMENTUM)
            && self.optimizer().and_then(|optimizer| optimizer.class).is_some_and(is_fused)
    }

    /// Whether DeepSpeed sees the two keys that shape a sequence-parallel mesh. Older releases looked
    /// for them in whatever it was given, which for a file is the text of its path.
    pub fn reads_parallel_sizes(&self) -> bool {
        self.has(keys::SEQUENCE_PARALLEL)
            && (self.since(changes::PARALLEL_SIZES_READ_FROM_FILES) || !self.is_read_by_path())
    }

    /// The number that the release divides the world size by for the batch equation.
    pub fn sequence_parallel_size(&self) -> Option<i64> {
        let divides = self.reads_parallel_sizes()
            && (self.since(changes::SEQUENCE_SIZE_ALWAYS_DIVIDES) || self.has(keys::DATA_PARALLEL));
        if divides { self.int(keys::SEQUENCE_PARALLEL) } else { Some(1) }
    }

    /// The number of data-parallel ranks in the batch equation.
    pub fn data_parallel_size(&self) -> Option<i64> {
        let (world, sequence) = (self.world_size()?, self.sequence_parallel_size()?);
        (world % sequence == 0).then_some(world / sequence)
    }

    /// Whether the Trainer's accumulation applies although the config lacks the key. Later releases make it 1.
    pub fn takes_trainers_accumulation(&self) -> bool {
        self.is_under_accelerate_before(ACCUMULATION_LEFT_OPEN)
            && self.host() == Host::Transformers
            && !self.script().config_comes_from_launcher
    }

    /// The batch equation.
    pub fn batch(&self) -> BatchState {
        let numbers = [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION].map(|id| self.get(id));
        let [global_batch, micro_batch, mut accumulation] =
            numbers.map(|number| number.and_then(Value::as_whole));
        if self.is_under_accelerate() && !self.has(keys::ACCUMULATION) {
            let trainers = || self.script().trainer_argument(GRADIENT_ACCUMULATION_STEPS)?.as_whole();
            accumulation = if self.takes_trainers_accumulation() { trainers() } else { Some(1) };
        }
        let given = batch::KnownNumbers { global_batch, micro_batch, accumulation };
        match self.data_parallel_size().filter(|_| numbers.iter().all(Option::is_some)) {
            Some(ranks) => given.derive(ranks).map_or(BatchState::Broken(given, ranks), BatchState::Solved),
            None => BatchState::Open(given),
        }
    }
}
