//! The operators that ran, and what the backward pass of each allocates and frees.

use crate::memory::activations::heap::{Block, Heap, Hold, Size};

/// What the backward pass allocates for one input of an operator.
#[derive(Clone, Copy)]
pub enum Gradient {
    /// Nothing: the output's gradient is passed on.
    Shared,
    /// A tensor like the input.
    Fresh,
    /// A tensor like the input, computed through temporaries of this many bytes.
    Through(Size),
    /// Nothing: it is written over the saved tensor of this number, or the forward pass has made that for it.
    InSaved(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Operator,
    /// Each gradient is for another output, so they are not summed.
    ManyOutputs,
    Parameter,
    /// Parts that were not run, with the bytes of their parameters' gradients.
    Skipped(f64),
    /// The rest are the tape's to handle.
    Checkpoint,
    Loss,
    Layers(u64),
}

/// An input that needs a gradient.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub node: usize,
    pub bytes: Size,
    pub gradient: Gradient,
}

/// Its inputs and holds reach up to those of the next node.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub kind: Kind,
    pub first_input: usize,
    pub first_hold: usize,
    pub gradient: Option<Block>,
}

/// Nodes come and go at the end only, so they all share one list of inputs and one of holds.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub inputs: Vec<Input>,
    pub holds: Vec<Hold>,
    /// The blocks that a checkpoint or a node with many outputs was given during the backward pass.
    given: Vec<(usize, Block)>,
}

impl Graph {
    /// With room for a layer or two, since growing the lists would copy them.
    pub fn roomy() -> Self {
        const ROOM: usize = 1024;
        let (nodes, inputs, holds) =
            (Vec::with_capacity(ROOM), Vec::with_capacity(ROOM), Vec::with_capacity(ROOM));
        Self { nodes, inputs, holds, given: Vec::new() }
    }

    /// What is then added to the inputs and the holds belongs to this node.
    pub fn push(&mut self, kind: Kind) -> usize {
        let (first_input, first_hold) = (self.inputs.len(), self.holds.len());
        self.nodes.push(Node { kind, first_input, first_hold, gradient: None });
        self.nodes.len() - 1
    }

    /// Has a node release a block when it goes.
    pub fn give(&mut self, node: usize, block: Block) {
        self.given.push((node, block));
    }

    /// Takes the last node off, without a backward pass.
    pub fn pop(&mut self, heap: &mut Heap) {
        if let Some(node) = self.nodes.pop() {
            self.free_holds(node, heap);
            self.inputs.truncate(node.first_input);
        }
    }

    #[inline(always)]
    fn free_holds(&mut self, node: Node, heap: &mut Heap) {
        self.holds[node.first_hold..].iter().for_each(|hold| heap.let_go(*hold));
        self.holds.truncate(node.first_hold);
        if matches!(node.kind, Kind::ManyOutputs | Kind::Checkpoint) {
            self.free_given(heap);
        }
    }

    /// For the node that has just been taken off.
    fn free_given(&mut self, heap: &mut Heap) {
        let given = self.given.extract_if(.., |(owner, _)| *owner == self.nodes.len());
        given.for_each(|(_, block)| heap.release(block));
    }

    /// Runs the backward pass up to a node that the tape must handle, which stays the last.
    pub fn unwind(&mut self, heap: &mut Heap) -> Option<Kind> {
        let mut outgoing = Vec::with_capacity(8);
        loop {
            let node = *self.nodes.last()?;
            match (node.kind, node.gradient) {
                (Kind::Checkpoint | Kind::Loss | Kind::Layers(_), _) => return Some(node.kind),
                (Kind::Skipped(gradients), _) => heap.kept = heap.kept + Size::fixed(gradients),
                (Kind::Parameter, Some(incoming)) => {
                    heap.kept = heap.kept + heap.bytes(incoming);
                    heap.release(incoming);
                }
                (_, Some(incoming)) => {
                    for input in &self.inputs[node.first_input..] {
                        outgoing.push(match input.gradient {
                            Gradient::Shared => heap.share(incoming),
                            Gradient::InSaved(number) => {
                                heap.share(self.holds[node.first_hold + number].block)
                            }
                            Gradient::Fresh => heap.allocate(input.bytes),
                            Gradient::Through(bytes) => {
                                let temporaries = heap.allocate_counted(bytes);
                                let gradient = heap.allocate(input.bytes);
                                heap.release(temporaries);
                                gradient
                            }
                        });
                    }
                    heap.release(incoming);
                }
                (_, None) => {}
            }
            self.nodes.pop();
            self.free_holds(node, heap);
            for (at, gradient) in (node.first_input..).zip(&outgoing) {
                self.deliver(self.inputs[at].node, self.inputs[at].bytes, *gradient, heap);
            }
            outgoing.clear();
            self.inputs.truncate(node.first_input);
        }
    }

    /// Hands a gradient over. With an earlier one it makes a sum of so many bytes.
    #[inline(always)]
    pub fn deliver(&mut self, target: usize, bytes: Size, gradient: Block, heap: &mut Heap) {
        let node = &mut self.nodes[target];
        match node.gradient.replace(gradient) {
            None => {}
            Some(earlier) if node.kind == Kind::ManyOutputs => self.give(target, earlier),
            Some(earlier) => {
                node.gradient = Some(heap.allocate(bytes));
                heap.release(earlier);
                heap.release(gradient);
            }
        }
    }

    /// What the nodes on the way to `last` have saved, since the last checkpoint.
    pub fn history(&self, last: usize) -> Vec<Block> {
        let (mut wanted, mut saved) = (vec![last], Vec::new());
        let (mut inputs, mut holds) = (&self.inputs[..], &self.holds[..]);
        for (place, node) in self.nodes.iter().enumerate().rev() {
            if node.kind == Kind::Checkpoint {
                break;
            }
            if wanted.contains(&place) {
                wanted.extend(inputs[node.first_input..].iter().map(|input| input.node));
                saved.extend(
                    holds[node.first_hold..].iter().filter(|hold| hold.is_saved).map(|hold| hold.block),
                );
            }
            (inputs, holds) = (&inputs[..node.first_input], &holds[..node.first_hold]);
        }
        saved
    }
}
