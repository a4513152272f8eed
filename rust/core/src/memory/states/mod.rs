//! What a run holds beside its activations, by how it shards the model.

mod by_size;
mod dtypes;
mod fsdp;
mod inventory;
mod moments;
mod torch;
mod units;
mod zero;

pub(super) use dtypes::Dtypes;

use super::activations::{Phase, Place};
use super::model::{Parameters, Shape};
use crate::error::Result;
use crate::training::{Dtype, Sharding, Training};

pub(super) const FP32: f64 = 4.0;
pub(super) const HALF: f64 = 2.0;

/// Bytes. All but `host` are on the GPU.
#[derive(Default)]
pub(super) struct Held {
    pub weights: f64,
    pub gradients: f64,
    pub optimizer_states: f64,
    /// What making and reducing the gradients adds to the activations' peak.
    pub buckets: f64,
    pub gathered_parameters: f64,
    /// What the optimizer step takes on top of the model states.
    pub step: f64,
    pub host: f64,
}

/// One run of one model.
pub(super) struct Run<'a> {
    pub training: &'a Training,
    pub dtypes: Dtypes,
    pub parameters: &'a Parameters,
    /// This and the phases are empty if only a parameter count is known.
    pub shape: Option<&'a Shape>,
    pub phases: &'a [Phase],
    /// The bytes of a layer's input, if the model checkpoints its layers from outside and reentrantly.
    pub outer_checkpoint: f64,
}

/// The bytes that are alive at one moment of the passes, beside the model states.
#[derive(Clone, Copy, Default)]
struct Moment {
    gathered: f64,
    /// Activations, and gradients of any kind.
    rest: f64,
}

impl Run<'_> {
    pub fn held(&self) -> Result<Held> {
        Ok(match &self.training.sharding {
            Sharding::OneProcess => torch::held(self, false),
            Sharding::Replicas => torch::held(self, true),
            Sharding::Zero(zero) => zero::held(self, zero)?,
            Sharding::Fsdp(fsdp) => fsdp::held(self, fsdp)?,
        })
    }

    pub fn activation_peak(&self) -> f64 {
        self.phases.iter().map(|phase| phase.peak).fold(0.0, f64::max)
    }

    fn processes(&self) -> f64 {
        self.training.batch.most_processes().unwrap_or(i64::MAX) as f64
    }

    fn accumulates(&self) -> bool {
        self.training.batch.accumulation.is_some_and(|passes| passes > 1)
    }

    fn layers(&self) -> u64 {
        let passed =
            |phase: &Phase| if let Place::Layer { passed } = phase.place { Some(passed) } else { None };
        self.phases.iter().rev().find_map(passed).map_or(0, |passed| passed + 1)
    }

    /// The share of the layers' gradients that exists once the backward pass has gone through so many.
    fn progress(&self, passed: u64) -> f64 {
        let trained = self.layers().saturating_sub(self.training.frozen.layers).max(1);
        (passed as f64 / trained as f64).min(1.0)
    }

    /// What the fullest moment adds to the activations' peak, which may lie elsewhere: whole parameters, and the rest.
    fn surplus(&self, moments: impl IntoIterator<Item = Moment>) -> (f64, f64) {
        let total = |moment: &Moment| moment.gathered + moment.rest;
        let fullest = moments.into_iter().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default();
        let surplus = (total(&fullest) - self.activation_peak()).max(0.0);
        (fullest.gathered.min(surplus), (surplus - fullest.gathered).max(0.0))
    }
}

fn width(dtype: Dtype) -> f64 {
    if dtype == Dtype::Fp32 { FP32 } else { HALF }
}

/// What a page-locked tensor takes of the host's memory: torch rounds each up to a power of two.
///
/// Upstream: `CachingHostAllocatorImpl::allocate` in ATen/core/CachingHostAllocator.h.
fn pinned(bytes: f64) -> f64 {
    if bytes < 1.0 { 0.0 } else { bytes.log2().ceil().exp2() }
}
