//! Adds up one GPU's memory.

use super::activations::{Older, Variant, Widths};
use super::refusals::refuse_impossible;
use super::states::{Dtypes, FP32, HALF, Run};
use super::verdict::{Totals, Verdict};
use super::workload::Workload;
use crate::error::Result;
use crate::training::{Loss, Sharding, Training};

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
    /// Whether the model has a vision tower, and nobody has said what it gets.
    pub images_left_out: bool,
    /// The weights that the model computes with.
    pub weights: u64,
    /// The gradients that last from one micro batch to the next.
    pub gradients: u64,
    /// The master weights and the optimizer's moments.
    pub optimizer_states: u64,
    /// The three above.
    pub model_states: u64,
    /// What making and reducing the gradients adds to the activations' peak.
    pub buckets: u64,
    /// The whole parameters that ZeRO-3 or FSDP add to it, or the casts that DeepSpeed's autocast keeps.
    pub gathered_parameters: u64,
    /// What the forward pass saves for the backward pass.
    pub saved_activations: u64,
    /// The fp32 tensors of the logits' size that the loss holds at once: three, unless it is fused.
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
        self.totals.verdict(gpu_memory, self.states_only || self.images_left_out)
    }

    /// The same, if what is left out of images is nothing.
    pub fn verdict_on_text(&self, gpu_memory: u64) -> Verdict {
        self.totals.verdict(gpu_memory, self.states_only)
    }
}

impl Workload {
    /// One rank's memory in a run. What the run leaves open is taken at its cheapest.
    pub fn footprint(&self, training: &Training) -> Result<Footprint> {
        let training = &self.completed(training)?;
        refuse_impossible(training, self.is_states_only())?;
        // A cast saturates, and so must the sums: no input may make a huge model seem small.
        let bytes = |amount: f64| amount.round() as u64;
        let sum = |parts: &[u64]| parts.iter().fold(0, |total: u64, part| total.saturating_add(*part));

        let micro_batch = training.batch.micro_batch.unwrap_or(1) as u64;
        let dtypes = Dtypes::of(training);
        let variant = self.variant(training, &dtypes);
        let replay = self.replay(training, variant)?;
        let (parameters, activations) = (&replay.parameters, replay.activations.as_ref());
        let phases = activations.map(|replay| replay.phases(micro_batch)).unwrap_or_default();
        let is_outer = variant.older.checkpoints_from_outside && variant.older.is_reentrant;
        let outer_checkpoint =
            activations.filter(|_| is_outer).map_or(0.0, |replay| replay.checkpointed(micro_batch));
        let run = Run {
            training,
            dtypes,
            parameters,
            shape: self.shape.as_ref(),
            phases: &phases,
            outer_checkpoint,
        };

        let held = run.held()?;
        let (weights, gradients) = (bytes(held.weights), bytes(held.gradients));
        let (optimizer_states, buckets) = (bytes(held.optimizer_states), bytes(held.buckets));
        let gathered_parameters = bytes(held.gathered_parameters);
        let model_states = sum(&[weights, gradients, optimizer_states]);

        let activation_peak = bytes(run.activation_peak());
        let tokens = micro_batch as f64 * self.forward.seq_len as f64;
        let optimizer_step = bytes(held.step);
        let passing = optimizer_step.max(sum(&[buckets, gathered_parameters, activation_peak]));
        let tensors = sum(&[model_states, passing]);
        // DDP's and DeepSpeed's buckets are made once. FSDP makes its own anew for each unit.
        let is_fsdp = matches!(training.sharding, Sharding::Fsdp(_));
        let moving = sum(&[gathered_parameters, activation_peak, if is_fsdp { buckets } else { 0 }]);
        let logits = self.shape.as_ref().map_or(0.0, |shape| tokens * shape.vocab as f64);
        let copies = match training.loss {
            Loss::Standard => 3.0,
            Loss::Fused => 1.0,
            Loss::FusedLinear | Loss::Chunked => 0.0,
        };
        let totals = Totals::of(tensors, moving, training.batch.processes == Some(1), self.reserve);
        Ok(Footprint {
            parameters: parameters.total,
            trainable_parameters: parameters.trainable,
            states_only: self.is_states_only(),
            images_left_out: self.leaves_out_images,
            totals,
            weights,
            gradients,
            optimizer_states,
            model_states,
            buckets,
            gathered_parameters,
            saved_activations: activations.map_or(0, |replay| bytes(replay.saved(micro_batch))),
            logits_peak: bytes(copies * FP32 * logits).min(activation_peak),
            activation_peak,
            optimizer_step,
            reserve: totals.peak - tensors,
            peak: totals.peak,
            host: bytes(held.host),
        })
    }

    fn variant(&self, training: &Training, dtypes: &Dtypes) -> Variant {
        let checkpointing = training.checkpointing == Some(true);
        let model_type = self.model().get("model_type").and_then(|name| name.as_text()).unwrap_or_default();
        let older = Older::of(training.transformers, model_type, checkpointing);
        let is_reentrant = checkpointing && training.is_reentrant.unwrap_or(older.is_reentrant);
        let model = if training.adapters.is_some() { dtypes.frozen_in_use } else { dtypes.trained_in_use };
        Variant {
            widths: match (model == HALF, dtypes.autocasts) {
                (true, _) => Widths::Half,
                (false, true) => Widths::Autocast,
                (false, false) => Widths::Full,
            },
            autocasts: dtypes.autocasts,
            returns_fp32: dtypes.autocasts,
            adapters: dtypes.trained_in_use,
            unpacked: dtypes.unpacked,
            quantization: training.quantization,
            loss: training.loss,
            fused_layers: training.fused_layers,
            liger: training.liger,
            older: Older { is_reentrant, ..older },
            checkpointing,
            is_single_sample: training.batch.micro_batch.unwrap_or(1) == 1,
        }
    }
}
