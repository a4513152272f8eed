//! Whether a run uses one of DeepSpeed's rarer features.

use crate::libraries::deepspeed::batch::KnownNumbers;
use crate::libraries::deepspeed::{BatchState, Device, Settings, changes, keys};
use crate::schema::KeyId;
use crate::value::Value;

impl Settings {
    /// Whether `compile.passes` names this pass.
    pub fn has_compile_pass(&self, name: &str) -> bool {
        let passes = self.get(keys::COMPILE_PASSES).and_then(Value::as_list).unwrap_or_default();
        passes.iter().any(|pass| pass.as_text() == Some(name))
    }

    /// Whether the `autosp` pass makes `initialize` build a sequence-parallel mesh.
    pub fn uses_autosp(&self) -> bool {
        self.since(changes::AUTOSP_BUILDS_MESH)
            && self.has_compile_pass("autosp")
            && self.int(keys::SEQUENCE_PARALLEL).is_some_and(|size| size > 1)
    }

    /// Whether the config makes `initialize` build a mesh on which ranks share a sequence.
    pub fn has_sequence_mesh(&self) -> bool {
        self.reads_parallel_sizes()
            && self.int(keys::SEQUENCE_PARALLEL).is_some_and(|size| size > 1)
            && (self.has(keys::DATA_PARALLEL) || self.uses_autosp())
    }

    /// Whether DeepSpeed builds its own Muon from the config.
    pub fn builds_muon(&self) -> bool {
        self.builtin_optimizer() == Some("muon") && !self.uses_client_optimizer()
    }

    /// Whether [`keys::OPTIMIZER_DEVICE`] or [`keys::PARAM_DEVICE`] is known to put tensors on NVMe.
    pub fn swaps(&self, device: KeyId) -> bool {
        self.has(device)
            && self.device(device) == Some(Device::Nvme)
            && self.stage() == Some(3)
            && (device == keys::PARAM_DEVICE || self.trains())
    }

    /// The flags that ZeRO needs on to reduce the gradients of experts.
    pub fn keys_that_experts_need(&self) -> Option<&'static [KeyId]> {
        Some(match self.stage()? {
            _ if !self.uses_zero_optimizer()? => &[],
            // Offload makes the gradients contiguous, whatever the flag says.
            2 if self.offloads_optimizer() == Some(false) => {
                &[keys::REDUCE_SCATTER, keys::CONTIGUOUS_GRADIENTS]
            }
            1 | 2 => &[keys::REDUCE_SCATTER],
            _ => &[],
        })
    }

    /// The accumulation that ZenFlow puts in place of the config's, if it fixes one.
    pub fn zenflow_accumulation(&self) -> Option<i64> {
        self.int(keys::ZENFLOW_UPDATE_INTERVAL).filter(|steps| *steps > 0)
    }

    /// The batch that a step trains on. It differs from [`Settings::batch`] under ZenFlow alone.
    pub fn trained_batch(&self) -> BatchState {
        let state = self.batch();
        let Some(steps) = self.zenflow_accumulation() else { return state };
        let (micro_batch, ranks) = match state {
            BatchState::Solved(batch) => (Some(batch.micro_batch), Some(batch.data_parallel)),
            BatchState::Open(known) => (known.micro_batch, None),
            BatchState::Broken(..) => return state,
        };
        let known = KnownNumbers { global_batch: None, micro_batch, accumulation: Some(steps) };
        ranks.and_then(|ranks| known.derive(ranks)).map_or(BatchState::Open(known), BatchState::Solved)
    }

    /// An accumulation that is above 0 and no whole number. DeepSpeed takes it as it is.
    pub fn fractional_accumulation(&self) -> Option<f64> {
        match self.written(keys::ACCUMULATION)? {
            Value::Float(steps) if *steps > 0.0 && steps.fract() > 0.0 => Some(*steps),
            _ => None,
        }
    }
}
