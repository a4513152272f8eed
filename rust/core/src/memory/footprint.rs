//! Adds up one GPU's memory.

use super::engine::{Engine, FP32};
use super::size::GIB;
use super::workload::Workload;
use super::zero;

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
    /// The whole parameters that ZeRO-3 holds at most, or the casts that autocast keeps.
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
    /// One rank's memory under an engine.
    pub fn footprint(&self, engine: &Engine) -> Footprint {
        // A cast saturates, and so must the sums: no input may make a huge model seem small.
        let bytes = |amount: f64| amount.round() as u64;
        let sum = |parts: &[u64]| parts.iter().fold(0, |total: u64, part| total.saturating_add(*part));

        let held = zero::held(engine, &self.parameters);
        let (weights, gradients) = (bytes(held.weights), bytes(held.gradients));
        let (optimizer_states, buckets) = (bytes(held.optimizer_states), bytes(held.buckets));
        let casts = if engine.autocasts { 2.0 * self.parameters.total as f64 } else { 0.0 };
        let gathered_parameters = bytes(held.gathered_parameters + casts);
        let model_states = sum(&[weights, gradients, optimizer_states]);

        let activations = self.activations(engine.weight, engine.micro_batch);
        let activation_peak = activations.map_or(0, |replay| bytes(replay.peak(engine.micro_batch)));
        let tokens = engine.micro_batch as f64 * self.training.seq_len as f64;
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
            saved_activations: activations.map_or(0, |replay| bytes(replay.saved(engine.micro_batch))),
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
