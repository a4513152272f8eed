//! A mixture's experts as Transformers 4 runs them: one after another, each of three linear layers.

use super::array::{Array, Dtype};
use super::heap::Size;
use super::layout::{Count, Layout};
use super::network::Network;
use super::ops::FP32;
use super::tape::Gradient::{Fresh, Shared, Through};
use super::tape::{Extent, Tensor};
use crate::memory::model::{Linear, Part, Role};

impl Network {
    /// Every expert is taken to get an equal share of the tokens. What they save together does not depend on that.
    pub fn experts_apart(&self, module: &Part, hidden: &Array, weights: &Array) -> Option<Array> {
        let (Part::Module(instance), Part::Tensor { shape, .. }) = (module, &**module.named("down_proj")?)
        else {
            return None;
        };
        let (&[experts, size, inner], [gate, up, down]) = (&shape[..], self.shape.expert_names()?) else {
            return None;
        };
        let linear = |name, inputs, outputs| Linear {
            path: format!("{}.*.{name}", instance.path).into(),
            inputs,
            outputs,
        };
        let linears = [linear(gate, size, inner), linear(up, size, inner), linear(down, inner, size)];
        let tokens = weights.layout.count() / Count::of(experts as f64);
        let width = if self.variant.older.sums_experts_in_fp32 { FP32 } else { hidden.tensor.width() };
        let mut total = self.tape.constant(Extent { width, ..hidden.tensor.extent });
        for expert in 0..experts.min(2) {
            let before = self.tape.live();
            total = self.expert(&linears, tokens, hidden, &weights.tensor, &total);
            if expert == 0 && experts > 2 {
                let others = (experts - 2) as f64;
                let gradients =
                    if self.is_trained() { 3.0 * size as f64 * inner as f64 * self.width() } else { 0.0 };
                self.tape.skip((self.tape.live() - before) * others, gradients * others);
            }
        }
        if self.variant.older.weighs_experts_at_once {
            // The product's gradient for each of its factors, over all the results.
            let gradients = Through(weights.tensor.count() * (2.0 * size as f64 * FP32));
            total = self.tape.view(&total, total.count(), gradients);
        }
        Some(hidden.alike(total.cast(hidden.tensor.width())))
    }

    /// Where a loop picks each expert out of one tensor, every turn makes a gradient as large as all of them.
    pub fn as_experts_use(&self, module: &Part, weight: Array) -> Array {
        let Part::Module(module) = module else { return weight };
        if !self.variant.older.picks_experts
            || module.role != Role::Experts
            || weight.layout.axes().len() != 3
        {
            return weight;
        }
        let counts = module.parts.iter().filter_map(|(_, part)| match &**part {
            Part::Tensor { shape, .. } => Some(shape.iter().map(|size| *size as f64).product::<f64>()),
            _ => None,
        });
        // Each projection has a running sum, and the largest also the turn's gradient and the new sum. Two tensors
        // of this one's size are counted anyway.
        let all = counts.clone().sum::<f64>() + 2.0 * counts.fold(0.0, f64::max);
        let sums = Through(Size::fixed((all - 2.0 * weight.layout.count().each) * weight.tensor.width()));
        Array { tensor: self.tape.view(&weight.tensor, weight.tensor.count(), sums), ..weight }
    }

    fn expert(
        &self,
        [gate, up, down]: &[Linear; 3],
        tokens: Count,
        hidden: &Array,
        weights: &Tensor,
        total: &Tensor,
    ) -> Tensor {
        let places = self.empty(Layout::contiguous([tokens, Count::of(2.0)]), Dtype::Int64).tensor;
        let picked =
            |from: &Tensor, count| self.tape.apply(from.like(self.size(count)), &[(from, Fresh)], &[&places]);
        let rows = picked(&hidden.tensor, tokens * Count::of(gate.inputs as f64));
        let inner = self.project(gate, &rows).map_saving_input() * self.project(up, &rows);
        let weighted =
            (self.project(down, &inner) * picked(weights, tokens).cast(total.width())).cast(total.width());
        self.tape.attach(total, &[(total, Shared), (&weighted, Fresh)], &[&weighted, &places])
    }
}
