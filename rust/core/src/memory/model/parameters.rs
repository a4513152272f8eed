//! The parameter tensors of a model and its adapters.

use super::adapters::Lora;
use super::family::Norm;
use super::shape::Shape;

/// Parameter tensors of one size.
#[derive(Clone, Copy, Debug)]
pub struct Tensors {
    pub size: u64,
    pub copies: u64,
}

/// Counts of elements.
#[derive(Clone, Debug)]
pub struct Parameters {
    pub total: u64,
    pub trainable: u64,
    pub largest: u64,
    pub largest_trainable: u64,
    /// Empty if only the count is known.
    pub tensors: Vec<Tensors>,
}

impl Parameters {
    pub fn counted(count: u64) -> Self {
        Self { total: count, trainable: count, largest: 0, largest_trainable: 0, tensors: Vec::new() }
    }

    pub fn of(shape: &Shape, lora: Option<&Lora>) -> Self {
        let sum = |tensors: &[Tensors]| tensors.iter().map(|each| each.size * each.copies).sum();
        let largest = |tensors: &[Tensors]| tensors.iter().map(|each| each.size).max().unwrap_or(0);
        let mut tensors = of_model(shape);
        let frozen = if lora.is_some() { tensors.len() } else { 0 };
        tensors.extend(lora.iter().flat_map(|lora| of_adapters(shape, lora)));
        Self {
            total: sum(&tensors),
            trainable: sum(&tensors[frozen..]),
            largest: largest(&tensors),
            largest_trainable: largest(&tensors[frozen..]),
            tensors,
        }
    }
}

fn of_model(shape: &Shape) -> Vec<Tensors> {
    let layers = shape.layers();
    let tensors_per_norm = if shape.family.norm == Norm::Layer { 2 } else { 1 };
    let mut all = vec![
        Tensors { size: shape.vocab * shape.hidden, copies: if shape.tied { 1 } else { 2 } },
        Tensors { size: shape.hidden, copies: tensors_per_norm * (2 * layers + 1) },
    ];
    all.extend(shape.positions.map(|positions| Tensors { size: positions * shape.hidden, copies: 1 }));
    if shape.family.normalises_heads {
        all.push(Tensors { size: shape.head_dim, copies: tensors_per_norm * 2 * layers });
    }
    for (role, _) in &shape.family.projections {
        let linear = shape.linear(*role);
        all.push(Tensors { size: linear.inputs * linear.outputs, copies: layers });
        all.extend(linear.has_bias.then_some(Tensors { size: linear.outputs, copies: layers }));
    }
    all
}

/// The two matrices that LoRA adds to each of its targets.
fn of_adapters(shape: &Shape, lora: &Lora) -> Vec<Tensors> {
    let sides = lora.targets.iter().map(|&role| shape.linear(role)).flat_map(|of| [of.inputs, of.outputs]);
    sides.map(|side| Tensors { size: side * lora.rank, copies: shape.layers() }).collect()
}
