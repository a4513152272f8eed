//! Calls a program, unless it has run on like inputs in a like module. Most norms and feed-forward layers have.

use std::sync::Arc;

use smallvec::SmallVec;

use super::array::{Array, Dtype};
use super::item::Item;
use super::layout::Layout;
use super::network::Network;
use super::tape::{Tensor, Trace};
use crate::memory::model::program::Program;
use crate::memory::model::{Part, Role};
use crate::value::Value;

type Tensors<'a> = SmallVec<[&'a Tensor; 8]>;

/// A call that has run.
pub struct Call {
    program: &'static Program,
    module: Arc<Part>,
    /// What the network's switches were before it, and the one that it may turn.
    switches: [bool; 3],
    ends_with_adapter: bool,
    arguments: Vec<Form>,
    result: Form,
    /// Its outputs are the tensors of the result, and then the casts that autocast keeps.
    trace: Trace,
}

/// An item without its tensors.
enum Form {
    Tensor(Layout, Dtype),
    List(Vec<Form>),
    /// The mapping that layers share. A call that uses it is not repeated.
    Store,
    Other(Item),
}

impl Network {
    /// The arguments stay alive meanwhile, as they do in torch's `Module.__call__`.
    pub fn call_holding(
        &self,
        program: &'static Program,
        module: &Arc<Part>,
        arguments: &[Item],
    ) -> Option<Item> {
        let mut variables = Vec::with_capacity(program.variables);
        variables.extend_from_slice(arguments);
        self.call(program, module, variables)
    }

    /// The same, unless the trace of an earlier call can stand in.
    pub fn call_or_repeat(
        &self,
        program: &'static Program,
        module: &Arc<Part>,
        arguments: &[Item],
    ) -> Option<Item> {
        let mut inputs = Tensors::new();
        arguments.iter().for_each(|argument| find_tensors(argument, &mut inputs));
        let switches =
            [&self.is_frozen, &self.is_autocast_off, &self.ends_with_adapter].map(|switch| switch.get());
        let is_like = |call: &&Call| {
            std::ptr::eq(call.program, program)
                && call.switches == switches
                && self.tape.can_repeat(&call.trace, &inputs)
                && Form::describe(&call.arguments, arguments)
                && self.serve_alike(program, &call.module, module)
        };
        if let Some(call) = self.calls.borrow().iter().find(is_like) {
            let mut outputs = self.tape.repeat(&call.trace, &inputs).into_iter();
            let result = call.result.filled(&mut outputs);
            self.casts.borrow_mut().extend(outputs);
            self.ends_with_adapter.set(call.ends_with_adapter);
            return result;
        }

        let run = || self.call_holding(program, module, arguments);
        if !self.serve_alike(program, module, module) {
            return run();
        }
        let (start, first_cast, store_uses) =
            (self.tape.start_trace(), self.casts.borrow().len(), self.store_uses.get());
        let result = run()?;
        if self.store_uses.get() != store_uses || has_store(&result) {
            self.tape.drop_trace(start);
            return Some(result);
        }
        let (casts, mut outputs) = (self.casts.borrow(), Tensors::new());
        find_tensors(&result, &mut outputs);
        outputs.extend(&casts[first_cast..]);
        if let Some(trace) = self.tape.end_trace(start, &inputs, &outputs) {
            self.calls.borrow_mut().push(Call {
                program,
                module: Arc::clone(module),
                switches,
                ends_with_adapter: self.ends_with_adapter.get(),
                arguments: arguments.iter().map(Form::of).collect(),
                result: Form::of(&result),
                trace,
            });
        }
        drop(outputs);
        Some(result)
    }

    /// Whether two modules are alike in what a program uses of them.
    fn serve_alike(&self, program: &Program, a: &Part, b: &Part) -> bool {
        if is_same_and_plain(a, b) {
            return true;
        }
        let is_alike = |name: &Value| match name.as_text().map(|name| (a.named(name), b.named(name))) {
            Some((Some(a), Some(b))) => self.are_alike(a, b),
            both => matches!(both, Some((None, None))),
        };
        let are_experts = |part: &Part| matches!(part, Part::Module(module) if module.role == Role::Experts);
        are_experts(a) == are_experts(b)
            && program.parts.as_ref().map_or_else(|| self.are_alike(a, b), |names| names.iter().all(is_alike))
    }

    /// Whether two parts run alike. One with an embedding or a loop over layers does more than a trace holds.
    fn are_alike(&self, a: &Part, b: &Part) -> bool {
        let lora = self.forward.lora.as_ref();
        let are_adapted_alike =
            |a: &str, b: &str| a == b || lora.is_none_or(|lora| lora.adapts(a) == lora.adapts(b));
        match (a, b) {
            _ if is_same_and_plain(a, b) => true,
            (Part::Linear(a), Part::Linear(b)) => {
                (a.inputs, a.outputs) == (b.inputs, b.outputs) && are_adapted_alike(&a.path, &b.path)
            }
            (
                Part::Tensor { path, shape, is_fp32, is_fixed },
                Part::Tensor { path: b_path, shape: b_shape, is_fp32: b_fp32, is_fixed: b_fixed },
            ) => (shape, is_fp32, is_fixed) == (b_shape, b_fp32, b_fixed) && are_adapted_alike(path, b_path),
            (Part::Module(a), Part::Module(b)) => {
                // Experts that are linear layers have no parts of their own to tell their adapters by.
                (a.role, a.parts.len()) == (b.role, b.parts.len())
                    && a.passes == b.passes
                    && self.fused(a) == self.fused(b)
                    && (a.role != Role::Experts || a.path == b.path)
                    && a.parts.iter().zip(&b.parts).all(|(a, b)| a.0 == b.0 && self.are_alike(&a.1, &b.1))
            }
            _ => false,
        }
    }
}

fn is_same_and_plain(a: &Part, b: &Part) -> bool {
    std::ptr::eq(a, b) && a.is_plain()
}

fn find_tensors<'a>(item: &'a Item, found: &mut Tensors<'a>) {
    match item {
        Item::Tensor(array) => found.push(&array.tensor),
        Item::List(items) => items.iter().for_each(|item| find_tensors(item, found)),
        _ => {}
    }
}

fn has_store(item: &Item) -> bool {
    matches!(item, Item::Store(_)) || matches!(item, Item::List(items) if items.iter().any(has_store))
}

impl Form {
    fn of(item: &Item) -> Self {
        match item {
            Item::Tensor(array) => Self::Tensor(array.layout.clone(), array.dtype),
            Item::List(items) => Self::List(items.iter().map(Self::of).collect()),
            Item::Store(_) => Self::Store,
            _ => Self::Other(item.clone()),
        }
    }

    fn describe(forms: &[Self], items: &[Item]) -> bool {
        let describes = |pair: (&Self, &Item)| match pair {
            (Self::Tensor(layout, dtype), Item::Tensor(array)) => {
                *dtype == array.dtype && *layout == array.layout
            }
            (Self::List(forms), Item::List(items)) => Self::describe(forms, items),
            (Self::Store, Item::Store(_)) => true,
            (Self::Other(own), item) => own == item,
            _ => false,
        };
        forms.len() == items.len() && forms.iter().zip(items).all(describes)
    }

    fn filled(&self, tensors: &mut impl Iterator<Item = Tensor>) -> Option<Item> {
        Some(match self {
            Self::Tensor(layout, dtype) => {
                Array { tensor: tensors.next()?, layout: layout.clone(), dtype: *dtype }.into()
            }
            Self::List(forms) => {
                Item::List(forms.iter().map(|form| form.filled(tensors)).collect::<Option<_>>()?)
            }
            Self::Store => return None,
            Self::Other(item) => item.clone(),
        })
    }
}
