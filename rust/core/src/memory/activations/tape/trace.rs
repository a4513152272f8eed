//! What one call did to the tape and the heap, so that a like call need not run.

use std::mem::take;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{Extent, Input, Kind, Mode, Node, Tape, Tensor};
use crate::memory::activations::heap::{Block, Peak, Peaks, Saved, Size};

/// A tensor of a call. Storages and nodes are numbered: first by the inputs, and then as the call made them.
#[derive(PartialEq)]
struct Numbered {
    extent: Extent,
    block: usize,
    node: Option<usize>,
}

struct NumberedNode {
    kind: Kind,
    inputs: SmallVec<[Input; 2]>,
    saved: SmallVec<[usize; 4]>,
    held: Vec<usize>,
}

pub struct Trace {
    mode: Mode,
    inputs: Vec<Numbered>,
    outputs: Vec<Numbered>,
    nodes: Vec<NumberedNode>,
    /// The storages that outlive the call.
    blocks: Vec<Size>,
    rise: Rise,
}

/// The peak of a call, above what was alive before it.
struct Rise {
    /// Up to the last [`Tape::commit_peak`], if there was one.
    committed: Option<Peak>,
    rest: Peak,
}

/// The tape before a call.
pub struct Start {
    nodes: usize,
    kept: usize,
    commits: usize,
    live: Size,
    committed: Peaks,
    rest: Peaks,
}

impl Tape {
    /// The caller must keep the inputs of the call alive until [`Tape::end_trace`].
    pub fn start_trace(&self) -> Start {
        Start {
            nodes: self.nodes.borrow().len(),
            kept: self.kept.borrow().len(),
            commits: self.commits.get(),
            live: self.live(),
            committed: self.peak.take(),
            rest: self.heap.take_peak(),
        }
    }

    /// Goes on as if no trace had been started.
    pub fn drop_trace(&self, mut start: Start) {
        self.resume(&mut start);
    }

    fn resume(&self, start: &mut Start) -> Rise {
        let committed = self.peak.replace(take(&mut start.committed)).accumulating.above(start.live);
        let rise = Rise {
            committed: (self.commits.get() != start.commits).then_some(committed),
            rest: self.heap.replace_peak(take(&mut start.rest)).accumulating.above(start.live),
        };
        self.rise(&rise, start.live);
        rise
    }

    /// `None` if the call has used or left anything but its inputs, its outputs and its own nodes.
    pub fn end_trace(&self, mut start: Start, inputs: &[&Tensor], outputs: &[&Tensor]) -> Option<Trace> {
        let rise = self.resume(&mut start);
        let mut blocks: Vec<_> = inputs.iter().map(|input| &input.block).collect();
        let all = self.nodes.borrow();
        let number_node = |node: usize| match node.checked_sub(start.nodes) {
            Some(own) => Some(inputs.len() + own),
            None => inputs.iter().position(|input| input.node == Some(node)),
        };
        let mut nodes = Vec::with_capacity(all.len() - start.nodes);
        for node in &all[start.nodes..] {
            let mut numbered = node.inputs.clone();
            for input in &mut numbered {
                input.node = number_node(input.node)?;
            }
            nodes.push(NumberedNode {
                kind: node.checkpoint.is_none().then_some(node.kind)?,
                inputs: numbered,
                saved: node.saved.iter().map(|saved| number_block(&mut blocks, saved.block())).collect(),
                held: node.held.iter().map(|held| number_block(&mut blocks, held)).collect(),
            });
        }
        let mut numbered = Vec::with_capacity(outputs.len());
        for output in outputs {
            let node = match output.node {
                Some(node) => Some(number_node(node)?),
                None => None,
            };
            numbered.push(Numbered {
                extent: output.extent,
                block: number_block(&mut blocks, &output.block),
                node,
            });
        }
        let blocks: Vec<_> = blocks[inputs.len()..].iter().map(|block| block.bytes()).collect();
        let is_closed = blocks.iter().fold(start.live, |live, bytes| live + *bytes) == self.live()
            && self.kept.borrow().len() == start.kept;
        let (mode, inputs) = (self.mode.get(), number_inputs(inputs).collect());
        is_closed.then_some(Trace { mode, inputs, outputs: numbered, nodes, blocks, rise })
    }

    /// Whether these inputs have the traced ones' sizes, need gradients as they did, and share as they did.
    pub fn can_repeat(&self, trace: &Trace, inputs: &[&Tensor]) -> bool {
        trace.mode == self.mode.get()
            && trace.inputs.len() == inputs.len()
            && number_inputs(inputs).zip(&trace.inputs).all(|(input, traced)| input == *traced)
    }

    /// Does the same again, and gives the outputs.
    pub fn repeat(self: &Rc<Self>, trace: &Trace, inputs: &[&Tensor]) -> SmallVec<[Tensor; 2]> {
        self.rise(&trace.rise, self.live());
        let made = trace.blocks.iter().map(|bytes| self.heap.hold(*bytes));
        let blocks: SmallVec<[_; 16]> =
            inputs.iter().map(|input| Rc::clone(&input.block)).chain(made).collect();
        let mut nodes = self.nodes.borrow_mut();
        let first = nodes.len();
        let place = |number: usize| match inputs.get(number) {
            Some(input) => input.node.expect("it needed a gradient when it was traced"),
            None => first + number - inputs.len(),
        };
        nodes.extend(trace.nodes.iter().map(|node| Node {
            kind: node.kind,
            inputs: node.inputs.iter().map(|input| Input { node: place(input.node), ..*input }).collect(),
            saved: node.saved.iter().map(|number| Saved::new(&blocks[*number])).collect(),
            held: node.held.iter().map(|number| Rc::clone(&blocks[*number])).collect(),
            ..Node::default()
        }));
        let output = |&Numbered { extent, block, node }| Tensor {
            extent,
            tape: Rc::clone(self),
            block: Rc::clone(&blocks[block]),
            node: node.map(place),
        };
        trace.outputs.iter().map(output).collect()
    }

    fn rise(&self, rise: &Rise, from: Size) {
        if let Some(committed) = &rise.committed {
            self.heap.rise(committed, from);
            self.commit_peak();
        }
        self.heap.rise(&rise.rest, from);
    }
}

fn number_block<'a>(known: &mut Vec<&'a Rc<Block>>, block: &'a Rc<Block>) -> usize {
    known.iter().position(|other| Rc::ptr_eq(other, block)).unwrap_or_else(|| {
        known.push(block);
        known.len() - 1
    })
}

/// Inputs that share a storage or a node all have the number of the first.
fn number_inputs(inputs: &[&Tensor]) -> impl Iterator<Item = Numbered> {
    inputs.iter().enumerate().map(|(at, input)| {
        let first =
            |is_same: &dyn Fn(&Tensor) -> bool| inputs[..at].iter().position(|x| is_same(x)).unwrap_or(at);
        Numbered {
            extent: input.extent,
            block: first(&|other| Rc::ptr_eq(&other.block, &input.block)),
            node: input.node.map(|_| first(&|other| other.node == input.node)),
        }
    })
}
