//! Whether a run fits a GPU, cheaply enough to ask of every point of a sweep.

use std::fmt;
use std::sync::Arc;

use super::footprint::Footprint;
use super::size::{MIB, format_size};
use super::verdict::Verdict;
use super::workload::Workload;
use crate::error::Result;
use crate::training::{Sharding, Training};

/// A workload and the GPU that it must fit. Clones share their work.
#[derive(Clone, Debug)]
pub struct Budget {
    workload: Arc<Workload>,
    gpu_memory: u64,
}

/// By how much a run misses its budget.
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
    /// Any number of GPUs may share the model states, so that next to nothing was counted for them.
    leaves_out_states: bool,
    assumes_no_checkpointing: bool,
    assumes_fp32_weights: bool,
}

/// Why a run that does not overflow its budget may still not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Sharding,
    Optimizer,
    /// FSDP shards within each node, and their size is not known.
    Node,
    /// Under FSDP, accumulating undoes the sharding of the gradients.
    Accumulation,
    WorldSize,
    MicroBatch,
    Precision,
    Activations,
    /// The model has a vision tower, and nobody has said what it gets.
    Images,
    /// The tensors fit in `allocated` bytes, but not with every allowance, which makes `peak`.
    Tight {
        allocated: u64,
        peak: u64,
    },
}

/// What a budget says of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Fits,
    Doubtful(Doubt),
    Overflows(Overflow),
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

    /// Whether the run fits the GPU, or why it has no estimate. The activations are replayed once and then shared.
    ///
    /// What is open is taken at its cheapest: a micro batch of one, 16-bit weights, as many GPUs as the batch allows.
    pub fn judge(&self, training: &Training) -> Result<Judgement> {
        let training = &self.workload.completed(training)?;
        let doubt = self.doubt(training);
        // For these two, what is counted is a guess and not the cheapest case.
        if let Some(doubt @ (Doubt::Sharding | Doubt::Optimizer)) = doubt {
            return Ok(Judgement::Doubtful(doubt));
        }
        let rank = self.workload.footprint(training)?;
        Ok(match (rank.verdict_on_text(self.gpu_memory), doubt) {
            (Verdict::DoesNotFit, _) => Judgement::Overflows(self.overflow_of(training, &rank, doubt)),
            (_, Some(doubt)) => Judgement::Doubtful(doubt),
            (Verdict::Tight, None) => Judgement::Doubtful(Doubt::Tight {
                allocated: rank.totals.allocated,
                peak: rank.totals.safe(),
            }),
            (Verdict::Fits, None) if rank.images_left_out => Judgement::Doubtful(Doubt::Images),
            (Verdict::Fits, None) => Judgement::Fits,
        })
    }

    /// How the run overflows the GPU, if it surely does.
    pub fn overflow(&self, training: &Training) -> Option<Overflow> {
        match self.judge(training) {
            Ok(Judgement::Overflows(overflow)) => Some(overflow),
            _ => None,
        }
    }

    fn overflow_of(&self, training: &Training, rank: &Footprint, doubt: Option<Doubt>) -> Overflow {
        Overflow {
            needed: rank.peak,
            model_states: rank.model_states,
            activations: rank.activation_peak,
            available: self.gpu_memory,
            is_lower_bound: doubt.is_some() || rank.images_left_out || training.batch.processes.is_none(),
            leaves_out_states: training.batch.most_processes().is_none()
                && training.sharding.stage() > 0
                && (rank.model_states as f64) < MIB,
            assumes_no_checkpointing: training.checkpointing.is_none(),
            assumes_fp32_weights: training.assumes_fp32_weights(),
        }
    }

    /// The weightiest reason why the estimate of this run is not the whole of it.
    fn doubt(&self, training: &Training) -> Option<Doubt> {
        let Training { batch, sharding, open, .. } = training;
        let fsdp = if let Sharding::Fsdp(fsdp) = sharding { Some(fsdp) } else { None };
        let doubts = [
            (open.sharding, Doubt::Sharding),
            (!training.optimizer.is_known && !matches!(sharding, Sharding::Zero(_)), Doubt::Optimizer),
            (
                batch.processes.is_none() && (fsdp.is_some() || matches!(sharding, Sharding::Zero(_))),
                Doubt::WorldSize,
            ),
            (fsdp.is_some_and(|fsdp| fsdp.is_hybrid && fsdp.shard_group.is_none()), Doubt::Node),
            (batch.micro_batch.is_none(), Doubt::MicroBatch),
            (fsdp.is_some() && batch.accumulation.is_none(), Doubt::Accumulation),
            (open.precision, Doubt::Precision),
            (self.workload.is_states_only(), Doubt::Activations),
        ];
        doubts.into_iter().find_map(|(applies, doubt)| applies.then_some(doubt))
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
        let unshared = "model states are not counted, since the world size is not known";
        match (self.leaves_out_states, self.activations) {
            (true, 0) => write!(f, "{unshared}, and neither are activations")?,
            (true, _) => write!(f, "{unshared}, and activations take {activations}")?,
            (false, 0) => write!(f, "model states take {states}, and activations are not counted")?,
            (false, _) => write!(f, "model states take {states} and activations {activations}")?,
        }
        match (self.assumes_no_checkpointing && self.activations > 0, self.assumes_fp32_weights) {
            (true, true) => f.write_str(", assuming no checkpointing and fp32 weights"),
            (true, false) => f.write_str(", assuming no checkpointing"),
            (false, true) => f.write_str(", assuming fp32 weights"),
            (false, false) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::{Input, LaunchOptions};
    use crate::libraries::deepspeed::DEEPSPEED;
    use crate::map;
    use crate::memory::{EstimateOptions, estimate};
    use crate::value::{Map, Value};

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
        let input = Input::of_config(config, &LaunchOptions { world_size, ..LaunchOptions::default() });
        budget.overflow(&Training::of(&input.launches[0], budget.workload().script()).ok()?)
    }

    #[test]
    fn overflows_by_what_the_estimate_says() {
        let config = config(3, 16);
        let options = EstimateOptions { release: DEEPSPEED.newest(), world_size: 16, gpus_per_node: None };
        let peak = estimate(budget(0).workload(), &config, &options).unwrap().rank.peak;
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
    fn is_shared_between_threads() {
        let (budget, config) = (budget(40 * GIB), config(2, 16));
        let expected = overflow(&budget, &config, Some(8));
        let there = std::thread::scope(|scope| scope.spawn(|| overflow(&budget, &config, Some(8))).join());
        assert!(expected.is_some() && there.unwrap() == expected);
    }
}
