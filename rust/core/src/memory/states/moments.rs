//! What an optimizer keeps for the parameters that it updates, and what it makes during a step.

use super::FP32;
use crate::memory::model::{Parameters, TensorKind, Tensors};
use crate::training::{Optimizer, Storage};

/// A byte for each element, and an fp32 scale for each block of 256.
const EIGHT_BIT: f64 = 1.0 + FP32 / 256.0;
/// bitsandbytes keeps the moments of a smaller tensor in fp32.
const LEAST_EIGHT_BIT: u64 = 4096;
/// Adafactor updates one tensor at a time, and holds the squares of its gradient and their sum with a number.
const FACTORED_TEMPORARIES: f64 = 2.0;

/// The tensors that an optimizer is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The model's own.
    Whole,
    /// A slice of each of the model's, which is no matrix any more.
    Sliced,
    /// A few flat ones.
    Flat,
}

pub struct Moments<'a> {
    pub optimizer: Optimizer,
    pub parameters: &'a Parameters,
    pub layout: Layout,
}

impl Moments<'_> {
    /// The mean bytes for each trained element, if torch's own moments take `width` each.
    pub fn bytes(&self, width: f64) -> f64 {
        let each = match self.optimizer.storage {
            Storage::LikeWeights => width,
            Storage::Fp32 => FP32,
            // The Trainer exempts embeddings.
            Storage::EightBit if self.layout != Layout::Flat => self.mean(EIGHT_BIT, |tensors| {
                let is_exempt = tensors.kind == TensorKind::Embedding || tensors.size < LEAST_EIGHT_BIT;
                if is_exempt { FP32 } else { EIGHT_BIT }
            }),
            Storage::EightBit => EIGHT_BIT,
            Storage::Factored if self.layout == Layout::Whole => {
                self.mean(0.0, |&Tensors { size, rows, .. }| {
                    let kept = if size == rows { size } else { rows + size / rows.max(1) };
                    FP32 * kept as f64 / size.max(1) as f64
                })
            }
            Storage::Factored => FP32,
        };
        f64::from(self.optimizer.moments) * each
    }

    /// The same, for what lies in the GPU's own memory.
    pub fn on_gpu(&self, width: f64) -> f64 {
        if self.optimizer.is_paged { 0.0 } else { self.bytes(width) }
    }

    /// The bytes that a step makes to update `share` elements of `width` bytes.
    pub fn temporaries(&self, width: f64, share: f64) -> f64 {
        if self.optimizer.storage != Storage::Factored {
            return f64::from(self.optimizer.temporaries) * width * share;
        }
        let largest = self.parameters.largest_trainable as f64;
        let largest = if self.layout == Layout::Flat { share } else { largest.min(share) };
        // It works on fp32 copies of a 16-bit weight and its gradient.
        (FACTORED_TEMPORARIES + if width < FP32 { 2.0 } else { 0.0 }) * FP32 * largest
    }

    fn mean(&self, without_shapes: f64, of: impl Fn(&Tensors) -> f64) -> f64 {
        if self.parameters.tensors.is_empty() {
            return without_shapes;
        }
        let trained = self.parameters.tensors.iter().filter(|tensors| tensors.is_trained);
        let total: f64 =
            trained.map(|tensors| of(tensors) * tensors.size as f64 * tensors.copies as f64).sum();
        total / self.parameters.trainable.max(1) as f64
    }
}
