//! What a run holds beside its activations, by how it shards the model.

mod torch;
mod zero;

use super::model::Parameters;
use crate::training::{Dtype, Sharding, Training};

pub(super) const FP32: f64 = 4.0;
const HALF: f64 = 2.0;

/// Bytes. All but `host` are on the GPU.
#[derive(Default)]
pub(super) struct Held {
    pub weights: f64,
    pub gradients: f64,
    pub optimizer_states: f64,
    /// What reducing the gradients takes during the backward pass.
    pub buckets: f64,
    pub gathered_parameters: f64,
    /// What the optimizer step takes on top of the model states.
    pub step: f64,
    pub host: f64,
}

/// Parameter counts, in elements.
struct Counts {
    total: f64,
    trained: f64,
    /// One rank's share of the trained parameters.
    share: f64,
    largest_trained: f64,
}

/// A [`Training`] as factors. The first five are bytes for each element.
struct Costs {
    weight: f64,
    accumulator: f64,
    communication: f64,
    master: f64,
    moment: f64,
    moments: f64,
    temporaries: f64,
    flattens_gradients: bool,
    shards: f64,
    accumulates: bool,
}

/// `late_activations` gives the bytes of activations at the end of the backward pass.
pub(super) fn held(training: &Training, parameters: &Parameters, late_activations: impl Fn() -> f64) -> Held {
    let costs = Costs::of(training);
    let trained = parameters.trainable as f64;
    let counts = Counts {
        total: parameters.total as f64,
        trained,
        share: (trained / costs.shards).ceil(),
        largest_trained: parameters.largest_trainable as f64,
    };
    match &training.sharding {
        Sharding::OneProcess => torch::whole(&costs, &counts, false, late_activations()),
        Sharding::Replicas => torch::whole(&costs, &counts, true, late_activations()),
        Sharding::Zero(zero) => zero::held(zero, &training.offload, &costs, &counts, parameters),
        Sharding::Fsdp(_) => torch::least_under_fsdp(&training.offload, &costs, &counts),
    }
}

impl Costs {
    fn of(training: &Training) -> Self {
        let Training { batch, precision, optimizer, .. } = training;
        let width = |dtype| if dtype == Dtype::Fp32 { FP32 } else { HALF };
        let processes = batch.most_processes().unwrap_or(i64::MAX) as f64;
        Self {
            weight: width(precision.weights),
            accumulator: width(precision.accumulation),
            communication: width(precision.communication),
            master: width(precision.master_weights),
            moment: width(precision.moments),
            moments: optimizer.moments.into(),
            temporaries: optimizer.temporaries.into(),
            flattens_gradients: optimizer.flattens_gradients,
            shards: match training.sharding {
                Sharding::Zero(zero) if zero.shard_group >= 1.0 => zero.shard_group.min(processes),
                _ => processes,
            },
            accumulates: batch.accumulation.is_some_and(|steps| steps > 1),
        }
    }

    /// The bytes of the master weight and the moments of one parameter.
    fn states(&self) -> f64 {
        self.master + self.moments * self.moment
    }

    /// The bytes for each gradient in flight: a flat copy, and a cast of it if the types differ.
    fn sent(&self, width: f64) -> f64 {
        if width == self.communication { width } else { width + self.communication }
    }

    /// The bytes that casting a gradient to the master weights' type takes.
    fn upcast(&self, width: f64) -> f64 {
        if width == self.master { 0.0 } else { self.master }
    }
}
