//! A model's forward pass, module by module.
//!
//! A function borrows what Python's caller would keep alive during the call.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::arithmetic::rows_of;
use super::array::{Array, Dtype};
use super::fused::Fused;
use super::heap::Size;
use super::item::Item;
use super::layout::{Count, Layout, Sizes};
use super::ops::FP32;
use super::repeats::Call;
use super::tape::Gradient::Fresh;
use super::tape::{Tape, Tensor};
use super::{Variant, Widths};
use crate::memory::model::{Instance, Part, Pass, Patches, Role, Shape};
use crate::memory::options::Attention;
use crate::memory::workload::Forward;

pub const INDEX_BYTES: f64 = 8.0;
pub const HALF: f64 = 2.0;

pub struct Network {
    pub shape: Shape,
    pub forward: Forward,
    pub variant: Variant,
    /// What the model runs, which is eager attention where Transformers has no SDPA for it.
    pub attention: Attention,
    /// The casts of trained weights, which autocast keeps until the forward pass ends.
    pub casts: RefCell<Vec<Tensor>>,
    /// What Liger replaces in the layers, if the run has it.
    pub patches: Option<&'static Patches>,
    pub calls: RefCell<Vec<Call>>,
    /// How often the layers have read or written the mapping that they share.
    pub store_uses: Cell<usize>,
    pub tape: Rc<Tape>,
    pub itself: Weak<Self>,
    /// The embedding's weight, which the output layer may share.
    table: OnceCell<Tensor>,
    /// Whether the running part is frozen, and so without adapters too.
    pub is_frozen: Cell<bool>,
    /// Whether the running module is a subclass of the embedding, which has the same path as the table inside it.
    is_embedding: Cell<bool>,
    pub is_autocast_off: Cell<bool>,
    /// Whether the next layer's input does.
    pub input_needs_gradient: Cell<bool>,
    /// Whether the running layer is the only one of its kind that runs, so that a trace of it would serve no other.
    pub is_layer_alone: Cell<bool>,
    /// Whether only sums have followed the last adapter.
    pub ends_with_adapter: Cell<bool>,
}

impl Network {
    pub fn new(shape: &Shape, forward: &Forward, variant: Variant) -> Rc<Self> {
        let is_eager = forward.attention == Attention::Sdpa && shape.lacks_sdpa();
        Rc::new_cyclic(|itself| Self {
            shape: shape.clone(),
            forward: forward.clone(),
            variant,
            attention: if is_eager { Attention::Eager } else { forward.attention },
            casts: RefCell::default(),
            patches: variant.liger.and_then(|liger| shape.layer_patches(liger)),
            calls: RefCell::default(),
            store_uses: Cell::default(),
            tape: Tape::new(variant.older.is_reentrant),
            itself: Weak::clone(itself),
            table: OnceCell::new(),
            is_frozen: Cell::default(),
            is_embedding: Cell::default(),
            is_autocast_off: Cell::default(),
            input_needs_gradient: Cell::default(),
            is_layer_alone: Cell::default(),
            ends_with_adapter: Cell::default(),
        })
    }

    /// The forward pass. Returns the loss and the batch, which the caller keeps.
    pub fn loss(&self) -> Option<(Tensor, [Item; 2])> {
        let samples = Count { each: 1.0, is_per_sample: !self.variant.is_single_sample };
        let batch = |dtype| {
            self.empty(Layout::contiguous([samples, Count::of(self.forward.seq_len as f64)]), dtype).into()
        };
        let batch = [batch(Dtype::Int64), if self.forward.padded { batch(Dtype::Bool) } else { Item::None }];
        let hidden = rows_of(self.run(&self.shape.model, 0, &batch)?.tensor()?)?;
        self.is_frozen.set(self.forward.frozen.head);
        let loss = self.head_and_loss(&hidden, self.table.get()?.clone());
        self.is_frozen.set(false);
        Some((loss, batch))
    }

    /// What the model does to the result of its output layer, such as capping it.
    pub fn after_head(&self, logits: Tensor) -> Tensor {
        let samples = Count { each: 1.0, is_per_sample: !self.variant.is_single_sample };
        let sizes = [samples, Count::of(self.forward.seq_len as f64), Count::of(self.shape.vocab as f64)];
        let (tape, extent) = (Rc::clone(logits.tape()), logits.extent);
        let Part::Module(model) = &*self.shape.model else { return logits };
        let result = model.passes.get(1).and_then(|pass| {
            let inputs = inputs_of(pass, &[Array::of_floats(logits, sizes).into()]);
            self.call(pass.program, &self.shape.model, inputs)
        });
        result
            .as_ref()
            .and_then(Item::tensor)
            .map_or_else(|| tape.constant(extent), |result| result.tensor.clone())
    }

    /// Calls a part.
    pub fn run(&self, part: &Arc<Part>, pass: usize, arguments: &[Item]) -> Option<Item> {
        let (path, result) = match &**part {
            Part::Linear(linear) => {
                let input = arguments.first()?.tensor()?;
                let mut sizes: Sizes = input.layout.sizes().collect();
                *sizes.last_mut()? = Count::of(linear.outputs as f64);
                self.ends_with_adapter.set(self.lora(linear).is_some());
                let mut output = if linear.inputs * linear.outputs == 0 {
                    self.kernel(
                        &self.empty(Layout::contiguous(sizes), input.dtype),
                        &arguments[0],
                        &Item::None,
                        None,
                    )
                } else {
                    Array::of_floats(self.project(linear, &rows_of(input)?), sizes)
                };
                output.tensor.extent.count = self.size(output.layout.count());
                return Some(output.into());
            }
            Part::Embedding { path, size, .. } => {
                let (ids, table) = (arguments.first()?.tensor()?, self.weight_of(part)?);
                let layout = Layout::contiguous(ids.layout.sizes().chain([Count::of(*size as f64)]));
                let tensor = self.tape.apply(
                    self.extent(&layout, table.dtype),
                    &[(&table.tensor, Fresh)],
                    &[&ids.tensor],
                );
                (path, Array { tensor, layout, dtype: table.dtype }.into())
            }
            Part::Module(module) => {
                let was_embedding = self.is_embedding.replace(module.path == self.shape.embedding);
                let result = self.module(part, module, pass, arguments)?;
                self.is_embedding.set(was_embedding);
                (&module.path, result)
            }
            _ => return None,
        };
        if *path != self.shape.embedding || self.is_embedding.get() {
            return Some(result);
        }
        let mut embedded = result.tensor()?.clone();
        if self.variant.checkpointing {
            // For checkpointing, Transformers makes the embedding's output need a gradient.
            embedded.tensor = self.tape.require_gradient(embedded.tensor);
        }
        self.with_images(&embedded).map(Item::from)
    }

    fn module(&self, part: &Arc<Part>, module: &Instance, pass: usize, arguments: &[Item]) -> Option<Item> {
        let result = match self.fused(module) {
            // A norm with a second argument is gated, which no kernel here does.
            Some(kernel) if kernel == Fused::Experts || arguments.len() == 1 => {
                self.run_fused(kernel, module, arguments)?
            }
            _ if module.role == Role::Layer && self.variant.checkpointing => {
                self.checkpointed(part, module.passes.get(pass)?, arguments)?
            }
            _ => {
                let pass = module.passes.get(pass)?;
                let joined = (!pass.settings.is_empty()).then(|| inputs_of(pass, arguments));
                let inputs = joined.as_deref().unwrap_or(arguments);
                match module.role == Role::Layer && self.is_layer_alone.get() {
                    true => self.call_holding(pass.program, part, inputs)?,
                    false => self.call_or_repeat(pass.program, part, inputs)?,
                }
            }
        };
        if module.role == Role::Layer {
            self.input_needs_gradient.set(result.tensors().any(|output| output.tensor.needs_gradient()));
        }
        Some(result)
    }

    /// A parameter as a step sees it.
    pub fn weight_of(&self, part: &Part) -> Option<Array> {
        let (sizes, dtype) = (
            |shape: &[u64]| Sizes::from_iter(shape.iter().map(|size| Count::of(*size as f64))),
            self.dtype(&Item::None),
        );
        Some(match part {
            Part::Linear(linear) => {
                self.stored(sizes(&[linear.outputs, linear.inputs]), dtype, self.is_trained())
            }
            Part::Embedding { path, rows, size } if *path == self.shape.embedding => {
                let frozen = self.forward.frozen;
                let is_trained = self.is_trained() && !frozen.embeddings && !(frozen.head && self.shape.tied);
                let table = self.table.get_or_init(|| {
                    self.tape.parameter(*rows as f64 * *size as f64, self.width(), is_trained)
                });
                Array::of_floats(table.clone(), sizes(&[*rows, *size]))
            }
            Part::Embedding { rows, size, .. } => {
                self.stored(sizes(&[*rows, *size]), dtype, self.is_trained())
            }
            Part::Tensor { path, shape, is_fp32, is_fixed } => {
                let mut weight = self.stored(
                    sizes(shape),
                    if *is_fp32 { Dtype::Float32 } else { dtype },
                    self.is_trained() && !is_fixed,
                );
                let lora = self.forward.lora.as_ref().filter(|_| !self.is_frozen.get());
                if let Some(matrices) = lora.and_then(|lora| lora.matrices_at(path, shape)) {
                    // PEFT adapts a bare parameter by making a copy of it that has the update added.
                    let matrix = |[rows, columns]: [u64; 2]| {
                        self.tape.parameter(rows as f64 * columns as f64, self.variant.adapters, true)
                    };
                    let [a, b] = matrices.map(|shape| matrix(shape).cast(weight.tensor.width()));
                    weight.tensor =
                        self.tape.apply(weight.tensor.extent, &[(&a, Fresh), (&b, Fresh)], &[&a, &b]);
                }
                weight
            }
            _ => return None,
        })
    }

    pub fn autocasts(&self) -> bool {
        self.variant.autocasts && !self.is_autocast_off.get()
    }

    /// The bytes of one weight.
    pub fn width(&self) -> f64 {
        if self.variant.widths == Widths::Half { HALF } else { FP32 }
    }

    /// A parameter of the model itself, which LoRA freezes.
    pub fn weight(&self, count: u64) -> Tensor {
        self.tape.parameter(count as f64, self.width(), self.is_trained())
    }

    pub fn per_token(&self, count: u64) -> Size {
        Size::per_sample(self.forward.seq_len as f64 * count as f64)
    }
}

/// What the program of a pass takes.
pub fn inputs_of(pass: &Pass, arguments: &[Item]) -> Vec<Item> {
    arguments.iter().cloned().chain(pass.settings.iter().map(Item::from)).collect()
}
