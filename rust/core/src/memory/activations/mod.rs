//! Activations: what one micro batch holds in the forward and backward passes.
//!
//! The peak can lie in the loss, in a layer's recomputation, in a norm's backward pass or in a tied
//! embedding's gradient, so no one formula gives it. Instead the pass is replayed on sizes alone.

mod arithmetic;
mod array;
mod attention;
mod experts;
mod fused;
mod heap;
mod item;
mod layers;
mod layout;
mod loss;
mod network;
mod older;
mod ops;
mod projection;
mod repeats;
mod steps;
mod tape;
mod tower;

use self::heap::Size;
use self::network::Network;
pub(super) use self::older::Older;
pub(super) use self::tape::Place;
use self::tape::Stretch;
use super::model::Shape;
use super::options::Attention;
use super::workload::Forward;
use crate::error::{Error, Result};
use crate::training::{Liger, Loss, Quantization};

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
    /// Whether autocast is on, whatever the weights' dtype.
    pub autocasts: bool,
    /// Whether Accelerate raises the model's output to fp32, as it does under mixed precision.
    pub returns_fp32: bool,
    /// The bytes of an adapter's weight, and of a quantized one while it is unpacked.
    pub adapters: f64,
    pub unpacked: f64,
    pub quantization: Option<Quantization>,
    pub loss: Loss,
    pub fused_layers: bool,
    pub liger: Option<Liger>,
    pub older: Older,
    pub checkpointing: bool,
    /// With one sample, some reshapes are views that are otherwise copies.
    pub is_single_sample: bool,
}

/// The result of one replay. It holds for one sample, or for every larger micro batch.
#[derive(Clone, Debug)]
pub(super) struct Activations {
    saved: Size,
    checkpointed: Size,
    stretches: Vec<Stretch>,
}

/// The bytes of activations and their gradients in one part of the passes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Phase {
    pub place: Place,
    pub peak: f64,
    /// The same if the parameters' gradients that this part makes all stay.
    pub peak_with_gradients: f64,
    /// What is alive at its end.
    pub left: f64,
}

impl Activations {
    pub fn replay(shape: &Shape, forward: &Forward, variant: Variant) -> Result<Self> {
        let refusal =
            |key, what| Err(Error::config(key, format!("Transformers has no {what} for this type of model")));
        if forward.attention == Attention::Flash && shape.lacks("flash_attention") {
            return refusal("attention", "flash attention");
        }
        if variant.checkpointing && shape.lacks("checkpointing") {
            return refusal("checkpointing", "checkpointing");
        }
        if forward.image_patches > 0 {
            shape.ensure_takes_images()?;
        }
        let network = Network::new(shape, forward, variant);
        let Some((loss, _batch)) = network.loss() else {
            network.tape.abandon();
            return Err(Error::config(
                "model",
                "its sizes do not go together, so its forward pass would fail",
            ));
        };
        let saved = network.tape.saved();
        Ok(Self {
            saved,
            stretches: network.tape.backward(&loss),
            checkpointed: network.tape.checkpointed.get(),
        })
    }

    /// The bytes that the forward pass saves for the backward pass.
    pub fn saved(&self, micro_batch: u64) -> f64 {
        self.saved.at(micro_batch as f64)
    }

    /// The bytes of one checkpointed layer's input.
    pub fn checkpointed(&self, micro_batch: u64) -> f64 {
        self.checkpointed.at(micro_batch as f64)
    }

    pub fn phases(&self, micro_batch: u64) -> Vec<Phase> {
        let samples = micro_batch as f64;
        let phase = |Stretch { place, peak, left }: &Stretch| Phase {
            place: *place,
            peak: peak.accumulating.at(samples),
            peak_with_gradients: peak.keeping.at(samples),
            left: left.at(samples),
        };
        self.stretches.iter().map(phase).collect()
    }
}
