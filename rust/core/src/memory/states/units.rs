//! The parts of a model, and the units that FSDP makes of them.

use super::inventory::Part;
use crate::memory::model::{Parameters, TensorKind};
use crate::training::{Fsdp, Quantization, Wrapping};

#[derive(Default)]
pub struct Parts {
    pub embedding: Part,
    /// Empty if the output layer shares the embedding's weight.
    pub head: Part,
    pub layers: Part,
    /// One layer of each make, and how many there are.
    pub makes: Vec<(Part, f64)>,
    pub rest: Part,
}

impl Parts {
    pub fn of(parameters: &Parameters, quantization: Option<Quantization>) -> Self {
        let makes = parameters.layers.iter().map(|count| (Part::default(), *count as f64)).collect();
        let mut parts = Self { makes, ..Self::default() };
        for tensors in &parameters.tensors {
            let part = Part::of(tensors, quantization);
            if let Some((one, count)) = tensors.layer.and_then(|make| parts.makes.get_mut(make)) {
                *one = *one + part * count.max(1.0).recip();
            }
            let sum = match (tensors.layer, tensors.kind) {
                (Some(_), _) => &mut parts.layers,
                (None, TensorKind::Embedding) => &mut parts.embedding,
                (None, TensorKind::Head) => &mut parts.head,
                (None, _) => &mut parts.rest,
            };
            *sum = *sum + part;
        }
        parts
    }
}

/// What FSDP gathers together. A part that has no unit of its own is empty here, and lies in `outer`.
#[derive(Default)]
pub struct Units {
    /// It is whole through both passes, and its gradients are reduced last.
    pub outer: Part,
    /// What it holds of the output layer and of the layers, whose gradients wait there meanwhile.
    pub outer_head: Part,
    pub outer_layers: Part,
    pub embedding: Part,
    pub head: Part,
    pub layers: Part,
    /// The unit of each make of layer, and how many there are.
    pub makes: Vec<(Part, f64)>,
}

impl Units {
    pub fn of(parts: Parts, fsdp: &Fsdp, has_adapters: bool) -> Self {
        let Parts { embedding, head, layers, makes, rest } = parts;
        // With adapters the Trainer replaces FSDP 1's policy with PEFT's, which wraps each layer.
        let wraps_layers = fsdp.wrapping != Wrapping::Whole || has_adapters && fsdp.version == 1;
        let is_tied = head.trained + head.frozen == 0.0;
        let mut units = Self { outer: rest, ..Self::default() };
        if wraps_layers {
            (units.layers, units.makes) = (layers, makes);
        } else {
            (units.outer, units.outer_layers) = (units.outer + layers, layers);
        }
        if fsdp.wraps_ends && !is_tied {
            (units.embedding, units.head) = (embedding, head);
        } else {
            (units.outer, units.outer_head) = (units.outer + embedding + head, head);
        }
        units
    }
}
