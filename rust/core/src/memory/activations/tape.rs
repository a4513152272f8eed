//! PyTorch's autograd, reduced to when it allocates and frees.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::heap::{Block, Heap, Peak, Saved, Size};

/// How many elements a tensor has, and the bytes of each.
#[derive(Clone, Copy)]
pub struct Extent {
    pub count: Size,
    pub width: f64,
}

impl Extent {
    pub fn bytes(self) -> Size {
        self.count * self.width
    }
}

/// A tensor without values. A clone is a second reference, as in Python.
#[derive(Clone)]
pub struct Tensor {
    pub extent: Extent,
    pub tape: Rc<Tape>,
    block: Rc<Block>,
    /// Where on the tape its gradient goes, if it needs one.
    node: Option<usize>,
}

impl Tensor {
    pub fn needs_gradient(&self) -> bool {
        self.node.is_some()
    }
}

/// What the backward pass allocates for one input of an operator.
#[derive(Clone, Copy)]
pub enum Gradient {
    /// Nothing: the output's gradient is passed on.
    Shared,
    /// A tensor like the input.
    Fresh,
    /// A tensor like the input, computed through temporaries of this many bytes.
    Through(Size),
}

type Layer = Rc<dyn Fn(&Tensor) -> Tensor>;

#[derive(Default)]
struct Node {
    inputs: Vec<(usize, Extent, Gradient)>,
    saved: Vec<Saved>,
    /// Alive as long as the node, but not among PyTorch's saved tensors.
    _leaf: Option<Rc<Block>>,
    gradients: Vec<Rc<Block>>,
    /// Each gradient is for another output, so they are not summed.
    has_many_outputs: bool,
    checkpoint: Option<(Layer, Tensor)>,
    is_mark: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Recording,
    /// The first pass through a checkpointed layer.
    Forgetting,
    Recomputing,
}

/// The operators that ran, in order. The backward pass takes them off the end.
#[derive(Default)]
pub struct Tape {
    heap: Rc<Heap>,
    nodes: RefCell<Vec<Node>>,
    mode: Cell<Mode>,
    peak: RefCell<Peak>,
}

impl Tape {
    /// A new tensor that needs no gradient.
    pub fn constant(self: &Rc<Self>, extent: Extent) -> Tensor {
        Tensor { extent, tape: Rc::clone(self), block: self.heap.allocate(extent.bytes()), node: None }
    }

    /// A parameter. Its own bytes are model states, so only its gradient shows here, until it is accumulated.
    pub fn parameter(self: &Rc<Self>, count: f64, width: f64, trainable: bool) -> Tensor {
        let extent = Extent { count: Size::fixed(count), width };
        let node = if trainable { self.push(Node::default()) } else { None };
        Tensor { extent, tape: Rc::clone(self), block: self.heap.allocate(Size::default()), node }
    }

    /// `requires_grad_()`: the tensor becomes a leaf, which the graph keeps alive.
    pub fn require_gradient(&self, tensor: Tensor) -> Tensor {
        let leaf = || self.push(Node { _leaf: Some(Rc::clone(&tensor.block)), ..Node::default() });
        Tensor { node: tensor.node.or_else(leaf), ..tensor }
    }

    /// Runs an operator that allocates its output and saves `saved` for the backward pass.
    pub fn apply(
        self: &Rc<Self>,
        output: Extent,
        inputs: &[(&Tensor, Gradient)],
        saved: &[&Tensor],
    ) -> Tensor {
        let node = self.record(inputs);
        self.save(node, saved);
        Tensor { node, ..self.constant(output) }
    }

    /// Has the operator that made `output` save more tensors, such as `output` itself.
    pub fn also_save(&self, output: &Tensor, saved: &[&Tensor]) {
        self.save(output.node, saved);
    }

    /// A view of `count` elements, which keeps the whole storage alive.
    pub fn view(&self, tensor: &Tensor, count: Size, gradient: Gradient) -> Tensor {
        let extent = Extent { count, ..tensor.extent };
        Tensor { extent, node: self.record(&[(tensor, gradient)]), ..tensor.clone() }
    }

    /// Three equal views, whose gradients are joined again.
    pub fn split(&self, tensor: Tensor, each: Size) -> [Tensor; 3] {
        let whole = self.view(&tensor, tensor.extent.count, Gradient::Fresh);
        if let Some(node) = whole.node {
            self.nodes.borrow_mut()[node].has_many_outputs = true;
        }
        [(); 3].map(|()| self.view(&whole, each, Gradient::Shared))
    }

    /// `torch.utils.checkpoint`: keeps the input only, and runs the layer again in the backward pass.
    pub fn checkpoint(&self, input: &Tensor, also_saved: Option<&Tensor>, layer: Layer) -> Tensor {
        self.mode.set(Mode::Forgetting);
        let output = layer(input);
        self.mode.set(Mode::Recording);
        let node = self.push(Node { checkpoint: Some((layer, input.clone())), ..Node::default() });
        self.save(node, &[input]);
        self.save(node, also_saved.as_slice());
        Tensor { node, ..output }
    }

    /// Stands in for layers that were not run: saves `bytes` until the backward pass comes by.
    pub fn skip(&self, bytes: Size) {
        self.push(Node { saved: vec![Saved::new(&self.heap.allocate(bytes))], ..Node::default() });
    }

    /// Marks the place from which [`Tape::backward`] gives a peak of its own.
    pub fn mark(&self) {
        self.push(Node { is_mark: true, ..Node::default() });
    }

    pub fn is_recomputing(&self) -> bool {
        self.mode.get() == Mode::Recomputing
    }

    pub fn live(&self) -> Size {
        self.heap.live()
    }

    pub fn saved(&self) -> Size {
        self.heap.saved()
    }

    /// Runs the backward pass, and gives two peaks: of everything since the tape was made, and from the mark on.
    pub fn backward(&self, loss: &Tensor) -> (Peak, Peak) {
        let mut whole = Peak::default();
        self.deliver(loss.node, loss.extent, self.heap.allocate(loss.extent.bytes()));
        while let Some(node) = self.pop() {
            if node.is_mark {
                self.commit_peak();
                whole = self.peak.take();
            }
            self.differentiate(node);
        }
        self.commit_peak();
        let from_mark = self.peak.take();
        whole.absorb(from_mark.clone());
        (whole, from_mark)
    }

    fn differentiate(&self, mut node: Node) {
        let Some(incoming) = node.gradients.pop() else { return };
        if let Some((layer, input)) = node.checkpoint.clone() {
            // Back on the tape, beneath the layer's own nodes, it keeps the inputs until they are done.
            self.push(node);
            return self.deliver(self.recompute(&layer, &input), input.extent, incoming);
        }
        let outgoing: Vec<_> = (node.inputs.iter())
            .map(|&(target, extent, gradient)| match gradient {
                Gradient::Shared => (target, extent, Rc::clone(&incoming)),
                Gradient::Fresh => (target, extent, self.heap.allocate(extent.bytes())),
                Gradient::Through(bytes) => {
                    let _temporaries = self.heap.allocate(bytes);
                    (target, extent, self.heap.allocate(extent.bytes()))
                }
            })
            .collect();
        drop((node, incoming));
        for (target, extent, gradient) in outgoing {
            self.deliver(Some(target), extent, gradient);
        }
    }

    fn recompute(&self, layer: &Layer, input: &Tensor) -> Option<usize> {
        self.commit_peak();
        self.mode.set(Mode::Recomputing);
        let output = layer(input);
        self.mode.set(Mode::Recording);
        // PyTorch stops at the last saved tensor, so what came after it never ran.
        self.heap.take_peak();
        output.node
    }

    fn deliver(&self, target: Option<usize>, extent: Extent, gradient: Rc<Block>) {
        let Some(target) = target else { return };
        let node = &mut self.nodes.borrow_mut()[target];
        if node.has_many_outputs || node.gradients.is_empty() {
            node.gradients.push(gradient);
        } else {
            node.gradients[0] = self.heap.allocate(extent.bytes());
        }
    }

    fn record(&self, inputs: &[(&Tensor, Gradient)]) -> Option<usize> {
        let inputs: Vec<_> = (inputs.iter())
            .filter_map(|(tensor, gradient)| Some((tensor.node?, tensor.extent, *gradient)))
            .collect();
        if inputs.is_empty() { None } else { self.push(Node { inputs, ..Node::default() }) }
    }

    fn save(&self, node: Option<usize>, tensors: &[&Tensor]) {
        let Some(node) = node else { return };
        self.nodes.borrow_mut()[node].saved.extend(tensors.iter().map(|tensor| Saved::new(&tensor.block)));
        if self.is_recomputing() && !tensors.is_empty() {
            self.commit_peak();
        }
    }

    fn push(&self, node: Node) -> Option<usize> {
        (self.mode.get() != Mode::Forgetting).then(|| {
            let mut nodes = self.nodes.borrow_mut();
            nodes.push(node);
            nodes.len() - 1
        })
    }

    fn pop(&self) -> Option<Node> {
        self.nodes.borrow_mut().pop()
    }

    fn commit_peak(&self) {
        self.peak.borrow_mut().absorb(self.heap.take_peak());
    }
}
