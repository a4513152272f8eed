//! The loop over the layers, and their checkpoints.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::array::Array;
use super::heap::Size;
use super::item::Item;
use super::network::{Network, inputs_of};
use super::tape::{Extent, Tensor};
use crate::memory::model::{Layers, Part, Pass};

/// What a layer leaves until its backward pass, and what it leaves until the forward pass ends.
#[derive(Clone, Copy, Default)]
struct Left {
    saved: Size,
    casts: Size,
}

impl Network {
    /// Runs `body` for the first two layers and for the last of each kind, which shows what the like of it leave.
    ///
    /// The first shows nothing, because the model holds its input anyway. FSDP's peak can lie in the second, the
    /// last to prefetch another. `varying` has a list for each setting that the body picks by the layer's number.
    pub fn layers(
        &self,
        layers: &Layers,
        varying: &[Item],
        is_language: bool,
        mut body: impl FnMut(usize) -> Option<()>,
    ) -> Option<()> {
        let frozen = self.forward.frozen;
        let is_frozen =
            |layer: usize| if is_language { (layer as u64) < frozen.layers } else { frozen.vision };
        let kinds = kinds(layers.order.len(), |a, b| {
            let is_same = |list: &Item| list.items().get(a) == list.items().get(b);
            layers.order[a] == layers.order[b] && is_frozen(a) == is_frozen(b) && varying.iter().all(is_same)
        });
        // The parts of the backward pass go by the language model's layers alone.
        let start = |count| is_language.then(|| self.tape.start_layers(count));
        let mut left = vec![Left::default(); kinds.len()];
        // Until a layer has something to train, none leaves anything. Each kind is run to see whether it has.
        let mut idle = Vec::new();
        let (mut gaps, mut gap, mut skipped) = (Vec::new(), Vec::new(), 0);
        self.tape.commit_peak();
        for (layer, &kind) in kinds.iter().enumerate() {
            let has_gradient = self.input_needs_gradient.get();
            if layer > 1 && layer != kind && (has_gradient || idle.contains(&kind)) {
                gap.extend(has_gradient.then_some(kind));
                skipped += 1;
                continue;
            }
            if skipped > 0 {
                start(std::mem::take(&mut skipped));
                gaps.push((self.tape.leave_gap(), std::mem::take(&mut gap)));
            }
            start(1);
            self.is_frozen.set(is_frozen(layer));
            self.is_layer_alone.set(layer > 1 && !kinds[..2].contains(&kind));
            left[kind] = self.left_by(|| body(layer))?;
            self.is_frozen.set(false);
            idle.extend((!self.input_needs_gradient.get()).then_some(kind));
        }
        for (place, kinds) in gaps {
            let sum = |part: fn(&Left) -> Size| {
                kinds.iter().fold(Size::default(), |sum, kind| sum + part(&left[*kind]))
            };
            let casts = Extent { count: sum(|left| left.casts), width: 1.0 };
            self.tape.fill_gap(place, sum(|left| left.saved), casts.count);
            self.casts.borrow_mut().push(self.tape.constant(casts));
        }
        Some(())
    }

    fn left_by(&self, run: impl FnOnce() -> Option<()>) -> Option<Left> {
        let (before, first_cast) = (self.tape.live(), self.casts.borrow().len());
        run()?;
        // Without checkpointing the casts are saved tensors too, and last as long as the rest.
        let casts = self.casts.borrow();
        let unsaved = casts[first_cast..].iter().filter(|_| self.variant.checkpointing);
        let casts = unsaved.fold(Size::default(), |sum, cast| sum + cast.extent.bytes());
        Some(Left { saved: self.tape.live() - before - casts, casts })
    }

    /// Runs a layer whose first argument is the hidden states, and whose result is the next ones or starts with them.
    pub fn checkpointed(&self, layer: &Arc<Part>, pass: &Pass, arguments: &[Item]) -> Option<Item> {
        let inputs = inputs_of(pass, arguments);
        let hidden = inputs.first()?.tensor()?.tensor.clone();
        let others = inputs.iter().take(pass.positional).skip(1).flat_map(Item::tensors);
        let saved: Vec<_> = others.map(|input| input.tensor.clone()).collect();
        let (network, layer, program) = (Weak::clone(&self.itself), Arc::clone(layer), pass.program);
        let (first_result, is_frozen) = (Rc::new(RefCell::new(None)), self.is_frozen.get());
        let call = if self.is_layer_alone.get() { Self::call_holding } else { Self::call_or_repeat };
        let (result, is_scaled_first) = (Rc::clone(&first_result), Cell::new(false));
        let run = move |hidden: &Tensor| {
            let Some(network) = network.upgrade() else { return hidden.clone() };
            // Recomputation starts when a saved tensor is first needed. Scaling an adapter's gradient needs none.
            let _gradient = is_scaled_first.get().then(|| network.tape.constant(hidden.extent));
            let before = network.is_frozen.replace(is_frozen);
            let output = call(&network, program, &layer, &inputs);
            network.is_frozen.set(before);
            is_scaled_first.set(network.ends_with_adapter.get() && !network.variant.older.is_reentrant);
            let first = output.as_ref().and_then(|output| Some(output.tensors().next()?.tensor.clone()));
            if !network.tape.is_recomputing() {
                result.replace(output);
            }
            first.unwrap_or_else(|| hidden.clone())
        };
        let tensor = self.tape.checkpoint(&hidden, &saved.iter().collect::<Vec<_>>(), Box::new(run));
        let result = first_result.take()?;
        let first = Array { tensor, ..result.items().first()?.tensor()?.clone() }.into();
        let Item::List(items) = result else { return Some(first) };
        Some(Item::List([first].into_iter().chain(items[1..].iter().cloned()).collect()))
    }
}

/// The kind of each layer, which is the number of the last layer like it.
fn kinds(count: usize, are_alike: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    let (mut lasts, mut kinds) = (Vec::new(), vec![0; count]);
    for layer in (0..count).rev() {
        kinds[layer] = lasts.iter().copied().find(|last| are_alike(*last, layer)).unwrap_or(layer);
        lasts.extend((kinds[layer] == layer).then_some(layer));
    }
    kinds
}
