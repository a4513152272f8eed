//! Activations: what one micro batch holds in the forward and backward passes.
//!
//! The peak can lie in the loss, in a layer's recomputation, in a norm's backward pass or in a tied
//! embedding's gradient, so no one formula gives it. Instead the pass is replayed on sizes alone.

mod attention;
mod heap;
mod loss;
mod network;
mod norm;
mod ops;
mod plain;
mod projection;
mod tape;

use std::rc::Rc;

use self::heap::{Peak, Size};
use self::network::Network;
use super::model::Shape;
use super::workload::Forward;

/// The bytes of the weights and of what is computed from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Widths {
    Half,
    Full,
    /// fp32 weights, and matrix products in 16 bits.
    Autocast,
}

/// What a run's settings change in the passes. Each variant needs a replay of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Variant {
    pub widths: Widths,
    pub checkpointing: bool,
    /// With one sample, some reshapes are views that are otherwise copies.
    pub is_single_sample: bool,
}

/// The result of one replay. It holds for one sample, or for every larger micro batch.
#[derive(Clone, Debug)]
pub(super) struct Activations {
    saved: Size,
    peak: Peak,
    last_layer: Peak,
}

impl Activations {
    pub fn replay(shape: &Shape, forward: &Forward, variant: Variant) -> Self {
        let (shape, forward) = (shape.clone(), forward.clone());
        let network =
            Rc::new(Network { shape, forward, variant, casts: Default::default(), tape: Rc::default() });
        let (loss, _ids) = network.loss();
        let saved = network.tape.saved();
        let (peak, last_layer) = network.tape.backward(&loss);
        Self { saved, peak, last_layer }
    }

    /// The most bytes alive once the backward pass is in its last layer, when nearly every gradient exists.
    pub fn late_peak(&self, micro_batch: u64) -> f64 {
        self.last_layer.at(micro_batch as f64)
    }

    /// The bytes that the forward pass saves for the backward pass.
    pub fn saved(&self, micro_batch: u64) -> f64 {
        self.saved.at(micro_batch as f64)
    }

    /// The most bytes alive at once, the saved ones included.
    pub fn peak(&self, micro_batch: u64) -> f64 {
        self.peak.at(micro_batch as f64)
    }
}
