//! The loop over the layers, and their checkpoints.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::array::Array;
use super::heap::Size;
use super::item::Item;
use super::layout::Count;
use super::network::Network;
use super::steps::Frame;
use super::tape::{Extent, Tensor};
use crate::memory::model::program::Step;
use crate::memory::model::{Layers, Part, Pass};

/// What a layer leaves until its backward pass, and what it leaves until the forward pass ends.
#[derive(Clone, Copy, Default)]
struct Left {
    saved: Size,
    casts: Size,
}

impl Network {
    /// Runs `body` for some of the layers, and lets those stand in for the others.
    ///
    /// The first layer of each kind shows what the like of it adds, and the last may hold the peak. The very first
    /// shows nothing, because the model holds its input anyway. `varying` has a list for each setting that the
    /// body picks by the layer's number.
    pub fn layers(
        &self,
        layers: &Layers,
        varying: &[Item],
        counter: usize,
        body: &[Step],
        frame: &mut Frame,
    ) -> Option<()> {
        let is_frozen = |layer: usize| (layer as u64) < self.forward.frozen.layers;
        let are_alike = |a: usize, b: usize| {
            layers.order[a] == layers.order[b]
                && is_frozen(a) == is_frozen(b)
                && varying.iter().all(|list| list.items().get(a) == list.items().get(b))
        };
        // A kind goes by the number of its last layer.
        let (mut lasts, mut kinds) = (Vec::new(), vec![0; layers.order.len()]);
        for layer in (0..kinds.len()).rev() {
            kinds[layer] = lasts.iter().copied().find(|last| are_alike(*last, layer)).unwrap_or(layer);
            lasts.extend((kinds[layer] == layer).then_some(layer));
        }
        let mut known: Vec<(usize, bool, Left)> = Vec::new();
        let (mut skipped, mut owed) = (0, Left::default());
        for (layer, &kind) in kinds.iter().enumerate() {
            let needs_gradient = self.input_needs_gradient.get();
            let found = known.iter().find(|(own, needs, _)| (*own, *needs) == (kind, needs_gradient));
            if let Some((.., left)) = found.filter(|_| layer != kind) {
                (skipped, owed) =
                    (skipped + 1, Left { saved: owed.saved + left.saved, casts: owed.casts + left.casts });
                continue;
            }
            self.skip(std::mem::take(&mut skipped), std::mem::take(&mut owed));
            let (before, first_cast) = (self.tape.live(), self.casts.borrow().len());
            self.tape.start_layers(1);
            frame.variables[counter] = Item::Number(Count::of(layer as f64));
            self.is_frozen.set(is_frozen(layer));
            self.steps(body, frame)?;
            self.is_frozen.set(false);
            if layer > 0 {
                // Without checkpointing the casts are saved tensors too, and last as long as the rest.
                let casts = self.casts.borrow();
                let unsaved = casts[first_cast..].iter().filter(|_| self.variant.checkpointing);
                let casts = unsaved.fold(Size::default(), |sum, cast| sum + cast.extent.bytes());
                known.push((kind, needs_gradient, Left { saved: self.tape.live() - before - casts, casts }));
            }
        }
        Some(())
    }

    fn skip(&self, layers: u64, left: Left) {
        if layers > 0 {
            self.tape.start_layers(layers);
            self.tape.skip(left.saved, 0.0);
            self.casts.borrow_mut().push(self.tape.constant(Extent { count: left.casts, width: 1.0 }));
        }
    }

    /// Runs a layer whose first argument is the hidden states, and whose result is the next ones or starts with them.
    pub fn checkpointed(&self, layer: &Arc<Part>, pass: &Pass, inputs: Vec<Item>) -> Option<Item> {
        let hidden = inputs.first()?.tensor()?.tensor.clone();
        let others = inputs.iter().take(pass.positional).skip(1).flat_map(Item::tensors);
        let saved: Vec<_> = others.map(|input| input.tensor.clone()).collect();
        let (network, layer, program) = (Weak::clone(&self.itself), Arc::clone(layer), pass.program);
        let (first_result, is_frozen) = (Rc::new(RefCell::new(None)), self.is_frozen.get());
        let (result, is_scaled_first) = (Rc::clone(&first_result), Cell::new(false));
        let run = move |hidden: &Tensor| {
            let Some(network) = network.upgrade() else { return hidden.clone() };
            // Recomputation starts when a saved tensor is first needed. Scaling an adapter's gradient needs none.
            let _gradient = is_scaled_first.get().then(|| network.tape.constant(hidden.extent));
            let before = network.is_frozen.replace(is_frozen);
            let output = network.call(program, &layer, inputs.clone());
            network.is_frozen.set(before);
            is_scaled_first.set(network.ends_with_adapter.get() && !network.variant.older.is_reentrant);
            let first = output.as_ref().and_then(|output| Some(output.tensors().next()?.tensor.clone()));
            if !network.tape.is_recomputing() {
                result.replace(output);
            }
            first.unwrap_or_else(|| hidden.clone())
        };
        let tensor = self.tape.checkpoint(&hidden, &saved.iter().collect::<Vec<_>>(), Rc::new(run));
        let result = first_result.take()?;
        let first = Array { tensor, ..result.items().first()?.tensor()?.clone() }.into();
        let Item::List(items) = result else { return Some(first) };
        Some(Item::List([first].into_iter().chain(items[1..].iter().cloned()).collect()))
    }
}
