//! Adds up one GPU's memory.

use super::activations::{Variant, Widths};
use super::states::{self, FP32};
use super::verdict::{Totals, Verdict};
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::training::{Dtype, Frozen, Loss, Sharding, Storage, Training};

/// The memory of one rank, in bytes.
///
/// `peak` is `model_states`, plus `reserve`, plus the larger of `optimizer_step` and the sum of `buckets`,
/// `gathered_parameters` and `activation_peak`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The count of all the parameters, adapters included.
    pub parameters: u64,
    /// The count of those that are trained.
    pub trainable_parameters: u64,
    /// Whether only a parameter count was known, so that activations are left out.
    pub states_only: bool,
    /// The weights that the model computes with.
    pub weights: u64,
    /// The gradients that last from one micro batch to the next.
    pub gradients: u64,
    /// The master weights and the optimizer's moments.
    pub optimizer_states: u64,
    /// The three above.
    pub model_states: u64,
    /// What reducing the gradients takes.
    pub buckets: u64,
    /// The whole parameters that ZeRO-3 holds at most, or the casts that DeepSpeed's autocast keeps.
    pub gathered_parameters: u64,
    /// What the forward pass saves for the backward pass.
    pub saved_activations: u64,
    /// The three fp32 tensors, each the size of the logits, that the loss holds at once. One is a saved activation.
    pub logits_peak: u64,
    /// The most that activations and their gradients take at once, the two above included.
    pub activation_peak: u64,
    /// What the optimizer step takes on top of the model states.
    pub optimizer_step: u64,
    /// The allowance for what is not a tensor.
    pub reserve: u64,
    /// What the GPU must have.
    pub peak: u64,
    /// The tensors, torch's allocator and the whole process.
    pub totals: Totals,
    /// What offloading puts in host memory.
    pub host: u64,
}

impl Footprint {
    /// Whether this fits a GPU of so many bytes.
    pub fn verdict(&self, gpu_memory: u64) -> Verdict {
        self.totals.verdict(gpu_memory, self.states_only)
    }
}

impl Workload {
    /// One rank's memory in a run. What the run leaves open is taken at its cheapest, and FSDP gets a lower bound.
    pub fn footprint(&self, training: &Training) -> Result<Footprint> {
        let training = &self.completed(training)?;
        self.refuse_uncovered(training)?;
        // A cast saturates, and so must the sums: no input may make a huge model seem small.
        let bytes = |amount: f64| amount.round() as u64;
        let sum = |parts: &[u64]| parts.iter().fold(0, |total: u64, part| total.saturating_add(*part));

        let micro_batch = training.batch.micro_batch.unwrap_or(1) as u64;
        let (precision, is_zero) = (training.precision, matches!(training.sharding, Sharding::Zero(_)));
        let widths = match precision.weights {
            Dtype::Fp32 if precision.autocast.is_some() && !is_zero => Widths::Autocast,
            Dtype::Fp32 => Widths::Full,
            _ => Widths::Half,
        };
        let checkpointing = training.checkpointing == Some(true);
        let variant = Variant { widths, checkpointing, is_single_sample: micro_batch == 1 };
        let replay = self.replay(training.adapters.as_ref(), variant)?;
        let (parameters, activations) = (&replay.parameters, replay.activations.as_ref());
        let late_activations = || activations.map_or(0.0, |replay| replay.late_peak(micro_batch));

        let held = states::held(training, parameters, late_activations);
        let (weights, gradients) = (bytes(held.weights), bytes(held.gradients));
        let (optimizer_states, buckets) = (bytes(held.optimizer_states), bytes(held.buckets));
        // DeepSpeed's autocast is not measured, so it is counted as fp32 with a cast of every weight.
        let casts = if precision.autocast.is_some() && is_zero { 2.0 * parameters.total as f64 } else { 0.0 };
        let gathered_parameters = bytes(held.gathered_parameters + casts);
        let model_states = sum(&[weights, gradients, optimizer_states]);

        let activation_peak = activations.map_or(0, |replay| bytes(replay.peak(micro_batch)));
        let tokens = micro_batch as f64 * self.forward.seq_len as f64;
        let optimizer_step = bytes(held.step);
        let passing = optimizer_step.max(sum(&[buckets, gathered_parameters, activation_peak]));
        let tensors = sum(&[model_states, passing]);
        let moving = sum(&[gathered_parameters, activation_peak]);
        let totals = Totals::of(tensors, moving, training.batch.processes == Some(1), self.reserve);
        Ok(Footprint {
            parameters: parameters.total,
            trainable_parameters: parameters.trainable,
            states_only: self.is_states_only(),
            totals,
            weights,
            gradients,
            optimizer_states,
            model_states,
            buckets,
            gathered_parameters,
            saved_activations: activations.map_or(0, |replay| bytes(replay.saved(micro_batch))),
            logits_peak: self
                .shape
                .as_ref()
                .map_or(0, |shape| bytes(3.0 * FP32 * tokens * shape.vocab as f64)),
            activation_peak,
            optimizer_step,
            reserve: totals.peak - tensors,
            peak: totals.peak,
            host: bytes(held.host),
        })
    }

    fn refuse_uncovered(&self, training: &Training) -> Result<()> {
        let choices = [
            ("dtype", training.loaded.is_some_and(|dtype| dtype != training.precision.weights)),
            ("quantization", training.quantization.is_some()),
            ("kbit_upcast", training.kbit_upcast),
            ("frozen", training.frozen != Frozen::default()),
            ("loss", training.loss != Loss::Standard),
            ("fused_layers", training.fused_layers),
            ("keeps_logits", self.forward.keeps_logits),
            ("transformers", self.forward.transformers.is_some_and(|release| release.0 < 5)),
            ("optimizer", training.optimizer.storage != Storage::LikeWeights),
        ];
        match choices.into_iter().find(|(_, is_made)| *is_made) {
            Some((key, _)) => Err(Error::config(key, "this choice is not covered by the memory estimate")),
            None => Ok(()),
        }
    }
}
