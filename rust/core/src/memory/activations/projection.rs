//! A linear layer: plain or quantized by bitsandbytes, with its adapter if it has one.

use super::heap::Size;
use super::network::{HALF, Network};
use super::ops::FP32;
use super::tape::Gradient::{Fresh, Through};
use super::tape::{Extent, Tensor};
use crate::memory::model::{Linear, Lora};
use crate::training::Quantization;

impl Network {
    /// One of a layer's projections, with its adapter if it has one.
    pub fn project(&self, linear: &Linear, input: &Tensor) -> Tensor {
        let Linear { inputs, outputs, .. } = *linear;
        let result = match self.variant.quantization {
            None => self.linear(input.clone(), self.weight(inputs * outputs), self.is_trained(), outputs),
            Some(Quantization::Int8) => self.in_8_bits(linear, input),
            Some(_) => self.in_4_bits(linear, input),
        };
        let result = match self.lora(linear) {
            Some(lora) => self.adapted(result, lora, linear, input),
            None => result,
        };
        // The cached keys and values are a view of the one projection that also gives the queries.
        if self.variant.older.keeps_cache && linear.inputs < outputs && outputs < 2 * inputs {
            self.until_forward_ends(&result);
        }
        result
    }

    /// PEFT's `forward` in tuners/lora/layer.py, and in bnb.py for a quantized layer.
    fn adapted(&self, result: Tensor, lora: &Lora, linear: &Linear, input: &Tensor) -> Tensor {
        let (variant, width) = (self.variant, result.width());
        let is_quantized = variant.quantization.is_some();
        let result = result.copy_if(is_quantized && variant.quantization != Some(Quantization::Int8));
        let is_left_to_autocast = is_quantized && variant.autocasts;
        let cast = if is_left_to_autocast { input.clone() } else { input.clone().cast(variant.adapters) };
        let dropped = if lora.has_dropout { self.dropout_on_gpu(&cast) } else { cast.clone() };
        let matrix = |count: u64| self.tape.parameter(count as f64, variant.adapters, true);
        let narrow = self.linear(dropped, matrix(linear.inputs * lora.rank), true, lora.rank);
        let update = self.linear(narrow, matrix(lora.rank * linear.outputs), true, linear.outputs).scale();
        if !is_quantized {
            return (result + update).cast(width);
        }
        let update = if is_left_to_autocast { update } else { update.cast(width) };
        result + update.clone()
    }

    /// CUDA's dropout keeps a mask of one byte for each element.
    fn dropout_on_gpu(&self, input: &Tensor) -> Tensor {
        let mask = self.tape.constant(Extent { width: 1.0, ..input.extent });
        self.tape.apply(input.extent, &[(input, Fresh)], &[&mask])
    }

    /// `Linear4bit` unpacks its weight for each product, in both passes, and saves nothing.
    fn in_4_bits(&self, linear: &Linear, input: &Tensor) -> Tensor {
        let width = self.variant.unpacked;
        let weight = Extent { count: Size::fixed((linear.inputs * linear.outputs) as f64), width };
        let cast = input.clone().cast(width);
        let unpacked = self.tape.constant(weight);
        let output = cast.like(outputs_for(input, linear));
        let product = self.tape.apply(output, &[(&cast, Through(weight.bytes()))], &[]);
        drop(unpacked);
        product.cast(input.width())
    }

    /// `Linear8bitLt` multiplies bytes into 32-bit sums, and unpacks its weight in the backward pass.
    fn in_8_bits(&self, linear: &Linear, input: &Tensor) -> Tensor {
        let count = outputs_for(input, linear);
        let _bytes = self.tape.constant(Extent { width: 1.0, ..input.extent });
        let _sums = self.tape.constant(Extent { count, width: FP32 });
        let unpacked = Size::fixed((linear.inputs * linear.outputs) as f64 * input.width());
        let product = self.tape.apply(input.like(count), &[(input, Through(unpacked))], &[]);
        self.tape.keep_beside(&product, input);
        product
    }

    pub fn linear(&self, input: Tensor, weight: Tensor, is_trained: bool, outputs: u64) -> Tensor {
        let is_cached = self.autocasts() && is_trained && weight.width() != HALF;
        let weight = self.autocast(weight);
        if is_cached {
            self.until_forward_ends(&weight);
        }
        let count = input.count().divided_by(weight.count().at(1.0) / outputs as f64) * outputs as f64;
        self.autocast(input.clone()).matmul(weight, count)
    }

    fn until_forward_ends(&self, tensor: &Tensor) {
        if !self.tape.is_recomputing() {
            self.casts.borrow_mut().push(tensor.clone());
        }
    }

    /// An operand of a matrix product, as autocast passes it on.
    pub fn autocast(&self, tensor: Tensor) -> Tensor {
        if self.autocasts() { tensor.cast(HALF) } else { tensor }
    }

    /// The adapters' settings, if this layer has one.
    pub fn lora(&self, linear: &Linear) -> Option<&Lora> {
        self.forward.lora.as_ref().filter(|lora| !self.is_frozen.get() && lora.adapts(&linear.path))
    }

    /// Whether the model's own parameters are trained.
    pub fn is_trained(&self) -> bool {
        self.forward.lora.is_none() && !self.is_frozen.get()
    }
}

fn outputs_for(input: &Tensor, linear: &Linear) -> Size {
    input.count().divided_by(linear.inputs as f64) * linear.outputs as f64
}
