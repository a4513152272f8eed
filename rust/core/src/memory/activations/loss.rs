//! The output layer and the loss.

use super::heap::Size;
use super::network::{INDEX_BYTES, Network};
use super::ops::FP32;
use super::tape::Gradient::Fresh;
use super::tape::{Extent, Tensor};

impl Network {
    /// The loss of the last hidden states. `head` is the output layer's weight.
    pub fn head_and_loss(&self, hidden: &Tensor, head: Tensor) -> Tensor {
        let indices = Extent { count: self.per_token(1), width: INDEX_BYTES };
        let logits = self.linear(hidden.clone(), head, self.forward.lora.is_none(), self.shape.vocab);
        let upcast = logits.clone().cast(FP32);
        // The labels are padded by one and shifted, which for one sample is a view.
        let padding = Size::fixed(if self.variant.is_single_sample { 1.0 } else { 0.0 });
        let labels = self.tape.constant(Extent { count: indices.count + padding, ..indices });
        let log_probabilities = upcast.clone().map_saving_output();
        let scalar = upcast.like(Size::fixed(1.0));
        let saved = [&log_probabilities, &labels, &self.tape.constant(scalar)];
        let loss = self.tape.apply(scalar, &[(&log_probabilities, Fresh)], &saved);
        self.casts.take();
        loss
    }
}
