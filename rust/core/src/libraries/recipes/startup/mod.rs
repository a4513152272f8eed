//! Follows the checks that a framework starts with. They are data, which scripts/generate/startup.py describes.
//!
//! A value may be unknown. A branch on one is only perhaps taken: it refuses nothing, and what it changes is unknown.

mod operators;

use foldhash::HashMap;

use super::{Framework, Recipe};
use crate::value::Value;

/// What the checks ask of the launch beside its recipe. `None` is not known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surroundings {
    pub is_zero3: Option<bool>,
    /// A launcher such as torchrun starts the processes.
    pub is_distributed: Option<bool>,
    /// Each process has more than one GPU to itself.
    pub has_several_gpus_each: Option<bool>,
    pub world_size: Option<i64>,
}

/// Something that has a part in a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A key, which may be unset.
    Key(&'static str),
    /// A key that is set inside the section before it.
    Inner(&'static str),
    Zero3(bool),
    Distributed(bool),
    SeveralGpusEach(bool),
    WorldSize(i64),
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The causes of each refusal, in the order that the framework looks at them.
    pub refusals: Vec<Vec<Cause>>,
    keys: HashMap<&'static str, Traced>,
}

/// A value, if it is known, and what it follows from.
#[derive(Clone, Debug, Default)]
struct Traced {
    value: Option<Value>,
    causes: Vec<Cause>,
}

struct Follower<'a> {
    recipe: &'a Recipe,
    surroundings: &'a Surroundings,
    outcome: Outcome,
    /// Any key may have been changed.
    has_forgotten: bool,
    depth: usize,
}

/// One call of a routine.
#[derive(Default)]
struct Frame {
    variables: HashMap<&'static str, Traced>,
    /// Why the routine has not returned so far.
    causes: Vec<Cause>,
    may_have_returned: bool,
}

/// Routines call each other a few levels deep. One that called itself would never end.
const DEEPEST_CALL: usize = 16;

pub fn follow(recipe: &Recipe, surroundings: &Surroundings) -> Outcome {
    let mut follower =
        Follower { recipe, surroundings, outcome: Outcome::default(), has_forgotten: false, depth: 0 };
    follower.call(recipe.command, Some(&[]));
    follower.outcome
}

impl Outcome {
    /// What the checks have made of a key, if they have touched it. `Some(None)` is not known.
    pub fn changed(&self, name: &str) -> Option<Option<Value>> {
        self.keys.get(name).map(|traced| traced.value.clone())
    }
}

impl Traced {
    fn truth(&self) -> Option<bool> {
        self.value.as_ref().map(Value::is_truthy)
    }
}

fn joined(first: &[Cause], second: &[Cause]) -> Vec<Cause> {
    first.iter().chain(second.iter().filter(|cause| !first.contains(cause))).copied().collect()
}

/// The name and the operands of a step or an expression.
fn parts(value: &'static Value) -> Option<(&'static str, &'static [Value])> {
    let (name, operands) = value.as_list()?.split_first()?;
    Some((name.as_text()?, operands))
}

impl Follower<'_> {
    /// `path` is why this point is reached, or `None` if it only perhaps is.
    fn call(&mut self, routine: &str, path: Option<&[Cause]>) {
        let steps = self.recipe.schema().and_then(|schema| schema.row("startup", routine).list("steps"));
        if self.depth < DEEPEST_CALL {
            self.depth += 1;
            self.run(steps.unwrap_or_default(), path, &mut Frame::default());
            self.depth -= 1;
        }
    }

    /// Runs some steps, and tells whether they end in a return.
    fn run(&mut self, steps: &'static [Value], path: Option<&[Cause]>, frame: &mut Frame) -> bool {
        for step in steps.iter().filter_map(parts) {
            let here = path.filter(|_| !frame.may_have_returned).map(|path| joined(&frame.causes, path));
            match step {
                ("if", [test, Value::List(then), Value::List(otherwise)]) => {
                    if self.branch(test, [then, otherwise], here.as_deref(), frame) {
                        return true;
                    }
                }
                ("set", [Value::Text(name), value]) => self.set(name, value, here.as_deref(), frame),
                ("refuse", _) => self.outcome.refusals.extend(here),
                ("call", [Value::Text(routine)]) => self.call(routine, here.as_deref()),
                ("return", _) => return true,
                _ => {
                    self.has_forgotten = true;
                    self.outcome.keys.values_mut().for_each(|traced| traced.value = None);
                }
            }
        }
        false
    }

    fn branch(
        &mut self,
        test: &'static Value,
        [then, otherwise]: [&'static [Value]; 2],
        path: Option<&[Cause]>,
        frame: &mut Frame,
    ) -> bool {
        let test = self.evaluate(test, frame);
        let Some(holds) = test.truth() else {
            let returns = [then, otherwise].map(|steps| self.run(steps, None, frame));
            frame.may_have_returned |= returns.contains(&true);
            return returns == [true, true];
        };
        let (taken, other) = if holds { (then, otherwise) } else { (otherwise, then) };
        if other.last().and_then(parts).is_some_and(|(name, _)| name == "return") {
            frame.causes = joined(&frame.causes, &test.causes);
        }
        self.run(taken, path.map(|path| joined(path, &test.causes)).as_deref(), frame)
    }

    fn set(&mut self, name: &'static str, value: &'static Value, path: Option<&[Cause]>, frame: &mut Frame) {
        let (old, new) = (self.named(name, frame), self.evaluate(value, frame));
        let new = match path {
            _ if new.value == old.value && new.value.is_some() => return,
            Some(path) => Traced { causes: joined(path, &new.causes), ..new },
            None => Traced::default(),
        };
        if name.starts_with('$') { &mut frame.variables } else { &mut self.outcome.keys }.insert(name, new);
    }

    /// The value of a variable or a key, after conversion and defaults.
    fn named(&self, name: &'static str, frame: &Frame) -> Traced {
        if name.starts_with('$') {
            return frame.variables.get(name).cloned().unwrap_or_default();
        }
        let key = self.recipe.key(name);
        let default =
            key.filter(|key| key.facts.get("default_is_computed").is_none()).map(|key| key.default.clone());
        let mut traced = self.written(name, default);
        if let (Framework::Axolotl, Some(key), Some(_)) = (self.recipe.framework, key, self.recipe.get(name))
        {
            traced.value = traced.value.and_then(|value| key.read(&value).ok());
        }
        // A key may also be written under its alias.
        let is_aliased = key.and_then(|key| key.alias).is_some_and(|alias| self.recipe.get(alias).is_some());
        if key.is_none() && !self.outcome.keys.contains_key(name) || is_aliased {
            traced.value = None;
        }
        traced
    }

    /// A key as it is written, or as an earlier step has set it.
    fn written(&self, name: &'static str, default: Option<Value>) -> Traced {
        self.outcome.keys.get(name).cloned().unwrap_or_else(|| {
            let value = match self.recipe.get(name) {
                Some(given) => given.value.value().cloned(),
                None => default.filter(|_| self.recipe.may_have_more.is_none()),
            };
            Traced { value: value.filter(|_| !self.has_forgotten), causes: vec![Cause::Key(name)] }
        })
    }

    fn evaluate(&self, expression: &'static Value, frame: &Frame) -> Traced {
        let Some((operator, operands)) = parts(expression) else {
            return Traced { value: Some(expression.clone()), causes: Vec::new() };
        };
        let each = operands.iter().map(|operand| self.evaluate(operand, frame));
        match (operator, operands) {
            ("key", [Value::Text(name)]) => self.named(name, frame),
            ("written", [Value::Text(name), default]) => {
                self.written(name, self.evaluate(default, frame).value)
            }
            ("fact", [Value::Text(name)]) => self.fact(name),
            ("and" | "or", _) => operators::first_with_truth(each, operator == "or"),
            ("filter", _) => operators::filtered(&each.collect::<Vec<_>>()),
            ("in", [Value::Text(name), _]) | ("item", [_, Value::Text(name), _]) => {
                let operands: Vec<_> = each.collect();
                let section = &operands[usize::from(operator == "in")];
                let is_set =
                    section.value.as_ref().and_then(Value::as_map).is_some_and(|map| map.get(name).is_some());
                let mut result = operators::applied(operator, &operands);
                result.causes.extend(is_set.then_some(Cause::Inner(name)));
                result
            }
            _ => operators::applied(operator, &each.collect::<Vec<_>>()),
        }
    }

    fn fact(&self, name: &str) -> Traced {
        if name == "world_size" {
            let size = self.surroundings.world_size;
            return Traced {
                value: size.map(Value::Int),
                causes: Vec::from_iter(size.map(Cause::WorldSize)),
            };
        }
        let (holds, cause): (_, fn(bool) -> Cause) = match name {
            "zero3" => (self.surroundings.is_zero3, Cause::Zero3),
            "distributed" => (self.surroundings.is_distributed, Cause::Distributed),
            _ => (self.surroundings.has_several_gpus_each, Cause::SeveralGpusEach),
        };
        Traced { value: holds.map(Value::Bool), causes: Vec::from_iter(holds.map(cause)) }
    }
}
