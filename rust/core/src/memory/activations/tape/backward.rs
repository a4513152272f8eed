//! The backward pass, and the stretches into which both passes fall.

use std::mem::take;
use std::rc::Rc;

use super::graph::Kind;
use super::{Mode, Tape, Tensor};
use crate::memory::activations::heap::{Block, Peaks, Size};

/// A part of the two passes, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The forward pass up to the output layer.
    Forward,
    Loss,
    LossBackward,
    /// A layer's backward pass, after that of so many others.
    Layer {
        passed: u64,
    },
    EmbeddingBackward,
}

/// The memory of one [`Place`]. The gradients that are kept are those made in it.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub place: Place,
    pub peak: Peaks,
    /// What is alive at its end, without the gradients of parameters.
    pub left: Size,
}

impl Tape {
    /// Call this before each layer, and before a gap with the number of layers that are skipped.
    pub fn start_layers(&self, count: u64) {
        self.push(Kind::Layers(count));
    }

    pub fn start_loss(&self) {
        self.end(Place::Forward);
        self.push(Kind::Loss);
    }

    fn end(&self, place: Place) {
        self.commit_peak();
        self.heap.borrow_mut().kept = Size::default();
        self.stretches.borrow_mut().push(Stretch { place, peak: self.peak.take(), left: self.live() });
    }

    /// Runs the backward pass, and gives the memory of each part of both passes.
    pub fn backward(&self, loss: &Tensor) -> Vec<Stretch> {
        self.end(Place::Loss);
        let first = self.heap.borrow_mut().allocate(loss.extent.bytes());
        self.deliver(loss.node, loss.extent.bytes(), first);
        let unwind = || self.graph.borrow_mut().unwind(&mut self.heap.borrow_mut());
        let mut passed = 0;
        while let Some(kind) = unwind() {
            match kind {
                Kind::Loss => self.end(Place::LossBackward),
                Kind::Layers(count) => {
                    self.end(Place::Layer { passed });
                    passed += count;
                }
                // Beneath the layer's own nodes, a checkpoint keeps the inputs until they are done.
                _ if self.recompute().is_some() => continue,
                _ => drop(self.checkpoints.borrow_mut().pop()),
            }
            self.graph.borrow_mut().pop(&mut self.heap.borrow_mut());
        }
        self.end(Place::EmbeddingBackward);
        self.stretches.take()
    }

    /// Runs the last node's layer again. `None` if no gradient waits for that.
    fn recompute(&self) -> Option<()> {
        let place = self.graph.borrow().nodes.len() - 1;
        let incoming = self.graph.borrow_mut().nodes[place].gradient.take()?;
        let checkpoint = Rc::clone(self.checkpoints.borrow().last()?);
        let (layer, input) = &*checkpoint;
        self.commit_peak();
        self.mode.set(Mode::Recomputing);
        let output = layer(input);
        self.mode.set(Mode::Recording);
        if self.is_reentrant {
            for block in [output.block(), incoming] {
                self.graph.borrow_mut().give(place, self.heap.borrow_mut().share(block));
            }
        } else {
            // PyTorch stops at the last saved tensor, so what came after it never ran.
            take(&mut self.heap.borrow_mut().peak);
        }
        self.deliver(output.node, input.extent.bytes(), incoming);
        Some(())
    }

    fn deliver(&self, target: Option<usize>, bytes: Size, gradient: Block) {
        let heap = &mut self.heap.borrow_mut();
        match target {
            Some(target) => self.graph.borrow_mut().deliver(target, bytes, gradient, heap),
            None => heap.release(gradient),
        }
    }
}
