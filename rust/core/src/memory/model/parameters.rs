//! The parameter tensors of a model and its adapters.

use super::adapters::Lora;
use super::build::Group;
use super::shape::Shape;
use crate::training::Frozen;

/// What a tensor is for, as far as quantizing and sharding tell tensors apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorKind {
    /// The weight of a linear layer other than the output layer.
    Linear,
    /// A table of embeddings, which may be the output layer's weight too.
    Embedding,
    /// The output layer's own weight.
    Head,
    /// One projection of all the experts of a layer.
    Experts,
    Adapter,
    /// A parameter that is never trained, such as a router's correction.
    Fixed,
    /// Norms, biases and the rest.
    Other,
}

/// Parameter tensors of one shape.
#[derive(Clone, Copy, Debug)]
pub struct Tensors {
    pub size: u64,
    /// The first dimension.
    pub rows: u64,
    /// How many the whole model has.
    pub copies: u64,
    pub kind: TensorKind,
    pub is_trained: bool,
    /// The entry of [`Parameters::layers`] whose layers share the copies equally. `None` is outside any layer.
    pub layer: Option<usize>,
}

/// Counts of elements.
#[derive(Clone, Debug)]
pub struct Parameters {
    pub total: u64,
    pub trainable: u64,
    pub largest_trainable: u64,
    /// Empty if only the count is known.
    pub tensors: Vec<Tensors>,
    /// How many layers there are of each make. A layer is what FSDP wraps.
    pub layers: Vec<u64>,
}

impl Parameters {
    pub fn counted(count: u64) -> Self {
        let (tensors, layers) = (Vec::new(), Vec::new());
        Self { total: count, trainable: count, largest_trainable: 0, tensors, layers }
    }

    pub fn of(shape: &Shape, lora: Option<&Lora>, frozen: Frozen) -> Self {
        // The frozen layers of each make become a make of their own, after all the others.
        let makes = shape.layers.len();
        let mut layers = [&shape.layers[..], &vec![0; makes]].concat();
        for make in shape.order.iter().take(frozen.layers as usize) {
            layers[*make] -= 1;
            layers[makes + make] += 1;
        }
        let mut tensors = Vec::new();
        for weight in shape.weights.iter() {
            let is_frozen = match weight.kind {
                TensorKind::Fixed => true,
                _ if weight.group == Group::Tower => frozen.vision,
                TensorKind::Embedding if weight.path == shape.embedding => {
                    frozen.embeddings || frozen.head && shape.tied
                }
                _ => frozen.head && weight.path == shape.family.head,
            };
            let share = |make: usize| weight.copies / shape.layers[make % makes] * layers[make];
            let places = match weight.layer {
                Some(make) => {
                    [(Some(make), share(make), is_frozen), (Some(makes + make), share(makes + make), true)]
                }
                None => [(None, weight.copies, is_frozen), (None, 0, true)],
            };
            for (layer, copies, is_frozen) in places.into_iter().filter(|(_, copies, _)| *copies > 0) {
                let of = |shape: &[u64], kind, is_trained| {
                    let (size, rows) = (shape.iter().product(), shape.first().copied().unwrap_or(1));
                    Tensors { size, rows, copies, kind, is_trained, layer }
                };
                tensors.push(of(&weight.shape, weight.kind, lora.is_none() && !is_frozen));
                let matrices = lora.filter(|_| !is_frozen).and_then(|lora| lora.matrices(weight));
                tensors.extend(matrices.iter().flatten().map(|shape| of(shape, TensorKind::Adapter, true)));
            }
        }
        // A make without layers is dropped.
        let kept: Vec<_> = (0..layers.len()).filter(|make| layers[*make] > 0).collect();
        for each in &mut tensors {
            each.layer = each.layer.and_then(|make| kept.binary_search(&make).ok());
        }
        layers.retain(|count| *count > 0);
        let trained = || tensors.iter().filter(|each| each.is_trained);
        let add = |sum: u64, each: &Tensors| sum.saturating_add(each.size.saturating_mul(each.copies));
        Self {
            total: tensors.iter().fold(0, add),
            trainable: trained().fold(0, add),
            largest_trainable: trained().map(|each| each.size).max().unwrap_or(0),
            layers,
            tensors,
        }
    }
}
