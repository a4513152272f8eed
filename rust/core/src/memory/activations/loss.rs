//! The output layer and the loss.

use super::heap::Size;
use super::network::{HALF, INDEX_BYTES, Network};
use super::older::Upcast;
use super::ops::FP32;
use super::tape::Gradient::{Fresh, Through};
use super::tape::{Extent, Tensor};
use crate::training::Loss;

/// The tokens and the words of the one tile of logits that TRL computes at a time (kernels/chunked_logprob.py).
const TILE: (u64, u64) = (4096, 32_768);

impl Network {
    /// The loss of the last hidden states. `table` is the embedding's weight, which the output layer may share.
    pub fn head_and_loss(&self, hidden: &Tensor, table: Tensor) -> Tensor {
        self.tape.start_loss();
        let head = if self.shape.tied { table } else { self.weight(self.shape.vocab * self.shape.hidden) };
        let loss = match self.variant.loss {
            Loss::Standard | Loss::Fused => self.through_logits(hidden, head),
            Loss::FusedLinear => self.fused_with_head(hidden, &head),
            Loss::Chunked => self.in_tiles(hidden, &head),
        };
        self.casts.take();
        loss
    }

    /// `ForCausalLMLoss` in Transformers' loss/loss_utils.py, or what a model did before it had that.
    fn through_logits(&self, hidden: &Tensor, head: Tensor) -> Tensor {
        let (older, is_trained) = (self.variant.older, head.needs_gradient());
        let logits = self.after_head(self.linear(hidden.clone(), head, is_trained, self.shape.vocab));
        let logits = if older.upcast == Upcast::InModel { logits.cast(FP32) } else { logits };
        let loss = {
            let upcast =
                if older.upcast == Upcast::Never { logits.clone() } else { logits.clone().cast(FP32) };
            // The logits without those of the last token. With one sample they are a view.
            let shifted = match older.shifts_logits {
                true => {
                    self.tape.view(&upcast, upcast.count(), Fresh).copy_if(!self.variant.is_single_sample)
                }
                false => upcast.clone(),
            };
            self.cross_entropy(&shifted)
        };
        let returned = if self.variant.returns_fp32 { logits.clone().cast(FP32) } else { logits };
        if self.forward.keeps_logits {
            self.tape.keep(&returned);
        }
        loss
    }

    fn cross_entropy(&self, logits: &Tensor) -> Tensor {
        // The labels are padded by one and shifted, which for one sample is a view.
        let padding = Size::fixed(if self.variant.is_single_sample { 1.0 } else { 0.0 });
        let labels = self.tape.constant(Extent { count: self.per_token(1) + padding, width: INDEX_BYTES });
        let scalar = Extent { count: Size::fixed(1.0), width: FP32 };
        if self.variant.loss == Loss::Fused {
            // The kernel writes the gradient over the logits.
            return self.tape.hand_over(scalar, &[logits], std::slice::from_ref(logits));
        }
        let width = if self.variant.autocasts { FP32 } else { logits.width() };
        let log_probabilities = logits.clone().cast(width).map_saving_output();
        let saved = [&log_probabilities, &labels, &self.tape.constant(scalar)];
        self.tape.apply(scalar, &[(&log_probabilities, Fresh)], &saved)
    }

    /// Liger's ops/fused_linear_cross_entropy.py, which works out both gradients in the forward pass.
    fn fused_with_head(&self, hidden: &Tensor, head: &Tensor) -> Tensor {
        let Self { shape, forward, tape, .. } = self;
        let inputs = [hidden, head];
        let gradients: Vec<_> = (inputs.iter().filter(|input| input.needs_gradient()))
            .map(|input| tape.constant(input.extent))
            .collect();
        // A chunk has so many tokens that its logits are about as large as the hidden states.
        let factor = self.patches.and_then(|patches| patches.chunk_factor).unwrap_or(1);
        let tokens =
            forward.seq_len.div_ceil(shape.vocab.div_ceil(factor * shape.hidden)).next_power_of_two();
        let count = Size::per_sample(tokens.min(forward.seq_len) as f64 * shape.vocab as f64);
        let _cast = self.autocast(head.clone());
        let _chunk = tape.constant(Extent { count, width: self.product_width() });
        // Unless its release and the GPU let it add in place, it makes each chunk's share of the weight's gradient
        // apart, and raises that to fp32.
        let widths = if self.product_width() == FP32 { FP32 } else { HALF + FP32 };
        let is_apart = self.variant.liger.is_some() && head.needs_gradient();
        let _share = is_apart.then(|| tape.constant(Extent { width: widths, ..head.extent }));
        tape.hand_over(Extent { count: Size::fixed(1.0), width: FP32 }, &inputs, &gradients)
    }

    /// TRL's loss, which computes each tile again in the backward pass and sums the gradients in fp32.
    fn in_tiles(&self, hidden: &Tensor, head: &Tensor) -> Tensor {
        let tokens = if self.variant.is_single_sample { self.forward.seq_len.min(TILE.0) } else { TILE.0 };
        let count = Size::fixed((tokens * self.shape.vocab.min(TILE.1)) as f64);
        let tile = Extent { count, width: self.product_width() };
        let _tile = self.tape.constant(tile);
        let sums = |input: &Tensor| {
            let is_cast = input.needs_gradient() && input.width() != FP32;
            input.count() * if is_cast { FP32 } else { 0.0 }
        };
        let temporaries = Through(tile.bytes() + sums(hidden) + sums(head));
        let scalar = Extent { count: Size::fixed(1.0), width: FP32 };
        self.tape.apply(scalar, &[(hidden, temporaries), (head, temporaries)], &[hidden])
    }

    fn product_width(&self) -> f64 {
        if self.variant.autocasts { HALF } else { self.width() }
    }
}
