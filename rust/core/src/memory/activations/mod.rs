//! Activations: what one micro batch holds in the forward and backward passes.
//!
//! The peak can lie in the loss, in a layer's recomputation, in a norm's backward pass or in a tied
//! embedding's gradient, so no one formula gives it. Instead the pass is replayed on sizes alone.

mod attention;
mod heap;
mod network;
mod ops;
mod tape;

use std::rc::Rc;

use self::heap::{Peak, Size};
use self::network::Network;
use super::model::Shape;
use super::workload::Training;

/// The result of one replay. It holds for one sample, or for every larger micro batch.
#[derive(Clone, Debug)]
pub(super) struct Activations {
    saved: Size,
    peak: Peak,
}

impl Activations {
    pub fn replay(shape: &Shape, training: &Training, width: f64, is_single_sample: bool) -> Self {
        let (shape, training) = (shape.clone(), training.clone());
        let network = Rc::new(Network { shape, training, width, is_single_sample, tape: Rc::default() });
        let (loss, _ids) = network.loss();
        Self { saved: network.tape.saved(), peak: network.tape.backward(&loss) }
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
