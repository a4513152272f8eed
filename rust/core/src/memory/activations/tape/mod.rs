//! PyTorch's autograd, reduced to when it allocates and frees.

mod backward;
mod graph;
mod tensor;
mod trace;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use self::backward::{Place, Stretch};
pub use self::graph::Gradient;
use self::graph::{Graph, Input, Kind};
use self::tensor::Storage;
pub use self::tensor::{Extent, Tensor};
pub use self::trace::Trace;
use super::heap::{Block, Heap, Hold, Peaks, Size};

type Layer = Box<dyn Fn(&Tensor) -> Tensor>;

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
    heap: RefCell<Heap>,
    graph: RefCell<Graph>,
    /// The layer and the input of each node that is a checkpoint.
    checkpoints: RefCell<Vec<Rc<(Layer, Tensor)>>>,
    mode: Cell<Mode>,
    peak: RefCell<Peaks>,
    commits: Cell<usize>,
    /// Checkpoints are of the older kind, which runs the whole layer again and holds its output meanwhile.
    is_reentrant: bool,
    /// How many blocks stay alive until both passes are over.
    kept: Cell<usize>,
    stretches: RefCell<Vec<Stretch>>,
    /// The bytes of a checkpointed layer's input.
    pub checkpointed: Cell<Size>,
}

impl Tape {
    pub fn new(is_reentrant: bool) -> Rc<Self> {
        Rc::new(Self { is_reentrant, graph: Graph::roomy().into(), ..Self::default() })
    }

    fn storage(self: &Rc<Self>, bytes: Size) -> Storage {
        Storage { tape: Rc::clone(self), block: self.heap.borrow_mut().allocate(bytes) }
    }

    /// A new tensor that needs no gradient.
    pub fn constant(self: &Rc<Self>, extent: Extent) -> Tensor {
        Tensor { extent, storage: self.storage(extent.bytes()), node: None }
    }

    /// A parameter. Its own bytes are model states, so only its gradient shows here, until it is accumulated.
    pub fn parameter(self: &Rc<Self>, count: f64, width: f64, trainable: bool) -> Tensor {
        let extent = Extent { count: Size::fixed(count), width };
        let node = if trainable { self.push(Kind::Parameter) } else { None };
        Tensor { extent, storage: self.storage(Size::default()), node }
    }

    /// `requires_grad_()`: the tensor becomes a leaf, which the graph keeps alive.
    pub fn require_gradient(&self, tensor: Tensor) -> Tensor {
        let leaf = || self.push(Kind::Operator).inspect(|_| self.hold(tensor.block(), false));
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

    /// Has the last operator, which made `output`, save more tensors, such as `output` itself.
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
        self.keep_block(tensor.block());
    }

    fn keep_block(&self, block: Block) {
        self.heap.borrow_mut().share(block);
        self.kept.set(self.kept.get() + 1);
    }

    /// A recomputed tensor that outlives its layer keeps what was saved on the way to it, to the end of the pass.
    pub fn keep_history(&self, tensor: &Tensor) {
        let history = tensor.node.map(|node| self.graph.borrow().history(node));
        history.into_iter().flatten().for_each(|block| self.keep_block(block));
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
            self.graph.borrow_mut().nodes[node].kind = Kind::ManyOutputs;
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
        drop(self.checkpoints.take());
    }

    /// `torch.utils.checkpoint`: keeps the input only, and runs the layer again in the backward pass.
    pub fn checkpoint(&self, input: &Tensor, also_saved: &[&Tensor], layer: Layer) -> Tensor {
        self.checkpointed.set(input.extent.bytes());
        self.mode.set(Mode::Forgetting);
        let output = layer(input);
        self.mode.set(Mode::Recording);
        self.checkpoints.borrow_mut().push(Rc::new((layer, input.clone())));
        let node = self.push(Kind::Checkpoint);
        self.save(node, &[input]);
        self.save(node, also_saved);
        Tensor { node, ..output }
    }

    /// Stands in for parts that were not run: saves `bytes` until the backward pass comes by, and then leaves so many
    /// bytes of parameters' gradients.
    pub fn skip(self: &Rc<Self>, bytes: Size, gradients: f64) {
        let storage = self.storage(bytes);
        if self.push(Kind::Skipped(gradients)).is_some() {
            self.hold(storage.block, true);
        }
    }

    /// Keeps a place for layers that are not run, until it is known what they save.
    pub fn leave_gap(&self) -> Option<Block> {
        self.push(Kind::Operator)?;
        let block = self.heap.borrow_mut().allocate_counted(Size::default());
        self.hold(block, true);
        self.heap.borrow_mut().release(block);
        Some(block)
    }

    /// Has them save `bytes`. Those and the `unsaved` ones also count in the peak since [`Tape::commit_peak`].
    pub fn fill_gap(&self, gap: Option<Block>, bytes: Size, unsaved: Size) {
        let mut heap = self.heap.borrow_mut();
        heap.raise_peak(bytes + unsaved);
        if let Some(block) = gap {
            heap.fill(block, bytes);
        }
    }

    pub fn is_recomputing(&self) -> bool {
        self.mode.get() == Mode::Recomputing
    }

    pub fn live(&self) -> Size {
        self.heap.borrow().live()
    }

    pub fn saved(&self) -> Size {
        self.heap.borrow().saved()
    }

    fn record(&self, inputs: &[(&Tensor, Gradient)]) -> Option<usize> {
        if !inputs.iter().any(|(input, _)| input.needs_gradient()) {
            return None;
        }
        let node = self.push(Kind::Operator)?;
        let mut graph = self.graph.borrow_mut();
        for &(tensor, gradient) in inputs {
            if let Some(node) = tensor.node {
                graph.inputs.push(Input { node, bytes: tensor.extent.bytes(), gradient });
            }
        }
        Some(node)
    }

    fn save(&self, node: Option<usize>, tensors: &[&Tensor]) {
        let Some(node) = node else { return };
        debug_assert_eq!(node + 1, self.graph.borrow().nodes.len(), "only the last node can save more");
        tensors.iter().for_each(|tensor| self.hold(tensor.block(), true));
        if self.is_recomputing() && !tensors.is_empty() {
            self.commit_peak();
        }
    }

    /// Has the last node keep a block alive.
    fn hold(&self, block: Block, is_saved: bool) {
        self.graph.borrow_mut().holds.push(self.heap.borrow_mut().hold(Hold { block, is_saved }));
    }

    fn push(&self, kind: Kind) -> Option<usize> {
        (self.mode.get() != Mode::Forgetting).then(|| self.graph.borrow_mut().push(kind))
    }

    pub fn commit_peak(&self) {
        self.commits.set(self.commits.get() + 1);
        self.heap.borrow_mut().move_peak(&mut self.peak.borrow_mut());
    }
}
