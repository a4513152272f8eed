//! What one call did to the tape and the heap, so that a like call need not run.

use std::mem::{replace, take};
use std::rc::Rc;

use smallvec::SmallVec;

use super::graph::{Input, Kind, Node};
use super::{Extent, Mode, Storage, Tape, Tensor};
use crate::memory::activations::heap::{Block, Hold, Peak, Peaks, Size};

/// A tensor of a call. Storages and nodes are numbered: first by the inputs, and then as the call made them.
#[derive(PartialEq)]
struct Numbered {
    extent: Extent,
    block: usize,
    node: Option<usize>,
}

pub struct Trace {
    mode: Mode,
    inputs: Vec<Numbered>,
    outputs: Vec<Numbered>,
    /// The call's part of the graph, with those numbers.
    nodes: Vec<Node>,
    node_inputs: Vec<Input>,
    holds: Vec<Hold>,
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
            nodes: self.graph.borrow().nodes.len(),
            kept: self.kept.get(),
            commits: self.commits.get(),
            live: self.live(),
            committed: self.peak.take(),
            rest: take(&mut self.heap.borrow_mut().peak),
        }
    }

    /// Goes on as if no trace had been started.
    pub fn drop_trace(&self, mut start: Start) {
        self.resume(&mut start);
    }

    fn resume(&self, start: &mut Start) -> Rise {
        let committed = self.peak.replace(take(&mut start.committed)).accumulating.above(start.live);
        let rest = replace(&mut self.heap.borrow_mut().peak, take(&mut start.rest));
        let rise = Rise {
            committed: (self.commits.get() != start.commits).then_some(committed),
            rest: rest.accumulating.above(start.live),
        };
        self.rise(&rise, start.live);
        rise
    }

    /// `None` if the call has used or left anything but its inputs, its outputs and its own nodes.
    pub fn end_trace(&self, mut start: Start, inputs: &[&Tensor], outputs: &[&Tensor]) -> Option<Trace> {
        let rise = self.resume(&mut start);
        let (graph, heap) = (self.graph.borrow(), self.heap.borrow());
        let number_node = |node: usize| match node.checked_sub(start.nodes) {
            Some(own) => Some(inputs.len() + own),
            None => inputs.iter().position(|input| input.node == Some(node)),
        };
        let (mut numbers, mut blocks) = (vec![None; heap.numbers()], Vec::with_capacity(16));
        for (at, input) in inputs.iter().enumerate() {
            numbers[input.block().0].get_or_insert(at as u32);
        }
        let mut number_block = |block: Block| {
            *numbers[block.0].get_or_insert_with(|| {
                blocks.push(heap.bytes(block));
                (inputs.len() + blocks.len() - 1) as u32
            }) as usize
        };

        let mut nodes = graph.nodes[start.nodes..].to_vec();
        let (first_input, first_hold) = nodes
            .first()
            .map_or((graph.inputs.len(), graph.holds.len()), |node| (node.first_input, node.first_hold));
        for node in &mut nodes {
            if node.kind == Kind::Checkpoint {
                return None;
            }
            (node.first_input, node.first_hold) =
                (node.first_input - first_input, node.first_hold - first_hold);
        }
        let mut node_inputs = graph.inputs[first_input..].to_vec();
        for input in &mut node_inputs {
            input.node = number_node(input.node)?;
        }
        let holds = graph.holds[first_hold..].iter();
        let holds = holds.map(|hold| Hold { block: Block(number_block(hold.block)), ..*hold }).collect();
        let mut numbered = Vec::with_capacity(outputs.len());
        for output in outputs {
            let node = match output.node {
                Some(node) => Some(number_node(node)?),
                None => None,
            };
            numbered.push(Numbered { extent: output.extent, block: number_block(output.block()), node });
        }
        let is_closed = blocks.iter().fold(start.live, |live, bytes| live + *bytes) == heap.live()
            && self.kept.get() == start.kept;
        let (mode, inputs) = (self.mode.get(), number_inputs(inputs).collect());
        is_closed.then_some(Trace {
            mode,
            inputs,
            outputs: numbered,
            nodes,
            node_inputs,
            holds,
            blocks,
            rise,
        })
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
        let (graph, heap) = (&mut *self.graph.borrow_mut(), &mut *self.heap.borrow_mut());
        let mut blocks = Vec::with_capacity(inputs.len() + trace.blocks.len());
        blocks.extend(inputs.iter().map(|input| input.block()));
        blocks.extend(trace.blocks.iter().map(|bytes| heap.allocate_counted(*bytes)));
        let (blocks, first_node) = (&blocks[..], graph.nodes.len());
        let place = |number: usize| match inputs.get(number) {
            Some(input) => input.node.expect("it needed a gradient when it was traced"),
            None => first_node + number - inputs.len(),
        };
        let (first_input, first_hold) = (graph.inputs.len(), graph.holds.len());
        graph.nodes.extend(trace.nodes.iter().map(|node| Node {
            first_input: first_input + node.first_input,
            first_hold: first_hold + node.first_hold,
            ..*node
        }));
        graph
            .inputs
            .extend(trace.node_inputs.iter().map(|input| Input { node: place(input.node), ..*input }));
        graph
            .holds
            .extend(trace.holds.iter().map(|hold| heap.hold(Hold { block: blocks[hold.block.0], ..*hold })));
        let mut outputs = SmallVec::new();
        for &Numbered { extent, block, node } in &trace.outputs {
            let storage = Storage { tape: Rc::clone(self), block: heap.share(blocks[block]) };
            outputs.push(Tensor { extent, storage, node: node.map(place) });
        }
        blocks[inputs.len()..].iter().for_each(|block| heap.release(*block));
        outputs
    }

    fn rise(&self, rise: &Rise, from: Size) {
        if let Some(committed) = &rise.committed {
            self.heap.borrow_mut().rise(committed, from);
            self.commit_peak();
        }
        self.heap.borrow_mut().rise(&rise.rest, from);
    }
}

/// Inputs that share a storage or a node all have the number of the first.
fn number_inputs(inputs: &[&Tensor]) -> impl Iterator<Item = Numbered> {
    inputs.iter().enumerate().map(|(at, input)| {
        let first =
            |is_same: &dyn Fn(&Tensor) -> bool| inputs[..at].iter().position(|x| is_same(x)).unwrap_or(at);
        Numbered {
            extent: input.extent,
            block: first(&|other| other.block() == input.block()),
            node: input.node.map(|_| first(&|other| other.node == input.node)),
        }
    })
}
