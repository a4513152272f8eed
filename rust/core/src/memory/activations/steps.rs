//! Runs the steps of a program.
//!
//! `None` is the result of a step that Transformers could not run either, such as on sizes that do not go together.

use std::sync::Arc;

use super::arithmetic::{activate, retype};
use super::array::{Array, Dtype};
use super::item::{self, Item};
use super::layout::{Count, Layout};
use super::network::Network;
use crate::memory::model::Part;
use crate::memory::model::program::{Activation, Control, Operator, Program, Step};
use crate::memory::options::Attention;

/// A function with fewer steps runs sooner than it is repeated.
const WORTH_A_TRACE: usize = 20;

/// One call of a program.
pub struct Frame<'a> {
    pub module: &'a Arc<Part>,
    pub variables: Vec<Item>,
}

impl Network {
    pub fn call(&self, program: &Program, module: &Arc<Part>, mut inputs: Vec<Item>) -> Option<Item> {
        if let Some(turned) = self.fused_rotation(program, &inputs) {
            return Some(turned);
        }
        inputs.resize(program.variables.max(inputs.len()), Item::None);
        self.step(&program.body, &mut Frame { module, variables: inputs })
    }

    // Half of all steps are variables and constants, which cost less than a call.
    #[inline(always)]
    pub fn step(&self, step: &Step, frame: &mut Frame) -> Option<Item> {
        match step {
            Step::Variable(number) => Some(frame.variables[*number].clone()),
            Step::Constant(value) => Some(value.into()),
            Step::Call(program, operands) => self.call_with(program, operands, frame),
            Step::Control(control, operands) => self.control(*control, operands, frame),
            Step::Operation(operator, operands) => self.operate(*operator, operands, frame),
        }
    }

    fn call_with(&self, program: &'static Program, operands: &[Step], frame: &mut Frame) -> Option<Item> {
        let mut inputs = Vec::with_capacity(program.variables);
        for operand in operands {
            inputs.push(self.step(operand, frame)?);
        }
        // A temporary would be freed during the call, which a trace does not show.
        let is_held = |operand: &Step| matches!(operand, Step::Variable(_) | Step::Constant(_));
        match operands.iter().all(is_held) && program.length >= WORTH_A_TRACE {
            true => self.call_or_repeat(program, frame.module, &inputs),
            false => self.call(program, frame.module, inputs),
        }
    }

    fn operate<'a>(&self, operator: Operator, operands: &[Step], frame: &mut Frame<'a>) -> Option<Item> {
        let module = frame.module;
        match (operator, operands) {
            (Operator::List, _) => {
                // Only what cannot stop early is collected in one allocation.
                let mut has_failed = false;
                let item = |step| {
                    self.step(step, frame).unwrap_or_else(|| {
                        has_failed = true;
                        Item::None
                    })
                };
                let items = operands.iter().map(item).collect();
                (!has_failed).then_some(Item::List(items))
            }
            (Operator::Part, keys) => {
                let inner = |part: &'a Arc<Part>, key: &Step| match (&**part, key) {
                    (Part::Layers(layers), _) => {
                        layers.makes[*layers.order.get(self.step(key, frame)?.number()? as usize)?].as_ref()
                    }
                    (_, Step::Constant(name)) => part.named(name.as_text()?),
                    _ => part.named(self.step(key, frame)?.text()?),
                };
                Some(Item::Part(Arc::clone(keys.iter().try_fold(module, inner)?)))
            }
            // Most have few operands, which then need no allocation.
            (_, [a]) => self.operation(operator, &[self.step(a, frame)?], module),
            (_, [a, b]) => self.operation(operator, &[self.step(a, frame)?, self.step(b, frame)?], module),
            (_, [a, b, c]) => {
                let operands = [self.step(a, frame)?, self.step(b, frame)?, self.step(c, frame)?];
                self.operation(operator, &operands, module)
            }
            _ => self.operation(operator, &self.operands(operands, frame)?, module),
        }
    }

    /// Runs steps one after another, and gives the result of the last.
    pub fn steps(&self, steps: &[Step], frame: &mut Frame) -> Option<Item> {
        steps.iter().try_fold(Item::None, |earlier, step| {
            drop(earlier);
            self.step(step, frame)
        })
    }

    fn operands(&self, steps: &[Step], frame: &mut Frame) -> Option<Vec<Item>> {
        let mut operands = Vec::with_capacity(steps.len());
        for step in steps {
            operands.push(self.step(step, frame)?);
        }
        Some(operands)
    }

    fn control(&self, control: Control, operands: &[Step], frame: &mut Frame) -> Option<Item> {
        match (control, operands) {
            (Control::Do, steps) => return self.steps(steps, frame),
            (Control::If, [condition, then, otherwise]) => {
                let holds = self.step(condition, frame)?.is_true();
                return self.step(if holds { then } else { otherwise }, frame);
            }
            (Control::InPlace, [Step::Operation(operator, operands)]) => {
                let operands = self.operands(operands, frame)?;
                return match &operands[..] {
                    [left @ Item::Tensor(_), right] => {
                        self.pointwise(*operator, left, right, true).map(Item::from)
                    }
                    _ => self.operation(*operator, &operands, frame.module),
                };
            }
            (Control::Set, [Step::Variable(number), step]) => {
                frame.variables[*number] = self.step(step, frame)?
            }
            (Control::Unpack, [Step::Operation(_, variables), step]) => {
                let whole = self.step(step, frame)?;
                for (at, variable) in variables.iter().enumerate() {
                    let Step::Variable(number) = variable else { return None };
                    frame.variables[*number] = whole.items().get(at)?.clone();
                }
            }
            (Control::Layers, [Step::Variable(counter), list, varying, body @ ..]) => {
                let (Item::Part(list), varying) = (self.step(list, frame)?, self.step(varying, frame)?)
                else {
                    return None;
                };
                let Part::Layers(layers) = &*list else { return None };
                self.layers(layers, varying.items(), true, |layer| {
                    frame.variables[*counter] = Item::Number(Count::of(layer as f64));
                    self.steps(body, frame).map(drop)
                })?;
            }
            (Control::WithoutAutocast, steps) => {
                let before = self.is_autocast_off.replace(true);
                self.steps(steps, frame)?;
                self.is_autocast_off.set(before);
            }
            (Control::WithoutGradients, steps) => {
                drop(self.tape.without_gradients(|| self.steps(steps, frame))?)
            }
            _ => return None,
        }
        Some(Item::None)
    }

    fn operation(&self, operator: Operator, operands: &[Item], module: &Arc<Part>) -> Option<Item> {
        use Operator::{Add, AtMost, Divide, Equals, FloorDivide, Less, Multiply, Subtract};
        if let [Item::Store(_), ..] = operands {
            self.store_uses.set(self.store_uses.get() + 1);
        }
        Some(match (operator, operands) {
            (Operator::Run, [Item::Part(part), pass, arguments @ ..]) => {
                self.run(part, pass.number()? as usize, arguments)?
            }
            (Operator::Weight, [Item::Part(part)]) => {
                self.as_experts_use(module, self.weight_of(part)?).into()
            }
            (Operator::Buffer, [sizes, dtype]) => {
                self.stored(sizes.sizes()?, self.dtype(dtype), false).into()
            }
            (Operator::Dtype, [name]) => {
                Item::Dtype(name.text().map_or(Some(self.dtype(name)), Dtype::named)?)
            }
            (Operator::Attention, []) => Item::Plain(
                match self.attention {
                    Attention::Eager => "eager",
                    Attention::Sdpa => "sdpa",
                    Attention::Flash => "flash_attention_2",
                }
                .into(),
            ),
            (Operator::IsAutocast, []) => self.autocasts().into(),
            (Operator::HasExpertsApart, []) => self.shape.expert_names().is_some().into(),
            (Operator::Empty, [sizes, dtype]) => {
                self.empty(Layout::contiguous(sizes.sizes()?), self.dtype(dtype)).into()
            }
            (Operator::Item, [Item::Store(_), _]) if self.tape.is_recomputing() => {
                // What an earlier checkpointed layer stored needs a gradient, though the first pass kept no record.
                let needing =
                    |x: &Array| Array { tensor: self.tape.require_gradient(x.tensor.clone()), ..x.clone() };
                Item::List(item::apply(operator, operands)?.tensors().map(|x| needing(x).into()).collect())
            }
            (Operator::Put, [_, _, stored]) if self.tape.is_recomputing() => {
                stored.tensors().for_each(|x| self.tape.keep_history(&x.tensor));
                item::apply(operator, operands)?
            }
            (Operator::Cast, [same @ Item::Tensor(x), Item::Dtype(dtype)]) if x.dtype == *dtype => {
                same.clone()
            }
            (Operator::Cat, [parts, dimension]) => self.concatenate(parts, dimension.number()?)?.into(),
            (Operator::Activate, [name, input]) => {
                activate(Activation::named(name.text()?)?, input.tensor()?, self.autocasts()).into()
            }
            (Add | Subtract | Multiply | Divide | FloorDivide | Equals | Less | AtMost, [left, right])
                if left.tensor().or(right.tensor()).is_some() =>
            {
                self.ends_with_adapter.set(self.ends_with_adapter.get() && operator == Add);
                self.pointwise(operator, left, right, false)?.into()
            }
            (_, [Item::Tensor(array), rest @ ..]) => {
                self.on_tensor(operator, array, rest, module).or_else(|| item::apply(operator, operands))?
            }
            _ => item::apply(operator, operands)?,
        })
    }

    fn on_tensor(&self, operator: Operator, x: &Array, rest: &[Item], module: &Part) -> Option<Item> {
        let array = match (operator, rest) {
            (Operator::Shape, []) => return Some(Item::List(x.layout.sizes().map(Item::Number).collect())),
            (Operator::TypeOf, []) => return Some(Item::Dtype(x.dtype)),
            (Operator::NeedsGradient, []) => return Some(x.tensor.needs_gradient().into()),
            (Operator::Split, [sizes, dimension]) => return self.split(x, sizes, dimension.number()?),
            (Operator::Mask, [padding, window]) => return self.mask(x, padding, window.number()),
            (Operator::EmptyLike, [dtype]) => self.empty(
                Layout::following(&[&x.layout]),
                if let Item::Dtype(dtype) = dtype { *dtype } else { x.dtype },
            ),
            (Operator::Detach, []) => Array { tensor: x.tensor.detached(), ..x.clone() },
            (Operator::Cast, [Item::Dtype(dtype)]) => x.cast(*dtype),
            (Operator::Cast, [Item::Tensor(like)]) => x.cast(like.dtype),
            (Operator::Retype, [sizes, Item::Dtype(dtype)]) => retype(x, sizes.sizes()?, *dtype),
            (Operator::Contiguous, []) => x.contiguous(),
            (Operator::Reshape, [sizes]) => x.reshape(sizes.sizes()?),
            (Operator::Expand, [sizes]) => self.expand(x, &sizes.sizes()?)?,
            (Operator::Permute, [order]) => x.permute(&order.sizes()?)?,
            (Operator::Transpose, [first, second]) => x.transpose(first.number()?, second.number()?)?,
            (Operator::Unsqueeze, [dimension]) => x.unsqueeze(dimension.number()?)?,
            (Operator::Item, [keys]) => self.index(x, keys.items())?,
            (Operator::Sum, [sizes]) => self.sum(x, sizes.sizes()?),
            (Operator::Matmul, [right]) => self.matmul(x, right.tensor()?)?,
            (Operator::Kernel, [inputs, saved, scratch @ ..]) => {
                self.kernel(x, inputs, saved, scratch.first().and_then(Item::count))
            }
            (Operator::Attend, [key, value, mask, groups]) => {
                self.attend([x, key.tensor()?, value.tensor()?], mask.tensor(), groups.count()?)?
            }
            (Operator::ExpertsApart, [weights]) => self.experts_apart(module, x, weights.tensor()?)?,
            _ => return None,
        };
        Some(array.into())
    }

    /// The dtype that is given, or else the model's.
    pub fn dtype(&self, given: &Item) -> Dtype {
        if let Item::Dtype(dtype) = given { *dtype } else { Dtype::float_of(self.width()) }
    }
}
