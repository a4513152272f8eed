//! The units that FSDP 1 makes of a model's layers when it wraps modules by their size.
//!
//! Upstream: `size_based_auto_wrap_policy` and `_recursive_wrap` in torch/distributed/fsdp/wrap.py.

use crate::memory::model::Part;

/// Counts of elements in some modules.
#[derive(Clone, Copy, Default)]
pub struct Wrapped {
    pub total: f64,
    /// Those that are left to a module further out.
    pub loose: f64,
    /// The most that are gathered at once, in units that lie inside each other.
    pub nested: f64,
}

impl Wrapped {
    /// What becomes of the layers in a model, if a module is wrapped once it has `least` loose elements.
    pub fn of_layers(part: &Part, least: f64) -> Self {
        match part {
            Part::Layers(_) => Self::of(part, least),
            Part::Module(module) => {
                Self::sum(module.parts.iter().map(|(_, part)| Self::of_layers(part, least)))
            }
            _ => Self::default(),
        }
    }

    fn of(part: &Part, least: f64) -> Self {
        let bare = |count: f64| Self { total: count, loose: count, nested: 0.0 };
        let module = match part {
            Part::Linear(linear) => bare(linear.inputs as f64 * linear.outputs as f64),
            Part::Embedding { rows, size, .. } => bare(*rows as f64 * *size as f64),
            Part::Module(module) => Self::sum(module.parts.iter().map(|(_, part)| Self::of(part, least))),
            // Neither a bare tensor nor a list of modules is ever wrapped.
            Part::Tensor { shape, .. } => return bare(shape.iter().map(|size| *size as f64).product()),
            Part::Layers(layers) => {
                let of =
                    |make: &Option<_>| make.as_deref().map(|make| Self::of(make, least)).unwrap_or_default();
                let makes: Vec<_> = layers.makes.iter().map(of).collect();
                return Self::sum(layers.order.iter().map(|make| makes[*make]));
            }
        };
        if module.loose >= least {
            Self { loose: 0.0, nested: module.nested + module.loose, ..module }
        } else {
            module
        }
    }

    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            total: sum.total + part.total,
            loose: sum.loose + part.loose,
            nested: sum.nested.max(part.nested),
        })
    }
}
