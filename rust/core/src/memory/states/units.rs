//! The parts of a model, and the units that FSDP makes of them.

use super::Run;
use super::by_size::Wrapped;
use super::inventory::Part;
use crate::error::{Error, Result};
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
    pub fn of(run: &Run, fsdp: &Fsdp) -> Result<Self> {
        let Parts { embedding, head, layers, makes, rest } =
            Parts::of(run.parameters, run.training.quantization);
        let elements = |part: Part| part.trained + part.frozen;
        let mut units = Self::default();
        let mut wraps_ends = fsdp.wraps_ends;
        match (fsdp.wrapping, run.shape) {
            // With adapters the Trainer replaces FSDP 1's policy with PEFT's, which wraps each layer.
            _ if fsdp.version == 1 && run.training.adapters.is_some() => {
                (units.layers, units.makes) = (layers, makes)
            }
            (Wrapping::Layers, _) => (units.layers, units.makes) = (layers, makes),
            (Wrapping::Size(least), Some(shape)) if fsdp.version == 1 => {
                let Wrapped { total, loose, nested } = Wrapped::of_layers(&shape.model, least as f64);
                let share = |count: f64| layers * (count / total.max(1.0));
                (units.layers, units.outer_layers) = (share(total - loose), share(loose));
                units.makes = vec![(share(nested), (total - loose) / nested.max(1.0))];
                wraps_ends = elements(head) >= least as f64;
            }
            (Wrapping::Size(least), _) if elements(layers) + layers.packed > least as f64 => {
                let cause =
                    "under FSDP 2, Accelerate also wraps the list of layers by its size, which torch refuses";
                return Err(Error::config("fsdp_auto_wrap_policy", cause));
            }
            _ => units.outer_layers = layers,
        }
        units.outer = rest + units.outer_layers;
        if wraps_ends && elements(head) > 0.0 {
            (units.embedding, units.head) = (embedding, head);
        } else {
            (units.outer, units.outer_head) = (units.outer + embedding + head, head);
        }
        Ok(units)
    }
}
