//! A linear layer, with its adapter if it has one.

use super::Widths;
use super::network::{HALF, Network};
use super::tape::Tensor;
use crate::memory::model::{Linear, Lora};

impl Network {
    /// One of a layer's projections, with its adapter if it has one.
    pub fn project(&self, linear: &Linear, input: &Tensor) -> Tensor {
        let Linear { inputs, outputs, .. } = *linear;
        let result =
            self.linear(input.clone(), self.weight(inputs * outputs), self.forward.lora.is_none(), outputs);
        let Some(lora) = self.lora(linear) else { return result };
        let adapter = |count: u64| self.tape.parameter(count as f64, self.width(), true);
        let widened = input.clone().cast(self.width());
        let dropped = widened.clone().dropout(lora.has_dropout);
        let narrow = self.linear(dropped, adapter(inputs * lora.rank), true, lora.rank);
        result + self.linear(narrow, adapter(lora.rank * outputs), true, outputs).scale()
    }

    pub fn linear(&self, input: Tensor, weight: Tensor, is_trained: bool, outputs: u64) -> Tensor {
        let weight = self.autocast(weight);
        if self.variant.widths == Widths::Autocast && is_trained && !self.tape.is_recomputing() {
            self.casts.borrow_mut().push(weight.clone());
        }
        let count = input.count().divided_by(weight.count().at(1.0) / outputs as f64) * outputs as f64;
        self.autocast(input.clone()).matmul(weight, count)
    }

    /// An operand of a matrix product, as autocast passes it on.
    pub fn autocast(&self, tensor: Tensor) -> Tensor {
        if self.variant.widths == Widths::Autocast { tensor.cast(HALF) } else { tensor }
    }

    /// The adapters' settings, if this layer has one.
    pub fn lora(&self, linear: &Linear) -> Option<&Lora> {
        self.forward.lora.as_ref().filter(|lora| lora.adapts(linear))
    }
}
