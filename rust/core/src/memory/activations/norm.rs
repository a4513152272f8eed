//! Norms and the rotary embedding as fused kernels run them.

use super::array::Array;
use super::item::Item;
use super::network::Network;
use super::ops::FP32;
use super::tape::Extent;
use super::tape::Gradient::{Fresh, Shared};

impl Network {
    /// One kernel that saves its input and a number for each row, and writes its gradient over the one that it gets.
    pub fn fused_norm(&self, input: &Array) -> Option<Array> {
        let (input, size) = (input.contiguous(), input.last_size()?.each);
        let rows = Extent { count: input.tensor.count().divided_by(size.max(1.0)), width: FP32 };
        let gradients = [(&input.tensor, Shared), (&self.weight(size as u64), Fresh)];
        Some(input.alike(self.tape.apply(
            input.tensor.extent,
            &gradients,
            &[&input.tensor, &self.tape.constant(rows)],
        )))
    }
}

/// A fused kernel turns its inputs in place. They come before the cosines and sines.
pub fn fused_rotation(inputs: &[Item]) -> Option<Item> {
    match inputs.iter().take_while(|input| input.tensor().is_some()).count() {
        3 => Some(inputs[0].clone()),
        4 => Some(Item::List(inputs[..2].into())),
        _ => None,
    }
}
