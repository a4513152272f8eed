//! Norms and the rotary embedding: the steps of a layer that fused kernels replace.

use super::network::Network;
use super::ops::FP32;
use super::tape::Gradient::{Fresh, Shared};
use super::tape::{Extent, Tensor};
use crate::memory::model::{Norm, NormKind};

impl Network {
    pub fn norm(&self, norm: &Norm, input: &Tensor) -> Tensor {
        match norm.kind {
            // On a GPU, autocast runs torch's own norm in fp32.
            NormKind::Layer if self.variant.autocasts => self.plain_norm(norm, &input.clone().cast(FP32)),
            NormKind::Rms | NormKind::RmsPlusOne if self.variant.fused_layers => self.fused_norm(norm, input),
            _ => self.plain_norm(norm, input),
        }
    }

    /// One kernel that saves its input and a number for each row, and writes its gradient over the one that it gets.
    fn fused_norm(&self, norm: &Norm, input: &Tensor) -> Tensor {
        let rows = Extent { count: input.count().divided_by(norm.size as f64), width: FP32 };
        let gradients = [(input, Shared), (&self.weight(norm.size), Fresh)];
        self.tape.apply(input.extent, &gradients, &[input, &self.tape.constant(rows)])
    }

    /// Turns queries and keys, or the part of each head that is turned. A fused kernel does so in place.
    pub fn rotate(&self, tensors: [&Tensor; 2], tables: &[Tensor; 2]) -> [Tensor; 2] {
        if self.variant.fused_layers {
            tensors.map(Tensor::clone)
        } else {
            self.plain_rotation(tensors, tables)
        }
    }
}
