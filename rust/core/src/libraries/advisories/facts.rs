//! What a condition can ask about a run. data/advisories/README.md describes each name.

use crate::libraries::accelerate::Launcher;
use crate::libraries::deepspeed::{
    BatchState, DEEPSPEED, Dtype, Host, ModelKind, OptimizerWrapper, Settings, changes, keys,
};
use crate::libraries::transformers::{Arguments, changes as trainer_changes, keys as trainer_keys};
use crate::schema::{KeyId, State, UnknownKey, Version};
use crate::value::Value;

/// No common machine has more GPUs, so more processes mean several machines.
const MOST_GPUS_IN_A_MACHINE: i64 = 8;

/// A run, as far as it is known.
#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    pub deepspeed: Option<&'a Settings>,
    pub surroundings: Option<&'a Surroundings<'a>>,
}

/// What a launch knows beside its DeepSpeed config.
pub struct Surroundings<'a> {
    pub trainer: Option<&'a Arguments>,
    pub launcher: Option<&'a Launcher>,
    pub world_size: Option<i64>,
    pub machines: Option<i64>,
    /// `deepspeed`, `fsdp` or `ddp`, unless it is not known.
    pub strategy: Option<&'static str>,
    /// Finds torch's release, which is slow.
    pub torch: &'a dyn Fn() -> Option<Version>,
}

#[derive(Debug)]
pub(super) enum Fact {
    Stage,
    Precision,
    Accumulation,
    Ranks,
    Machines,
    Offload,
    Overlap,
    Bf16Wrapper,
    OwnGradientDtype,
    Optimizer,
    OptimizerClass,
    Host,
    TrainerDivides,
    Model,
    Strategy,
    Torch,
    /// A dotted key of the DeepSpeed config, with its id if some release declares it.
    Key(Box<str>, Option<KeyId>),
    /// An argument of the Trainer.
    Argument(Box<str>),
    /// A key of `accelerate launch`.
    LauncherKey(Box<str>),
}

pub(super) enum Reading<'a> {
    Word(&'a str),
    Number(f64),
    /// The name of one of these, and it is not known which.
    OneOf(&'static [Dtype]),
    /// A host or the command line has yet to say.
    Unknown,
    /// The value is bad, or the run has none. It passes no test.
    Nothing,
}

impl Fact {
    pub fn named(name: &str) -> Self {
        match name {
            "stage" => Self::Stage,
            "precision" => Self::Precision,
            "accumulation" => Self::Accumulation,
            "the number of ranks" => Self::Ranks,
            "the number of machines" => Self::Machines,
            "optimizer offload" => Self::Offload,
            "overlap_comm" => Self::Overlap,
            "BF16_Optimizer" => Self::Bf16Wrapper,
            "a gradient dtype of its own" => Self::OwnGradientDtype,
            "the optimizer" => Self::Optimizer,
            "the optimizer's class" => Self::OptimizerClass,
            "the host" => Self::Host,
            "the Trainer's own division of the loss" => Self::TrainerDivides,
            "the model" => Self::Model,
            "the strategy" => Self::Strategy,
            "torch 2's minor release" => Self::Torch,
            _ => match (name.strip_prefix("--"), name.strip_prefix("the launcher's ")) {
                (Some(argument), _) => Self::Argument(argument.into()),
                (_, Some(key)) => Self::LauncherKey(key.into()),
                _ => Self::Key(name.into(), DEEPSPEED.key_id(name)),
            },
        }
    }

    pub fn is_written(&self, run: &Run) -> bool {
        let (Self::Key(path, id), Some(s)) = (self, run.deepspeed) else { return false };
        let is_unknown_key = |unknown: &UnknownKey| {
            path.rsplit_once('.') == Some((unknown.section.path, unknown.name.as_str()))
        };
        existing(s, *id).map_or_else(|| s.unknown_keys().iter().any(is_unknown_key), |id| s.has(id))
    }

    pub fn read<'a>(&self, run: &Run<'a>) -> Reading<'a> {
        let count =
            |count: Option<i64>| count.map_or(Reading::Unknown, |count| Reading::Number(count as f64));
        let trainer = run.surroundings.and_then(|around| around.trainer);
        let ranks = || match run.deepspeed {
            Some(s) => s.world_size(),
            None => run.surroundings?.world_size,
        };
        let reading = match (self, run.deepspeed) {
            (Self::Ranks, _) => Some(count(ranks())),
            (Self::Machines, _) => {
                Some(count(run.surroundings.and_then(|around| around.machines).or_else(|| {
                    ranks()
                        .filter(|ranks| *ranks == 1 || *ranks > MOST_GPUS_IN_A_MACHINE)
                        .map(|ranks| ranks.min(2))
                })))
            }
            (Self::Strategy, _) => {
                run.surroundings.map(|around| around.strategy.map_or(Reading::Unknown, Reading::Word))
            }
            (Self::Torch, _) => (run.surroundings.and_then(|around| (around.torch)()))
                .filter(|torch| torch.0 == 2)
                .map(|torch| Reading::Number(torch.1.into())),
            (Self::Argument(name), _) => {
                // An argument that nobody has written is at its default, which no condition asks for.
                trainer.and_then(|given| given.value(name)).map(of_value)
            }
            (Self::LauncherKey(name), _) => run.surroundings.and_then(|around| {
                let launcher = around.launcher?;
                Some(launcher.get(launcher.schema.find(name)?.id).map_or(Reading::Unknown, of_value))
            }),
            (Self::Accumulation, None) => trainer
                .map(|given| count(given.value("gradient_accumulation_steps").and_then(Value::as_whole))),
            (Self::Accumulation, Some(s)) => match s.batch() {
                BatchState::Solved(batch) => Some(count(Some(batch.accumulation))),
                BatchState::Open(known) => {
                    Some(count(known.accumulation.or_else(|| implied_accumulation(s))))
                }
                BatchState::Broken(..) => None,
            },
            (_, Some(s)) => self.of_config(s),
            (_, None) => None,
        };
        reading.unwrap_or(Reading::Nothing)
    }

    fn of_config<'a>(&self, s: &'a Settings) -> Option<Reading<'a>> {
        Some(match self {
            Self::Stage => Reading::Number(s.stage()? as f64),
            Self::Precision => Reading::OneOf(precisions(s)?),
            Self::Offload => of_flag(s.offloads_optimizer()?),
            Self::Overlap => of_flag(s.overlaps_communication()?),
            Self::Bf16Wrapper => for_each_precision(s, |weights, gradients| {
                let device = s.device(keys::OPTIMIZER_DEVICE)?;
                Some(OptimizerWrapper::of(s.stage()?, weights, gradients, device) == OptimizerWrapper::Bf16)
            })?,
            Self::OwnGradientDtype => for_each_precision(s, |weights, gradients| Some(weights != gradients))?,
            Self::Optimizer if s.uses_client_optimizer() => Reading::Word("the script's"),
            Self::Optimizer => Reading::Word(s.builtin_optimizer().unwrap_or("torch's")),
            Self::OptimizerClass => Reading::Word(
                s.optimizer().and_then(|optimizer| optimizer.class).map_or("unknown", |class| class.name),
            ),
            Self::Host => Reading::Word(s.host().name()),
            Self::TrainerDivides => of_flag(
                s.host() == Host::Transformers
                    && s.script().trainer_is_since(trainer_changes::DEEPSPEED_TOLD_NOT_TO_DIVIDE),
            ),
            Self::Model => Reading::Word(match s.script().model_kind {
                Some(ModelKind::Pipeline) => "pipeline",
                Some(ModelKind::Moe) => "moe",
                None => "plain",
            }),
            Self::Key(_, id) => {
                let id = existing(s, *id)?;
                match s.get(id) {
                    Some(Value::Map(_)) => of_flag(true),
                    Some(value) => of_value(value),
                    None => is_pending(s, id).then_some(Reading::Unknown)?,
                }
            }
            _ => return None,
        })
    }
}

fn existing(s: &Settings, id: Option<KeyId>) -> Option<KeyId> {
    id.filter(|id| s.schema.key(*id).exists)
}

fn of_flag(on: bool) -> Reading<'static> {
    Reading::Word(if on { "on" } else { "off" })
}

fn of_value(value: &Value) -> Reading<'_> {
    match value {
        Value::Bool(on) => of_flag(*on),
        Value::Null => Reading::Word("unset"),
        Value::Text(text) => Reading::Word(text),
        _ => value.as_number().map_or(Reading::Nothing, Reading::Number),
    }
}

fn is_pending(s: &Settings, id: KeyId) -> bool {
    s.entry(id).is_some_and(|entry| matches!(s.read(entry).1, State::Pending))
}

/// With one of the other two batch keys missing, an absent accumulation is 1 at any world size.
fn implied_accumulation(s: &Settings) -> Option<i64> {
    let follows_from_others = s.has(keys::GLOBAL_BATCH) && s.has(keys::MICRO_BATCH);
    (!s.has(keys::ACCUMULATION) && !follows_from_others).then_some(1)
}

/// A flag that follows from the dtypes of the weights and the gradients, if every possible precision agrees on it.
fn for_each_precision(s: &Settings, flag: impl Fn(Dtype, Dtype) -> Option<bool>) -> Option<Reading<'static>> {
    let is_widened_by_default = s.stage()? == 0 && !s.since(changes::BF16_GRADIENTS_WITHOUT_ZERO);
    let under = |weights: &Dtype| {
        let default = if *weights == Dtype::Bf16 && is_widened_by_default { Dtype::Fp32 } else { *weights };
        flag(*weights, s.dtype(keys::ACCUMULATION_DTYPE).unwrap_or(default))
    };
    let possible = precisions(s)?;
    let first = under(&possible[0])?;
    Some(if possible.iter().all(|weights| under(weights) == Some(first)) {
        of_flag(first)
    } else {
        Reading::Unknown
    })
}

/// The dtypes that the weights may have. A host adds an absent section, as the Trainer's argument or its own launcher says.
fn precisions(s: &Settings) -> Option<&'static [Dtype]> {
    let is_enabled = |section, flag, argument| {
        s.get(section)?;
        Some(if s.host() != Host::DeepSpeed && !s.has(section) {
            let by_trainer = s.script().trainer_argument(argument).map(Value::is_truthy);
            by_trainer.filter(|on| *on || !s.script().config_comes_from_launcher)
        } else if is_pending(s, flag) {
            None
        } else {
            Some(s.flag(flag)?)
        })
    };
    let fp16 = is_enabled(keys::FP16, keys::FP16_ENABLED, trainer_keys::FP16)?;
    let bf16 = is_enabled(keys::BF16, keys::BF16_ENABLED, trainer_keys::BF16)?;
    Some(match (fp16, bf16) {
        (Some(true), Some(true)) => return None,
        (Some(true), _) => &[Dtype::Fp16],
        (_, Some(true)) => &[Dtype::Bf16],
        (Some(false), Some(false)) => &[Dtype::Fp32],
        (Some(false), None) => &[Dtype::Bf16, Dtype::Fp32],
        (None, Some(false)) => &[Dtype::Fp16, Dtype::Fp32],
        (None, None) => &[Dtype::Fp16, Dtype::Bf16, Dtype::Fp32],
    })
}
