//! Whether a config fits a GPU, cheaply enough to ask of every point of a sweep.

use std::fmt;
use std::sync::Arc;

use super::engine::Engine;
use super::fields::Fields;
use super::size::format_size;
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::Settings;
use crate::map;
use crate::value::{Map, Value};

/// The version of [`Budget::to_value`]'s layout.
const VERSION: i64 = 1;

/// A workload and the GPU that it must fit. Clones share their work.
#[derive(Clone, Debug)]
pub struct Budget {
    workload: Arc<Workload>,
    gpu_memory: u64,
}

/// By how much a config misses its budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow {
    /// The bytes that one GPU would need.
    pub needed: u64,
    /// The part of them that is model states, which a higher stage, offload or more GPUs would shrink.
    pub model_states: u64,
    /// The part that is activations, which a smaller micro batch or checkpointing would shrink.
    pub activations: u64,
    /// The bytes that one GPU has.
    pub available: u64,
    /// Something was open and taken at its cheapest, so the run may need more.
    pub is_lower_bound: bool,
}

impl Budget {
    /// A budget of this many bytes on each GPU.
    pub fn new(workload: Workload, gpu_memory: u64) -> Self {
        Self { workload: Arc::new(workload), gpu_memory }
    }

    /// The model and the script's choices.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The bytes that one GPU has.
    pub fn gpu_memory(&self) -> u64 {
        self.gpu_memory
    }

    /// How the config overflows the GPU, if it does. The activations are replayed once and then shared.
    ///
    /// What the settings leave open is taken at its cheapest: a micro batch of one, 16-bit weights, as many
    /// GPUs as the batch allows. There is no verdict, so `None`, on a config that has a bad value, a batch that
    /// does not divide, model parallelism, or a stage or an offload device that its host has yet to fill.
    pub fn overflow(&self, settings: &Settings) -> Option<Overflow> {
        let engine = Engine::read(settings, &self.workload).ok().filter(|engine| !engine.open.layout)?;
        let (rank, open) = (self.workload.footprint(&engine), engine.open);
        (rank.peak > self.gpu_memory).then_some(Overflow {
            needed: rank.peak,
            model_states: rank.model_states,
            activations: rank.activation_peak,
            available: self.gpu_memory,
            is_lower_bound: open.world_size
                || open.micro_batch
                || open.precision
                || self.workload.is_states_only(),
        })
    }

    /// The budget as plain data, which [`Budget::from_value`] reads back in any later version.
    pub fn to_value(&self) -> Value {
        Value::Map(map! {
            "version" => VERSION,
            "gpu_memory" => self.gpu_memory.min(i64::MAX as u64) as i64,
            "model" => self.workload.model().clone(),
            "options" => self.workload.options().clone(),
        })
    }

    /// Reads what [`Budget::to_value`] wrote.
    pub fn from_value(value: &Value) -> Result<Self> {
        let unreadable =
            || Error::config("budget", "was not written by this or an earlier version of trainconf");
        let stored = value.as_map().filter(|stored| stored.get("version") == Some(&VERSION.into()));
        let stored = stored.ok_or_else(unreadable)?;
        let section =
            |key| -> Result<&Map> { stored.get(key).and_then(Value::as_map).ok_or_else(unreadable) };
        let gpu_memory = Fields(stored).whole("gpu_memory", 0, i64::MAX as u64)?.ok_or_else(unreadable)?;
        Ok(Self::new(Workload::new(section("model")?, section("options")?)?, gpu_memory))
    }
}

impl Overflow {
    /// The bytes that are missing.
    pub fn excess(&self) -> u64 {
        self.needed - self.available
    }
}

impl fmt::Display for Overflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [needed, excess, available, states, activations] =
            [self.needed, self.excess(), self.available, self.model_states, self.activations]
                .map(format_size);
        let at_least = if self.is_lower_bound { " or more" } else { "" };
        write!(
            f,
            "each GPU would need an estimated {needed}{at_least}, which is {excess} over its {available}; "
        )?;
        match self.activations {
            0 => write!(f, "model states take {states}, and activations are not counted"),
            _ => write!(f, "model states take {states} and activations {activations}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::libraries::deepspeed::DEEPSPEED;
    use crate::libraries::deepspeed::{Host, Target};
    use crate::memory::estimate;

    const GIB: u64 = 1 << 30;

    fn budget(gpu_memory: u64) -> Budget {
        let model = map! {
            "model_type" => "llama", "vocab_size" => 32000, "hidden_size" => 4096,
            "intermediate_size" => 11008, "num_hidden_layers" => 32, "num_attention_heads" => 32,
        };
        let options = map! { "seq_len" => 4096, "checkpointing" => true };
        Budget::new(Workload::new(&model, &options).unwrap(), gpu_memory)
    }

    fn config(stage: impl Into<Value>, micro_batch: impl Into<Value>) -> Map {
        map! {
            "train_micro_batch_size_per_gpu" => micro_batch,
            "bf16" => map! { "enabled" => true },
            "zero_optimization" => map! { "stage" => stage },
        }
    }

    fn overflow(budget: &Budget, config: &Map, world_size: Option<i64>) -> Option<Overflow> {
        let host = Host::inferred(config, DEEPSPEED.newest().schema)[0];
        budget.overflow(&Settings::new(config, Target::new(DEEPSPEED.newest(), host, world_size)))
    }

    #[test]
    fn overflows_by_what_the_estimate_says() {
        let config = config(3, 16);
        let peak = estimate(budget(0).workload(), &config, DEEPSPEED.newest(), 16, None).unwrap().rank.peak;
        assert_eq!(overflow(&budget(peak), &config, Some(16)), None);
        let over = overflow(&budget(40 * GIB), &config, Some(16)).unwrap();
        assert_eq!((over.excess(), over.is_lower_bound), (peak - 40 * GIB, false));
        assert!(over.to_string().ends_with("model states take 6.3 GiB and activations 41.4 GiB"));
    }

    #[test]
    fn what_is_open_is_taken_at_its_cheapest() {
        let budget = budget(40 * GIB);
        assert_eq!(overflow(&budget, &config(3, "auto"), Some(16)), None);
        assert!(overflow(&budget, &config(3, "auto"), Some(1)).unwrap().is_lower_bound);
        assert_eq!(overflow(&budget, &config(3, 1), None), None);
        assert!(overflow(&budget, &config(0, 1), None).unwrap().is_lower_bound);
        let two_ranks = config(3, 1).merge(&map! { "train_batch_size" => 2 });
        let needed = |world_size| overflow(&budget, &two_ranks, world_size).unwrap().needed;
        assert_eq!(needed(None), needed(Some(2)));
    }

    #[test]
    fn there_is_no_verdict_on_what_cannot_be_estimated() {
        let split = config(1, 1).merge(&map! { "tensor_parallel" => map! { "autotp_size" => 2 } });
        for config in [config("auto", 1), config(9, 1), config(2, 0), split] {
            assert_eq!(overflow(&budget(1), &config, Some(2)), None);
        }
    }

    #[test]
    fn survives_as_a_value_and_across_threads() {
        let (budget, config) = (budget(40 * GIB), config(2, 16));
        let expected = overflow(&budget, &config, Some(8));
        let again = Budget::from_value(&budget.to_value()).unwrap();
        let there = std::thread::scope(|scope| scope.spawn(|| overflow(&again, &config, Some(8))).join());
        assert!(expected.is_some() && there.unwrap() == expected);
        assert!(Budget::from_value(&map! { "version" => 2 }.into()).is_err());
    }
}
