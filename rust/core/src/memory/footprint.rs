//! Adds up one GPU's memory.

use super::activations::{Variant, Widths};
use super::size::GIB;
use super::states::{self, FP32};
use super::workload::Workload;
use crate::training::{Dtype, Sharding, Training};

/// The allowance for the CUDA context, NCCL's buffers and the kernels' workspaces.
pub(super) const CONTEXT: f64 = 1.5 * GIB;
/// The allowance for the allocator's fragmentation, as a share of the tensors.
pub(super) const FRAGMENTATION: f64 = 0.05;

/// The memory of one rank, in bytes.
///
/// `peak` is `model_states`, plus `reserve`, plus the larger of `optimizer_step` and the sum of `buckets`,
/// `gathered_parameters` and `activation_peak`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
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
    /// What offloading puts in host memory.
    pub host: u64,
}

impl Workload {
    /// One rank's memory in a run. What the run leaves open is taken at its cheapest, and FSDP gets a lower bound.
    pub fn footprint(&self, training: &Training) -> Footprint {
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
        let checkpointing = self.checkpoints(training);
        let activations =
            self.activations(Variant { widths, checkpointing, is_single_sample: micro_batch == 1 });
        let late_activations = || activations.map_or(0.0, |replay| replay.late_peak(micro_batch));

        let held = states::held(training, &self.parameters, late_activations);
        let (weights, gradients) = (bytes(held.weights), bytes(held.gradients));
        let (optimizer_states, buckets) = (bytes(held.optimizer_states), bytes(held.buckets));
        // DeepSpeed's autocast is not measured, so it is counted as fp32 with a cast of every weight.
        let casts =
            if precision.autocast.is_some() && is_zero { 2.0 * self.parameters.total as f64 } else { 0.0 };
        let gathered_parameters = bytes(held.gathered_parameters + casts);
        let model_states = sum(&[weights, gradients, optimizer_states]);

        let activation_peak = activations.map_or(0, |replay| bytes(replay.peak(micro_batch)));
        let tokens = micro_batch as f64 * self.forward.seq_len as f64;
        let optimizer_step = bytes(held.step);
        let passing = optimizer_step.max(sum(&[buckets, gathered_parameters, activation_peak]));
        let tensors = sum(&[model_states, passing]);
        let reserve = self.reserve.unwrap_or_else(|| bytes(CONTEXT + FRAGMENTATION * tensors as f64));
        Footprint {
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
            reserve,
            peak: sum(&[tensors, reserve]),
            host: bytes(held.host),
        }
    }
}
