//! Lays what the caller says of the script over what the launch says.

use super::options::{MixedPrecision, Part, WorkloadOptions};
use crate::error::{Error, Result};
use crate::text::{brief, listing};
use crate::training::{Adapters, Batching, Dtype, Frozen, Optimizer, Precision, Sharding, Training};
use crate::typed::Whole;

/// The keywords that have a place in a [`Training`]. One that is not given leaves the launch's choice.
#[derive(Clone, Debug)]
pub(super) struct Keywords {
    given: WorkloadOptions,
    adapters: Option<Adapters>,
    optimizer: Option<Optimizer>,
}

impl Keywords {
    pub fn new(given: &WorkloadOptions) -> Result<Self> {
        let optimizer = given.optimizer.as_deref().map(optimizer).transpose()?;
        Ok(Self { adapters: adapters(given)?, optimizer, given: given.clone() })
    }

    /// Refuses a batch that contradicts the run's. A budget does not, since it serves many runs.
    pub fn refuse_other_batch(&self, batch: &Batching) -> Result<()> {
        let given = &self.given;
        let numbers = [
            ("micro_batch", given.micro_batch, batch.micro_batch),
            ("accumulation", given.accumulation, batch.accumulation),
        ];
        for (key, given, own) in numbers {
            if let (Some(Whole(given)), Some(own)) = (given, own)
                && given != own as u64
            {
                return Err(Error::config(key, format!("{given} differs from the config's, which is {own}")));
            }
        }
        Ok(())
    }

    pub fn over(&self, training: &Training) -> Result<Training> {
        let (given, mut run) = (&self.given, training.clone());
        if given.checkpointing {
            run.checkpointing = Some(true);
        }
        if let Some(passes) = given.accumulation.map(|passes| passes.0 as i64) {
            run.batch.accumulation.get_or_insert(passes);
        }
        run.adapters = self.adapters.clone().or(run.adapters);
        run.quantization = given.quantization.or(run.quantization);
        run.kbit_upcast |= given.kbit_upcast;
        run.loss = given.loss.unwrap_or(run.loss);
        if let Some(liger) = &mut run.liger {
            liger.loss &= given.loss.is_none();
        }
        run.fused_layers |= given.fused_layers;
        run.loaded = given.dtype.map(Dtype::from).or(run.loaded);
        run.transformers = given.transformers.map(|release| release.0).or(run.transformers);
        run.uncovered.retain(|uncovered| !self.has(uncovered.keyword));
        run.frozen = self.frozen(run.frozen);
        if let Some(optimizer) = self.optimizer {
            if matches!(run.sharding, Sharding::Zero(zero) if zero.creates_optimizer) {
                return Err(Error::config("optimizer", "the DeepSpeed config names its own; leave one out"));
            }
            run.optimizer = optimizer;
        }
        given.mixed_precision.map_or(Ok(()), |mixed| mix(&mut run, mixed))?;
        Ok(run)
    }

    /// Whether the caller gives a keyword that can stand for a setting of the launch.
    fn has(&self, keyword: &str) -> bool {
        let given = &self.given;
        match keyword {
            "checkpointing" => given.checkpointing,
            "dtype" => given.dtype.is_some(),
            "frozen" => !given.frozen.0.is_empty(),
            "frozen_layers" => given.frozen_layers.is_some(),
            "lora_rank" => given.lora_rank.is_some(),
            "loss" => given.loss.is_some(),
            "quantization" => given.quantization.is_some(),
            _ => false,
        }
    }

    fn frozen(&self, already: Frozen) -> Frozen {
        let names = |part| self.given.frozen.0.contains(&part);
        Frozen {
            embeddings: already.embeddings || names(Part::Embeddings),
            head: already.head || names(Part::Head),
            vision: already.vision || names(Part::Vision),
            layers: self.given.frozen_layers.map_or(already.layers, |layers| layers.0),
            all_but_last: already.all_but_last.filter(|_| self.given.frozen_layers.is_none()),
        }
    }
}

fn adapters(given: &WorkloadOptions) -> Result<Option<Adapters>> {
    let targets = given.lora_targets.as_ref().map(|names| names.0.as_slice().into());
    let has_dropout = given.lora_dropout.is_some_and(|rate| rate.0 > 0.0);
    match given.lora_rank {
        Some(rank) => Ok(Some(Adapters { rank: rank.0, targets, has_dropout })),
        None if targets.is_some() => Err(Error::config("lora_targets", "has no effect without lora_rank")),
        None if has_dropout => Err(Error::config("lora_dropout", "has no effect without lora_rank")),
        None => Ok(None),
    }
}

fn optimizer(name: &str) -> Result<Optimizer> {
    Optimizer::named(name).ok_or_else(|| {
        let known = listing(Optimizer::names(), "or");
        Error::config("optimizer", format!("the memory of \"{}\" is not known; give {known}", brief(name)))
    })
}

fn mix(run: &mut Training, mixed: MixedPrecision) -> Result<()> {
    let dtype = match mixed {
        MixedPrecision::No => None,
        MixedPrecision::Bf16 => Some(Dtype::Bf16),
        MixedPrecision::Fp16 => Some(Dtype::Fp16),
    };
    run.precision = match (run.sharding, dtype) {
        (Sharding::Zero(_), _) if run.precision.compute() == dtype.unwrap_or(Dtype::Fp32) => run.precision,
        (Sharding::Zero(_), _) if !run.open.precision => {
            let own = run.precision.compute().name();
            return Err(Error::config(
                "mixed_precision",
                format!("differs from the DeepSpeed config's {own}"),
            ));
        }
        (Sharding::Zero(_), _) => dtype.map(Precision::mixed).unwrap_or_default(),
        (Sharding::Fsdp(_), _) => dtype.map_or(Precision::uniform(Dtype::Bf16), Precision::mixed),
        _ => Precision { autocast: dtype, ..Precision::default() },
    };
    run.open.precision = dtype.is_none() && matches!(run.sharding, Sharding::Fsdp(_));
    Ok(())
}
