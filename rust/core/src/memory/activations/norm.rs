//! Norms and the rotary embedding: the steps of a layer that fused kernels replace.

use super::network::Network;
use super::tape::Tensor;
use crate::memory::model::Norm;

impl Network {
    pub fn norm(&self, norm: &Norm, input: &Tensor) -> Tensor {
        self.plain_norm(norm, input)
    }

    /// Turns queries and keys, or the part of each head that is turned.
    pub fn rotate(&self, tensors: [&Tensor; 2], tables: &[Tensor; 2]) -> [Tensor; 2] {
        self.plain_rotation(tensors, tables)
    }
}
