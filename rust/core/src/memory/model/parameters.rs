//! The parameter tensors of a model and its adapters.

use super::adapters::Lora;
use super::family::NormKind;
use super::shape::Shape;

/// What a tensor is for, as far as quantizing and sharding tell tensors apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorKind {
    /// The weight of a linear layer other than the output layer.
    Linear,
    /// A table of embeddings, which may be the output layer's weight too.
    Embedding,
    /// The output layer's own weight.
    Head,
    Adapter,
    /// Norms, biases and the rest.
    Other,
}

/// Parameter tensors of one shape.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code)]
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
#[allow(dead_code)]
pub struct Parameters {
    pub total: u64,
    pub trainable: u64,
    pub largest: u64,
    pub largest_trainable: u64,
    /// Empty if only the count is known.
    pub tensors: Vec<Tensors>,
    /// How many layers there are of each make. A layer is what FSDP wraps.
    pub layers: Vec<u64>,
}

impl Parameters {
    pub fn counted(count: u64) -> Self {
        let (tensors, layers) = (Vec::new(), Vec::new());
        Self { total: count, trainable: count, largest: 0, largest_trainable: 0, tensors, layers }
    }

    pub fn of(shape: &Shape, lora: Option<&Lora>) -> Self {
        let mut tensors = of_model(shape, lora.is_none());
        tensors.extend(lora.iter().flat_map(|lora| of_adapters(shape, lora)));
        let trained = || tensors.iter().filter(|each| each.is_trained);
        Self {
            total: tensors.iter().map(|each| each.size * each.copies).sum(),
            trainable: trained().map(|each| each.size * each.copies).sum(),
            largest: tensors.iter().map(|each| each.size).max().unwrap_or(0),
            largest_trainable: trained().map(|each| each.size).max().unwrap_or(0),
            layers: vec![shape.layers()],
            tensors,
        }
    }
}

fn of_model(shape: &Shape, is_trained: bool) -> Vec<Tensors> {
    use TensorKind::{Embedding, Head, Linear, Other};
    let outside = |kind, rows: u64, columns: u64, copies| Tensors {
        size: rows * columns,
        rows,
        copies,
        kind,
        is_trained,
        layer: None,
    };
    let inside = |kind, rows, columns, each: u64| Tensors {
        layer: Some(0),
        ..outside(kind, rows, columns, each * shape.layers())
    };
    let tensors_per_norm = if shape.family.norm == NormKind::Layer { 2 } else { 1 };
    let mut all = vec![
        outside(Embedding, shape.vocab, shape.hidden, 1),
        outside(Other, shape.hidden, 1, tensors_per_norm),
        inside(Other, shape.hidden, 1, 2 * tensors_per_norm),
    ];
    all.extend((!shape.tied).then(|| outside(Head, shape.vocab, shape.hidden, 1)));
    all.extend(shape.positions.map(|positions| outside(Embedding, positions, shape.hidden, 1)));
    if shape.family.normalises_heads {
        all.push(inside(Other, shape.head_dim, 1, 2 * tensors_per_norm));
    }
    for (role, _) in &shape.family.projections {
        let linear = shape.linear(*role);
        all.push(inside(Linear, linear.outputs, linear.inputs, 1));
        all.extend(linear.has_bias.then(|| inside(Other, linear.outputs, 1, 1)));
    }
    all
}

/// The two matrices that LoRA adds to each of its targets.
fn of_adapters(shape: &Shape, lora: &Lora) -> Vec<Tensors> {
    let linears = lora.targets.iter().map(|&role| shape.linear(role));
    let (kind, copies) = (TensorKind::Adapter, shape.layers());
    (linears.flat_map(|of| [(lora.rank, of.inputs), (of.outputs, lora.rank)]))
        .map(|(rows, columns)| Tensors {
            size: rows * columns,
            rows,
            copies,
            kind,
            is_trained: true,
            layer: Some(0),
        })
        .collect()
}
