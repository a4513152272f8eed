//! Norms and the rotary embedding as Transformers writes them, one operator at a time.

use super::network::Network;
use super::ops::FP32;
use super::tape::Gradient::Fresh;
use super::tape::Tensor;
use crate::memory::model::{Norm, NormKind};

impl Network {
    pub fn plain_norm(&self, norm: &Norm, input: &Tensor) -> Tensor {
        let rows = input.count().divided_by(norm.size as f64);
        let weight = self.weight(norm.size);
        if norm.kind == NormKind::Layer {
            let statistics = self.tape.constant(input.like(rows * 2.0));
            return self.tape.apply(input.extent, &[(input, Fresh), (&weight, Fresh)], &[input, &statistics]);
        }
        let upcast = input.clone().cast(FP32);
        let variance = upcast.clone().pow().resize(rows);
        let normalised = upcast * variance.clone().copy().map_saving_output();
        if norm.kind == NormKind::RmsPlusOne {
            let scaled = normalised * weight.cast(FP32).copy();
            scaled.cast(input.width())
        } else {
            normalised.clone().cast(input.width()) * weight
        }
    }

    pub fn plain_rotation(&self, tensors: [&Tensor; 2], [cos, sin]: &[Tensor; 2]) -> [Tensor; 2] {
        tensors.map(|x| {
            let straight = x.clone() * cos.clone();
            let [first, second] = [(); 2].map(|()| x.slice(x.count() * 0.5));
            straight + second.scale().concatenate(first) * sin.clone()
        })
    }
}
