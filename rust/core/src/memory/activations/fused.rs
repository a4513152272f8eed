//! Norms, gated activations, experts and the rotary embedding as fused kernels run them.

use std::sync::Arc;

use super::array::Array;
use super::item::Item;
use super::layout::Count;
use super::network::Network;
use super::ops::FP32;
use super::tape::Extent;
use super::tape::Gradient::{self, Fresh, InSaved, Shared, Through};
use crate::memory::model::program::Program;
use crate::memory::model::{Instance, Part, Role};

/// The kernel that takes a module's place.
#[derive(Clone, Copy, PartialEq)]
pub enum Fused {
    Norm { is_in_place: bool },
    Gated,
    Experts,
}

impl Network {
    pub fn fused(&self, module: &Instance) -> Option<Fused> {
        if self.variant.fused_layers && module.role == Role::RmsNorm {
            return Some(Fused::Norm { is_in_place: true });
        }
        let (liger, patches) = self.variant.liger.zip(self.patches)?;
        let kernels = [
            (liger.norms, &patches.norms, Fused::Norm { is_in_place: true }),
            (liger.norms, &patches.copying_norms, Fused::Norm { is_in_place: false }),
            (liger.gated, &patches.gated, Fused::Gated),
            (liger.gated && self.shape.expert_names().is_none(), &patches.experts, Fused::Experts),
        ];
        let kernel = kernels
            .into_iter()
            .find(|(is_on, paths, _)| *is_on && paths.iter().any(|path| *path == module.path))?
            .2;
        // A mixture may have the path of another layer's feed-forward block.
        let has_linear = |name| matches!(module.named(name).map(|part| &**part), Some(Part::Linear(_)));
        (kernel != Fused::Gated || has_linear("down_proj")).then_some(kernel)
    }

    pub fn run_fused(&self, kernel: Fused, module: &Instance, arguments: &[Item]) -> Option<Item> {
        let input = arguments.first()?;
        match kernel {
            Fused::Norm { is_in_place } => {
                self.norm(input.tensor()?, if is_in_place { Shared } else { Fresh })
            }
            Fused::Gated => self.gated(module, input),
            Fused::Experts => self.experts(module, input.tensor()?, arguments.get(2)?.tensor()?),
        }
    }

    /// It saves its input and a number for each row.
    fn norm(&self, input: &Array, gradient: Gradient) -> Option<Item> {
        let (input, size) = (input.contiguous(), input.last_size()?.each);
        let rows = Extent { count: input.tensor.count().divided_by(size.max(1.0)), width: FP32 };
        let gradients = [(&input.tensor, gradient), (&self.weight(size as u64), Fresh)];
        let output =
            self.tape.apply(input.tensor.extent, &gradients, &[&input.tensor, &self.tape.constant(rows)]);
        Some(input.alike(output).into())
    }

    /// Liger's ops/swiglu.py and ops/geglu.py save both projections, and write their gradients over them.
    fn gated(&self, module: &Instance, input: &Item) -> Option<Item> {
        let run = |part: &Arc<Part>, input: &Item| self.run(part, 0, std::slice::from_ref(input));
        let both = match module.named("gate_up_proj") {
            Some(joined) => {
                let joined = run(joined, input)?;
                let half = joined.tensor()?.last_size()? / Count::of(2.0);
                self.split(joined.tensor()?, &Item::Number(half), -1.0)?
            }
            None => Item::List(
                [run(module.named("gate_proj")?, input)?, run(module.named("up_proj")?, input)?].into(),
            ),
        };
        let [gate, up] = both.items() else { return None };
        let [gate, up] = [gate.tensor()?.contiguous(), up.tensor()?.contiguous()];
        let gradients = [(&gate.tensor, InSaved(0)), (&up.tensor, InSaved(1))];
        let product =
            gate.alike(self.tape.apply(gate.tensor.extent, &gradients, &[&gate.tensor, &up.tensor]));
        run(module.named("down_proj")?, &product.into())
    }

    /// Liger's ops/fused_moe.py copies no tokens, and of what lies between the projections saves only the first's result.
    fn experts(&self, module: &Instance, input: &Array, weights: &Array) -> Option<Item> {
        let [first, second] = ["gate_up_proj", "down_proj"].map(|name| self.weight_of(module.named(name)?));
        let (first, second, x) = (first?, second?, &input.tensor);
        let (size, inner) = (input.last_size()?.each, second.last_size()?.each);
        let for_each_choice = |count: f64| x.like(weights.tensor.count() * count);
        let places = self.tape.constant(Extent { width: 4.0, ..for_each_choice(3.0) });
        let projected = self.tape.constant(for_each_choice(2.0 * inner));
        let _results = self.tape.constant(for_each_choice(inner + size));
        let scratch = Through(for_each_choice(3.0 * inner + size).bytes());
        let mut gradients = [x, &weights.tensor, &first.tensor, &second.tensor].map(|input| (input, Fresh));
        if let Some(last) = gradients.iter_mut().rfind(|(input, _)| input.needs_gradient()) {
            last.1 = scratch;
        }
        let saved = [x, &weights.tensor, &first.tensor, &second.tensor, &projected, &places];
        Some(input.alike(self.tape.apply(x.extent, &gradients, &saved)).into())
    }

    /// A fused kernel turns its inputs in place, and saves the cosines and sines, which follow them.
    pub fn fused_rotation(&self, program: &Program, inputs: &[Item]) -> Option<Item> {
        let name = program.rotary?;
        let patches = self.patches.filter(|_| self.variant.liger.is_some_and(|liger| liger.rotary));
        if !self.variant.fused_layers && !patches?.rotary.iter().any(|patched| patched == name) {
            return None;
        }
        let tensors: Vec<_> = inputs.iter().map_while(Item::tensor).collect();
        let [turned @ .., cosines, sines] = &tensors[..] else { return None };
        let turn = |x: &Array| {
            let tensor =
                self.tape.attach(&x.tensor, &[(&x.tensor, Shared)], &[&cosines.tensor, &sines.tensor]);
            Item::from(Array { tensor, ..x.clone() })
        };
        match turned {
            [one] => Some(turn(one)),
            [query, key] => {
                // It needs each token's heads side by side, and copies what lies otherwise.
                let by_token = |x: &Array| x.transpose(-3.0, -2.0)?.contiguous().transpose(-3.0, -2.0);
                Some(Item::List([turn(&by_token(query)?), turn(&by_token(key)?)].into()))
            }
            _ => None,
        }
    }
}
