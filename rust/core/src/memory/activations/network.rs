//! Transformers' forward pass through a family's blocks, statement by statement.
//!
//! A function borrows what Python's caller would keep alive during the call.

use std::cell::RefCell;
use std::rc::Rc;

use super::heap::Size;
use super::ops::FP32;
use super::tape::Gradient::Fresh;
use super::tape::{Extent, Tape, Tensor};
use super::{Variant, Widths};
use crate::memory::model::{Activation, Role, Shape};
use crate::memory::options::Attention;
use crate::memory::workload::Forward;

pub const INDEX_BYTES: f64 = 8.0;
pub const HALF: f64 = 2.0;

pub struct Network {
    pub shape: Shape,
    pub forward: Forward,
    pub variant: Variant,
    /// The casts of trained weights, which autocast keeps until the forward pass ends.
    pub casts: RefCell<Vec<Tensor>>,
    pub tape: Rc<Tape>,
}

/// What the model computes once and passes to a layer.
#[derive(Clone)]
pub struct LayerInputs {
    pub mask: Option<Tensor>,
    /// Cosines and sines.
    pub rotary: Option<[Tensor; 2]>,
    _positions: Tensor,
}

impl Network {
    /// The forward pass. Returns the loss and the token ids, which the caller keeps.
    pub fn loss(self: &Rc<Self>) -> (Tensor, Tensor) {
        let shape = &self.shape;
        let indices = Extent { count: self.per_token(1), width: INDEX_BYTES };
        let ids = self.tape.constant(indices);
        let table = self.weight(shape.vocab * shape.hidden);
        let hidden = self.decoder(&ids, &table);
        let loss = self.head_and_loss(&hidden, table);
        (loss, ids)
    }

    fn decoder(self: &Rc<Self>, ids: &Tensor, table: &Tensor) -> Tensor {
        let shape = &self.shape;
        let mut embedded = self.embed(ids, table, self.per_token(shape.hidden));
        if shape.family.scales_embeddings {
            embedded = embedded.scale();
        }
        if self.variant.checkpointing {
            embedded = self.tape.require_gradient(embedded);
        }
        let positions = self.tape.constant(Extent { count: self.per_position(1), width: INDEX_BYTES });
        let learned_positions = shape.positions.map(|count| {
            self.embed(&positions, &self.weight(count * shape.hidden), self.per_position(shape.hidden))
        });
        let hidden = match &learned_positions {
            Some(learned) => embedded.clone() + learned.clone(),
            None => embedded.clone(),
        };
        let hidden = hidden.dropout(shape.embedding_dropout);

        let turned = self.per_position(shape.turned_dim.unwrap_or(shape.head_dim));
        let rotary_table = || self.tape.constant(hidden.like(turned));
        let rotary = shape.positions.is_none().then(|| [rotary_table(), rotary_table()]);
        let [full, windowed] = self.masks().map(|mask| LayerInputs {
            mask,
            rotary: rotary.clone(),
            _positions: positions.clone(),
        });
        let runs = shape.windowed.chunk_by(|a, b| a == b);
        let hidden = runs.fold(hidden, |hidden, run| {
            self.layers(hidden, run.len(), if run[0] { &windowed } else { &full })
        });
        self.norm(&shape.norm(shape.hidden), &hidden)
    }

    /// A run of equal layers. The first may differ (under LoRA its input needs no gradient), the second shows
    /// what each of the rest adds, and the last holds the peak.
    fn layers(self: &Rc<Self>, mut hidden: Tensor, count: usize, inputs: &LayerInputs) -> Tensor {
        for index in 0..count.min(3) {
            let (before, casts_before) = (self.tape.live(), self.casts.borrow().len());
            self.tape.start_layers(1);
            hidden = if self.variant.checkpointing {
                let mask = inputs.mask.as_ref().filter(|_| self.shape.family.passes_mask_by_position);
                let (network, inputs) = (Rc::clone(self), inputs.clone());
                self.tape.checkpoint(&hidden, mask, Rc::new(move |input| network.layer(input, &inputs)))
            } else {
                self.layer(&hidden, inputs)
            };
            if index == 1 && count > 3 {
                self.skip(count - 3, self.tape.live() - before, casts_before);
            }
        }
        hidden
    }

    /// Stands in for more layers like the last, which left `added` bytes and the casts from `first_cast` on.
    fn skip(&self, layers: usize, added: Size, first_cast: usize) {
        let mut casts = self.casts.borrow_mut();
        // Without checkpointing the casts are saved tensors too, and last as long as the rest.
        let unsaved = casts[first_cast..].iter().filter(|_| self.variant.checkpointing);
        let unsaved = unsaved.fold(Size::default(), |sum, cast| sum + cast.extent.bytes());
        self.tape.start_layers(layers as u64);
        self.tape.skip((added - unsaved) * layers as f64);
        casts.push(self.tape.constant(Extent { count: unsaved * layers as f64, width: 1.0 }));
    }

    fn layer(&self, input: &Tensor, inputs: &LayerInputs) -> Tensor {
        let shape = &self.shape;
        // Recomputation starts when a saved tensor is first needed. Scaling an adapter's gradient needs none.
        let is_scaled_first = self.lora(&shape.linear(Role::Down)).is_some() && !shape.residual_dropout;
        let _gradient =
            (is_scaled_first && self.tape.is_recomputing()).then(|| self.tape.constant(input.extent));
        let (attended, _weights) = self.attention(&self.norm(&shape.norm(shape.hidden), input), inputs);
        let attended = attended.dropout(shape.residual_dropout);
        let feed_forward = |hidden: &Tensor| {
            let normalised = self.norm(&shape.norm(shape.hidden), hidden);
            let fed = self.feed_forward(&normalised);
            let _input = shape.family.drops_out_inside_feed_forward.then_some(normalised);
            fed.dropout(shape.residual_dropout)
        };
        if shape.parallel_residual {
            let fed = feed_forward(input);
            return fed.clone() + attended.clone() + input.clone();
        }
        let _named = shape.family.keeps_attention_output.then(|| attended.clone());
        let hidden = attended + input.clone();
        feed_forward(&hidden) + hidden.clone()
    }

    fn feed_forward(&self, input: &Tensor) -> Tensor {
        let inner = if self.shape.family.has(Role::Gate) {
            let gate = self.activation(&self.project(&self.shape.linear(Role::Gate), input));
            gate * self.project(&self.shape.linear(Role::Up), input)
        } else {
            self.activation(&self.project(&self.shape.linear(Role::Up), input))
        };
        self.project(&self.shape.linear(Role::Down), &inner)
    }

    fn activation(&self, input: &Tensor) -> Tensor {
        let x = || input.clone();
        match self.shape.activation {
            Activation::SavesInput => x().map_saving_input(),
            Activation::SavesOutput => x().map_saving_output(),
            Activation::NewGelu => x().scale() * (x() + x().pow().scale()).scale().map_saving_output().copy(),
            Activation::FastGelu => {
                x().scale() * (x().scale() * (x().scale() * x()).copy()).map_saving_output().copy()
            }
            Activation::QuickGelu => x() * x().scale().map_saving_output(),
            Activation::SquaredRelu => x().map_saving_output().pow(),
        }
    }

    /// The bytes of one weight.
    pub fn width(&self) -> f64 {
        if self.variant.widths == Widths::Half { HALF } else { FP32 }
    }

    fn embed(&self, indices: &Tensor, table: &Tensor, count: Size) -> Tensor {
        self.tape.apply(table.like(count), &[(table, Fresh)], &[indices])
    }

    /// The masks of the full and of the windowed layers. SDPA needs none for plain causal attention.
    fn masks(&self) -> [Option<Tensor>; 2] {
        let (shape, forward) = (&self.shape, &self.forward);
        let square = forward.seq_len as f64 * forward.seq_len as f64;
        [false, true].map(|windowed| {
            let is_cut = windowed && shape.window.is_some_and(|window| forward.seq_len >= window);
            let (count, width) = match forward.attention {
                _ if !shape.windowed.contains(&windowed) => return None,
                Attention::Eager => (Size::per_sample(square), self.width()),
                Attention::Sdpa if forward.padded => (Size::per_sample(square), 1.0),
                Attention::Sdpa if is_cut => (Size::fixed(square), 1.0),
                Attention::Sdpa | Attention::Flash => return None,
            };
            Some(self.tape.constant(Extent { count, width }))
        })
    }

    /// A parameter of the model itself, which LoRA freezes.
    pub fn weight(&self, count: u64) -> Tensor {
        self.tape.parameter(count as f64, self.width(), self.forward.lora.is_none())
    }

    pub fn per_token(&self, count: u64) -> Size {
        Size::per_sample(self.forward.seq_len as f64 * count as f64)
    }

    /// For what all the samples share.
    fn per_position(&self, count: u64) -> Size {
        let size = self.per_token(count);
        if self.variant.is_single_sample { size } else { Size::fixed(size.at(1.0)) }
    }
}
