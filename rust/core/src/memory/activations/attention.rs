//! Masks, and the fused kernels of attention. Eager attention is part of each model's program.

use super::array::{Array, Dtype};
use super::item::Item;
use super::layout::{Count, Layout, Sizes};
use super::network::Network;
use super::tape::Gradient::Fresh;
use super::tape::Tensor;
use crate::memory::options::Attention;

/// Above this head size Transformers repeats keys and values for SDPA.
const LARGEST_GROUPED_HEAD: f64 = 256.0;

impl Network {
    /// The mask of a type of layer. From `window` tokens on it is no plain causal one, which SDPA could do without.
    pub fn mask(&self, embedded: &Array, padding: &Item, window: Option<f64>) -> Option<Item> {
        let (samples, tokens) =
            (embedded.layout.axes().first()?.size, Count::of(self.forward.seq_len as f64));
        let square =
            |samples, dtype| self.empty(Layout::contiguous([samples, Count::ONE, tokens, tokens]), dtype);
        Some(match self.attention {
            Attention::Eager => square(samples, embedded.dtype).into(),
            Attention::Sdpa if padding.tensor().is_some() || self.shape.always_masks() => {
                square(samples, Dtype::Bool).into()
            }
            Attention::Sdpa if window.is_some_and(|window| tokens.each >= window) => {
                self.expand(&square(Count::ONE, Dtype::Bool), &[samples, Count::ONE, tokens, tokens])?.into()
            }
            Attention::Sdpa => Item::None,
            Attention::Flash => padding.clone(),
        })
    }

    /// One kernel that never holds the scores, and draws its dropout mask again in the backward pass.
    ///
    /// Heads come before tokens in the inputs, and after them in the result.
    pub fn attend(
        &self,
        [query, key, value]: [&Array; 3],
        mask: Option<&Array>,
        groups: Count,
    ) -> Option<Array> {
        let (is_sdpa, key_size, value_size) =
            (self.attention == Attention::Sdpa, key.last_size()?, value.last_size()?);
        let mask = mask.filter(|_| is_sdpa);
        let is_grouped = mask.is_none()
            && !self.variant.older.repeats_keys
            && key_size == value_size
            && key_size.each <= LARGEST_GROUPED_HEAD;
        let repeated =
            |x: &Array| if is_sdpa && !is_grouped { self.repeat(x, groups) } else { Some(x.clone()) };
        let (key, value) = (repeated(key)?, repeated(value)?);
        let [query, key, mut value] =
            [query, &key, &value].map(|x| if self.autocasts() { x.cast(Dtype::Half) } else { x.clone() });
        let mut layout = query.layout.clone();
        if !is_sdpa && value_size.each < key_size.each {
            // Flash attention needs values as wide as the keys, so they are padded.
            value.tensor = value.tensor.clone().resize(key.tensor.count());
        } else {
            layout = layout.with_last(value_size)?;
        }
        let layout = Layout::following(&[&layout]);
        let bias = mask.map(|mask| mask.cast(query.dtype).tensor);
        let log_sums = self.empty(Layout::contiguous(layout.sizes().rev().skip(1)), Dtype::Float32).tensor;
        // The kernel computes all three gradients, or none.
        let (dtype, mut inputs) = (query.dtype, [query, key, value].map(|x| x.tensor));
        if inputs.iter().any(Tensor::needs_gradient) {
            inputs = inputs.map(|input| self.tape.require_gradient(input));
        }
        let [query, key, value] = &inputs;
        let gradients = inputs.each_ref().map(|input| (input, Fresh));
        let tensor =
            self.tape.apply(self.extent(&layout, dtype), &gradients, &[query, key, value, &log_sums]);
        self.tape.also_save(&tensor, &[&tensor]);
        self.tape.also_save(&tensor, bias.as_ref().as_slice());
        drop((bias, log_sums));
        // SDPA lays its output out as the query is.
        let output = Array { tensor, layout, dtype }.transpose(1.0, 2.0)?;
        if is_sdpa {
            return Some(output.contiguous());
        }
        // Flash attention works on the tokens without their padding, and then puts it back.
        let is_cut = output.last_size()? != value_size;
        let layout = Layout::contiguous(output.layout.with_last(value_size)?.sizes());
        let tensor = if is_cut {
            output.tensor.resize(self.size(layout.count()))
        } else {
            output.tensor.copy_if(self.forward.padded)
        };
        Some(Array { tensor, layout, dtype })
    }

    /// `repeat_kv`, which is a view if all the heads share one key.
    fn repeat(&self, array: &Array, groups: Count) -> Option<Array> {
        let &[samples, heads, tokens, size] = &array.layout.sizes().collect::<Sizes>()[..] else {
            return None;
        };
        let repeated = self.expand(&array.unsqueeze(2.0)?, &[samples, heads, groups, tokens, size])?;
        Some(repeated.reshape(smallvec::smallvec![samples, heads * groups, tokens, size]))
    }
}
