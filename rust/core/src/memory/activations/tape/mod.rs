//! PyTorch's autograd, reduced to when it allocates and frees.

mod trace;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use smallvec::SmallVec;

pub use self::trace::Trace;
use super::heap::{Block, Heap, Peaks, Saved, Size};

/// How many elements a tensor has, and the bytes of each.
#[derive(Clone, Copy, PartialEq)]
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

    pub fn detached(&self) -> Self {
        Self { node: None, ..self.clone() }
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
    /// Nothing: it is written over the saved tensor of this number, or the forward pass has made that for it.
    InSaved(usize),
}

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

type Layer = Rc<dyn Fn(&Tensor) -> Tensor>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Operator,
    /// Each gradient is for another output, so they are not summed.
    ManyOutputs,
    Parameter,
    /// Parts that were not run, with the bytes of their parameters' gradients.
    Skipped(f64),
    /// These two end a [`Stretch`] of the backward pass.
    Loss,
    Layers(u64),
}

/// An input that needs a gradient.
#[derive(Clone, Copy)]
struct Input {
    node: usize,
    bytes: Size,
    gradient: Gradient,
}

#[derive(Default)]
struct Node {
    kind: Kind,
    inputs: SmallVec<[Input; 2]>,
    saved: SmallVec<[Saved; 2]>,
    /// Alive as long as the node, but not among PyTorch's saved tensors.
    held: Vec<Rc<Block>>,
    gradient: Option<Rc<Block>>,
    checkpoint: Option<Rc<(Layer, Tensor)>>,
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
    peak: RefCell<Peaks>,
    commits: Cell<usize>,
    /// Checkpoints are of the older kind, which runs the whole layer again and holds its output meanwhile.
    is_reentrant: bool,
    /// What stays alive until both passes are over.
    kept: RefCell<Vec<Rc<Block>>>,
    stretches: RefCell<Vec<Stretch>>,
    /// The bytes of a checkpointed layer's input.
    pub checkpointed: Cell<Size>,
}

impl Tape {
    pub fn new(is_reentrant: bool) -> Rc<Self> {
        // Room for a layer or two, since nodes are large and growing the list would copy them all.
        Rc::new(Self { is_reentrant, nodes: Vec::with_capacity(512).into(), ..Self::default() })
    }

    /// A new tensor that needs no gradient.
    pub fn constant(self: &Rc<Self>, extent: Extent) -> Tensor {
        Tensor { extent, tape: Rc::clone(self), block: self.heap.allocate(extent.bytes()), node: None }
    }

    /// A parameter. Its own bytes are model states, so only its gradient shows here, until it is accumulated.
    pub fn parameter(self: &Rc<Self>, count: f64, width: f64, trainable: bool) -> Tensor {
        let extent = Extent { count: Size::fixed(count), width };
        let node =
            if trainable { self.push(Node { kind: Kind::Parameter, ..Node::default() }) } else { None };
        Tensor { extent, tape: Rc::clone(self), block: self.heap.allocate(Size::default()), node }
    }

    /// `requires_grad_()`: the tensor becomes a leaf, which the graph keeps alive.
    pub fn require_gradient(&self, tensor: Tensor) -> Tensor {
        let leaf = || self.push(Node { held: vec![Rc::clone(&tensor.block)], ..Node::default() });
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

    /// Runs an operator that has made the `gradients` of those of its inputs that need one, and saves them.
    pub fn hand_over(self: &Rc<Self>, output: Extent, inputs: &[&Tensor], gradients: &[Tensor]) -> Tensor {
        let needing = inputs.iter().filter(|input| input.needs_gradient()).enumerate();
        let inputs: Vec<_> = needing.map(|(number, input)| (*input, Gradient::InSaved(number))).collect();
        self.apply(output, &inputs, &gradients.iter().collect::<Vec<_>>())
    }

    /// Keeps a tensor alive until both passes are over.
    pub fn keep(&self, tensor: &Tensor) {
        self.kept.borrow_mut().push(Rc::clone(&tensor.block));
    }

    /// A recomputed tensor that outlives its layer keeps what was saved on the way to it, to the end of the pass.
    pub fn keep_history(&self, tensor: &Tensor) {
        let nodes = self.nodes.borrow();
        let first =
            nodes.iter().rposition(|node| node.checkpoint.is_some()).map_or(0, |checkpoint| checkpoint + 1);
        let mut wanted = Vec::from_iter(tensor.node);
        for (place, node) in nodes.iter().enumerate().skip(first).rev() {
            if wanted.contains(&place) {
                wanted.extend(node.inputs.iter().map(|input| input.node));
                self.kept.borrow_mut().extend(node.saved.iter().map(Saved::block).cloned());
            }
        }
    }

    /// Has the operator that made `output` hold a tensor as an attribute, without saving it. Such a tensor lasts as long
    /// as the graph does, and only a reentrant checkpoint makes no graph in the first pass.
    pub fn keep_beside(&self, output: &Tensor, tensor: &Tensor) {
        match self.mode.get() {
            Mode::Recomputing if self.is_reentrant => self.also_save(output, &[tensor]),
            Mode::Forgetting if !self.is_reentrant => self.keep(tensor),
            Mode::Recording if output.needs_gradient() => self.keep(tensor),
            _ => {}
        }
    }

    /// A view of `count` elements, which keeps the whole storage alive.
    pub fn view(&self, tensor: &Tensor, count: Size, gradient: Gradient) -> Tensor {
        let extent = Extent { count, ..tensor.extent };
        Tensor { extent, node: self.record(&[(tensor, gradient)]), ..tensor.clone() }
    }

    /// The same tensor, for views of it whose gradients are joined again.
    pub fn gather_gradients(&self, tensor: &Tensor) -> Tensor {
        let whole = self.view(tensor, tensor.extent.count, Gradient::Fresh);
        if let Some(node) = whole.node {
            self.nodes.borrow_mut()[node].kind = Kind::ManyOutputs;
        }
        whole
    }

    /// Makes a tensor that exists already the output of an operator.
    pub fn attach(&self, output: &Tensor, inputs: &[(&Tensor, Gradient)], saved: &[&Tensor]) -> Tensor {
        let node = self.record(inputs);
        self.save(node, saved);
        Tensor { node, ..output.clone() }
    }

    /// `torch.no_grad()`.
    pub fn without_gradients<T>(&self, run: impl FnOnce() -> T) -> T {
        let mode = self.mode.replace(Mode::Forgetting);
        let result = run();
        self.mode.set(mode);
        result
    }

    /// Drops what was recorded, in place of a backward pass.
    pub fn abandon(&self) {
        drop(self.nodes.take());
    }

    /// `torch.utils.checkpoint`: keeps the input only, and runs the layer again in the backward pass.
    pub fn checkpoint(&self, input: &Tensor, also_saved: &[&Tensor], layer: Layer) -> Tensor {
        self.checkpointed.set(input.extent.bytes());
        self.mode.set(Mode::Forgetting);
        let output = layer(input);
        self.mode.set(Mode::Recording);
        let node = self.push(Node { checkpoint: Some(Rc::new((layer, input.clone()))), ..Node::default() });
        self.save(node, &[input]);
        self.save(node, also_saved);
        Tensor { node, ..output }
    }

    /// Stands in for parts that were not run: saves `bytes` until the backward pass comes by, and then leaves so many
    /// bytes of parameters' gradients.
    pub fn skip(&self, bytes: Size, gradients: f64) {
        let saved = smallvec::smallvec![Saved::new(&self.heap.allocate(bytes))];
        self.push(Node { saved, kind: Kind::Skipped(gradients), ..Node::default() });
    }

    /// Keeps a place for layers that are not run, until it is known what they save.
    pub fn leave_gap(&self) -> Option<usize> {
        self.push(Node::default())
    }

    /// Has them save `bytes`. Those and the `unsaved` ones also count in the peak since [`Tape::commit_peak`].
    pub fn fill_gap(&self, place: Option<usize>, bytes: Size, unsaved: Size) {
        self.heap.raise_peak(bytes + unsaved);
        if let Some(place) = place {
            self.nodes.borrow_mut()[place].saved.push(Saved::new(&self.heap.allocate(bytes)));
        }
    }

    /// Call this before each layer, and before a gap with the number of layers that are skipped.
    pub fn start_layers(&self, count: u64) {
        self.push(Node { kind: Kind::Layers(count), ..Node::default() });
    }

    pub fn start_loss(&self) {
        self.end(Place::Forward);
        self.push(Node { kind: Kind::Loss, ..Node::default() });
    }

    fn end(&self, place: Place) {
        self.commit_peak();
        self.heap.kept.take();
        self.stretches.borrow_mut().push(Stretch { place, peak: self.peak.take(), left: self.live() });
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

    /// Runs the backward pass, and gives the memory of each part of both passes.
    pub fn backward(&self, loss: &Tensor) -> Vec<Stretch> {
        self.end(Place::Loss);
        self.deliver(loss.node, loss.extent.bytes(), self.heap.allocate(loss.extent.bytes()));
        let mut passed = 0;
        while let Some(node) = self.pop() {
            match node.kind {
                Kind::Loss => self.end(Place::LossBackward),
                Kind::Layers(count) => {
                    self.end(Place::Layer { passed });
                    passed += count;
                }
                Kind::Skipped(gradients) => self.keep_gradients(Size::fixed(gradients)),
                _ => self.differentiate(node),
            }
        }
        self.end(Place::EmbeddingBackward);
        self.stretches.take()
    }

    fn keep_gradients(&self, bytes: Size) {
        self.heap.kept.set(self.heap.kept.get() + bytes);
    }

    fn differentiate(&self, mut node: Node) {
        let Some(incoming) = node.gradient.take() else { return };
        if node.kind == Kind::Parameter {
            return self.keep_gradients(incoming.bytes());
        }
        if let Some((layer, input)) = node.checkpoint.clone().as_deref() {
            // Back on the tape, beneath the layer's own nodes, it keeps the inputs until they are done.
            let place = self.push(node);
            let output = self.recompute(layer, input);
            if let Some(place) = place.filter(|_| self.is_reentrant) {
                self.nodes.borrow_mut()[place].held.extend([&output.block, &incoming].map(Rc::clone));
            }
            return self.deliver(output.node, input.extent.bytes(), incoming);
        }
        let mut outgoing = SmallVec::<[_; 4]>::new();
        for input in &node.inputs {
            outgoing.push(match input.gradient {
                Gradient::Shared => Rc::clone(&incoming),
                Gradient::InSaved(number) => Rc::clone(node.saved[number].block()),
                Gradient::Fresh => self.heap.allocate(input.bytes),
                Gradient::Through(bytes) => {
                    let _temporaries = self.heap.allocate(bytes);
                    self.heap.allocate(input.bytes)
                }
            });
        }
        drop((node.saved, node.held, incoming));
        for (input, gradient) in node.inputs.iter().zip(outgoing) {
            self.deliver(Some(input.node), input.bytes, gradient);
        }
    }

    fn recompute(&self, layer: &Layer, input: &Tensor) -> Tensor {
        self.commit_peak();
        self.mode.set(Mode::Recomputing);
        let output = layer(input);
        self.mode.set(Mode::Recording);
        if !self.is_reentrant {
            // PyTorch stops at the last saved tensor, so what came after it never ran.
            self.heap.take_peak();
        }
        output
    }

    fn deliver(&self, target: Option<usize>, bytes: Size, gradient: Rc<Block>) {
        let Some(target) = target else { return };
        let node = &mut self.nodes.borrow_mut()[target];
        match &mut node.gradient {
            None => node.gradient = Some(gradient),
            Some(earlier) if node.kind == Kind::ManyOutputs => {
                node.held.push(std::mem::replace(earlier, gradient))
            }
            Some(earlier) => *earlier = self.heap.allocate(bytes),
        }
    }

    fn record(&self, inputs: &[(&Tensor, Gradient)]) -> Option<usize> {
        if self.mode.get() == Mode::Forgetting || !inputs.iter().any(|(input, _)| input.needs_gradient()) {
            return None;
        }
        let mut recorded = Node::default();
        for &(tensor, gradient) in inputs {
            if let Some(node) = tensor.node {
                recorded.inputs.push(Input { node, bytes: tensor.extent.bytes(), gradient });
            }
        }
        self.push(recorded)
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

    pub fn commit_peak(&self) {
        self.commits.set(self.commits.get() + 1);
        self.heap.move_peak(&mut self.peak.borrow_mut());
    }
}
