//! The attention block of a layer.

use super::heap::Size;
use super::network::{LayerInputs, Network};
use super::ops::FP32;
use super::tape::Gradient::Fresh;
use super::tape::{Extent, Tensor};
use crate::memory::model::Role;
use crate::memory::options::Attention;

/// Above this head size Transformers repeats keys and values for SDPA.
const LARGEST_GROUPED_HEAD: u64 = 256;

impl Network {
    /// The block's output, and the attention weights if they exist: the layer keeps them to its end.
    pub fn attention(&self, input: &Tensor, inputs: &LayerInputs) -> (Tensor, Option<Tensor>) {
        let shape = &self.shape;
        let [query, key, value] = if shape.family.has(Role::Query) {
            [Role::Query, Role::Key, Role::Value].map(|role| {
                let projected = self.project(&shape.linear(role), input);
                let is_normalised = shape.family.normalises_heads && role != Role::Value;
                if is_normalised { self.norm(&shape.norm(shape.head_dim), &projected) } else { projected }
            })
        } else {
            self.tape
                .split(self.project(&shape.linear(Role::QueryKeyValue), input), self.per_token(shape.hidden))
        };
        let [query, key] = match &inputs.rotary {
            Some(tables) => self.rotate_heads([query, key], tables),
            None => [query, key],
        };
        let (context, weights) = match self.forward.attention {
            Attention::Eager => self.eager([&query, &key, &value], inputs.mask.as_ref()),
            Attention::Sdpa | Attention::Flash => {
                (self.fused([&query, &key, &value], inputs.mask.as_ref()), None)
            }
        };
        (self.project(&shape.linear(Role::Output), &context), weights)
    }

    fn rotate_heads(&self, tensors: [Tensor; 2], tables: &[Tensor; 2]) -> [Tensor; 2] {
        let Some(turned_dim) = self.shape.turned_dim else {
            return self.rotate(tensors.each_ref(), tables);
        };
        let turned = self.per_token(self.shape.heads * turned_dim);
        let [query, key] = tensors.each_ref().map(|x| (x.slice(turned), x.slice(x.count() - turned)));
        let [turned_query, turned_key] = self.rotate([&query.0, &key.0], tables);
        [turned_query.concatenate(query.1), turned_key.concatenate(key.1)]
    }

    /// One kernel that never holds the scores, and draws its dropout mask again in the backward pass.
    fn fused(&self, [query, key, value]: [&Tensor; 3], mask: Option<&Tensor>) -> Tensor {
        let shape = &self.shape;
        let is_sdpa = self.forward.attention == Attention::Sdpa;
        let is_repeated = is_sdpa && (mask.is_some() || shape.head_dim > LARGEST_GROUPED_HEAD);
        let [key, value] = [key, value].map(|x| if is_repeated { self.repeat(x) } else { x.clone() });
        let [query, key, value] = [query, &key, &value].map(|x| self.autocast(x.clone()));
        let square = Size::per_sample((self.forward.seq_len as f64).powi(2));
        let bias = mask.map(|_| self.tape.constant(query.like(square)));
        let log_sums = self.tape.constant(Extent { count: self.per_token(shape.heads), width: FP32 });
        // The kernel computes all three gradients, or none.
        let mut inputs = [query, key, value];
        if inputs.iter().any(Tensor::needs_gradient) {
            inputs = inputs.map(|input| self.tape.require_gradient(input));
        }
        let [query, key, value] = &inputs;
        let gradients = inputs.each_ref().map(|input| (input, Fresh));
        let output = self.tape.apply(query.extent, &gradients, &[query, key, value, &log_sums]);
        self.tape.also_save(&output, &[&output]);
        self.tape.also_save(&output, bias.as_ref().as_slice());
        drop((bias, log_sums));
        // SDPA lays its output out as the query is, which is head by head if it was joined from two parts. Flash attention
        // works on the tokens without their padding, and then puts it back.
        let is_by_head = shape.turned_dim.is_some() && self.has_many_rows();
        output.copy_if(if is_sdpa { is_by_head } else { self.forward.padded })
    }

    fn eager(&self, [query, key, value]: [&Tensor; 3], mask: Option<&Tensor>) -> (Tensor, Option<Tensor>) {
        let shape = &self.shape;
        let [key, value] = [key, value].map(|x| self.repeat(x));
        // `matmul` folds samples and heads into one dimension, which copies unless heads are outermost.
        let folding_copies = !self.variant.is_single_sample && self.has_many_rows();
        let is_rebuilt = shape.turned_dim.is_some();
        let is_repeated = shape.kv_heads > 1 && shape.kv_heads < shape.heads;
        let fold =
            |x: &Tensor, is_by_head: bool| self.autocast(x.clone()).copy_if(folding_copies && !is_by_head);

        let square = self.per_token(shape.heads) * self.forward.seq_len as f64;
        let (left, right) = (fold(query, is_rebuilt), fold(&key, is_rebuilt || is_repeated));
        let scores = if shape.upcast_attention {
            let _uninitialised = self.tape.constant(Extent { count: square, width: FP32 });
            left.clone().cast(FP32).matmul(right.clone().cast(FP32), square)
        } else {
            left.matmul(right, square).scale()
        };
        let scores = match mask {
            Some(mask) if mask.width() > scores.width() => scores.cast(mask.width()),
            _ => scores.copy_if(mask.is_some()),
        };
        let weights = if shape.family.keeps_softmax_dtype {
            scores.map_saving_output().cast(value.width())
        } else {
            let probabilities = scores.clone().cast(FP32).map_saving_output();
            let weights = probabilities.cast(query.width());
            drop(scores);
            weights
        };
        let weights = weights.dropout(shape.attention_dropout);
        let context = self.autocast(weights.clone()).matmul(fold(&value, is_repeated), query.count());
        (context.copy_if(self.has_many_rows()), Some(weights))
    }

    /// `repeat_kv`, which is a view if all the heads share one key.
    fn repeat(&self, tensor: &Tensor) -> Tensor {
        let shape = &self.shape;
        let count = self.per_token(shape.heads * shape.head_dim);
        match shape.kv_heads {
            groups if groups >= shape.heads => tensor.clone(),
            1 => self.tape.view(tensor, count, Fresh),
            _ => tensor.clone().resize(count),
        }
    }

    /// Whether swapping heads and tokens moves anything.
    fn has_many_rows(&self) -> bool {
        self.shape.heads > 1 && self.forward.seq_len > 1
    }
}
