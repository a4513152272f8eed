//! Works out the formulas of the data.
//!
//! A text names a setting, and a list is an operator with its operands.

use std::cell::Cell;

use super::config::Config;
use super::operators::apply;
use super::program::Activation;
use super::{GIVE_A_COUNT, LARGEST_SIZE, MOST_LAYERS};
use crate::error::{Error, Result};
use crate::text::brief;
use crate::value::Value;

pub type Formula = &'static Value;

/// What a formula can refer to.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub config: &'a Config,
    /// The counter of the innermost loop.
    pub index: Option<&'a Index<'a>>,
    /// Nobody will read an error, so its key is not looked for.
    pub is_quiet: bool,
}

pub struct Index<'a> {
    /// How many loops lay around this one in the source.
    level: i64,
    value: u64,
    outer: Option<&'a Index<'a>>,
    reads: Cell<usize>,
}

/// A formula's operator and operands. Anything but a list has neither.
pub fn call(formula: &Value) -> (&str, &[Value]) {
    match formula.as_list() {
        Some([operator, operands @ ..]) => (name(operator), operands),
        _ => ("", &[]),
    }
}

/// A text, quoted or not.
pub fn name(operand: &Value) -> &str {
    let unquoted = operand.as_list().and_then(<[Value]>::last).unwrap_or(operand);
    unquoted.as_text().expect("the data has a name here")
}

impl<'a> Scope<'a> {
    pub fn of(config: &'a Config) -> Self {
        Self { config, index: None, is_quiet: false }
    }

    /// The counter of a loop inside this scope.
    pub fn inner_index(&self, level: i64, value: u64) -> Index<'a> {
        Index { level, value, outer: self.index, reads: Cell::new(0) }
    }

    /// How often formulas have read the counters of the loops around it.
    pub fn index_reads(&self) -> usize {
        self.indices().map(|index| index.reads.get()).sum()
    }

    fn indices(&self) -> impl Iterator<Item = &'a Index<'a>> {
        std::iter::successors(self.index, |index| index.outer)
    }

    #[inline]
    pub fn value(&self, formula: Formula) -> Result<Value> {
        match formula {
            Value::Text(setting) => self.config.setting_in(setting, self.is_quiet),
            Value::List(_) => self.operation(formula),
            constant => Ok(constant.clone()),
        }
    }

    /// For a formula that may fail where its value is not used.
    pub fn attempt(&self, formula: Formula) -> Option<Value> {
        Scope { is_quiet: true, ..*self }.value(formula).ok()
    }

    pub fn holds(&self, formula: Formula) -> Result<bool> {
        Ok(self.value(formula)?.is_truthy())
    }

    /// One dimension of a tensor.
    pub fn size(&self, formula: Formula) -> Result<u64> {
        self.at_most(LARGEST_SIZE, formula)
    }

    /// The number of turns of a loop.
    pub fn turns(&self, formula: Formula) -> Result<u64> {
        self.at_most(MOST_LAYERS, formula)
    }

    /// Fails with the first of these formulas that does.
    pub fn check(&self, checks: &'static [Value]) -> Result<()> {
        checks.iter().try_for_each(|check| self.value(check).map(drop))
    }

    fn at_most(&self, most: u64, formula: Formula) -> Result<u64> {
        let value = self.value(formula)?;
        let size = value.as_whole().and_then(|size| u64::try_from(size).ok()).filter(|size| *size <= most);
        size.ok_or_else(|| {
            let made = brief(&value.to_string()).to_string();
            self.blame(
                formula,
                format!("leads to a size of {made}, which must be a whole number from 0 to {most}"),
            )
        })
    }

    fn operation(&self, formula: Formula) -> Result<Value> {
        Ok(match call(formula) {
            ("quote", [constant]) => constant.clone(),
            ("field", [field]) => self.config.field(name(field))?,
            ("has", [field]) => self.config.has(name(field)).into(),
            ("section", [key, inner]) => {
                Scope { config: &*self.config.section(name(key))?, ..*self }.value(inner)?
            }
            ("index", [Value::Int(level)]) => {
                let index = self.indices().find(|index| index.level == *level);
                index.inspect(|index| index.reads.set(index.reads.get() + 1));
                Value::Int(index.map_or(0, |index| index.value as i64))
            }
            ("if", [condition, then, otherwise]) => {
                self.value(if self.holds(condition)? { then } else { otherwise })?
            }
            (operator @ ("and" | "or" | "else"), [first, second]) => {
                let first = self.value(first)?;
                let goes_on = if operator == "else" {
                    first.is_null()
                } else {
                    first.is_truthy() == (operator == "and")
                };
                if goes_on { self.value(second)? } else { first }
            }
            ("list", items) => Value::List(items.iter().map(|item| self.value(item)).collect::<Result<_>>()?),
            ("map", entries) => {
                let entry = |entry: &'static [Value]| Ok((name(&entry[0]), self.value(&entry[1])?));
                Value::Map(entries.chunks_exact(2).map(entry).collect::<Result<_>>()?)
            }
            ("each", [Value::Int(level), turns, item, is_kept]) => self.each(*level, turns, item, is_kept)?,
            ("maybe", [inner]) => self.attempt(inner).unwrap_or_default(),
            ("trait", _) => Value::Null,
            (operator @ ("activation" | "divides" | "refuse" | "not_covered"), operands) => {
                self.guard(operator, operands).map(|()| Value::Null)?
            }
            (operator, [first, rest @ ..]) => {
                let first = self.value(first)?;
                let result = match rest {
                    [] => apply(operator, &first, &Value::Null, &Value::Null),
                    [second] => apply(operator, &first, &self.value(second)?, &Value::Null),
                    [second, third, ..] => apply(operator, &first, &self.value(second)?, &self.value(third)?),
                };
                result.ok_or_else(|| {
                    self.blame(formula, "Transformers cannot work out the model from this value")
                })?
            }
            _ => panic!("the data has no formula like {formula}"),
        })
    }

    fn each(&self, level: i64, turns: Formula, item: Formula, is_kept: Formula) -> Result<Value> {
        let mut items = Vec::new();
        for value in 0..self.turns(turns)? {
            let scope = Scope { index: Some(&self.inner_index(level, value)), ..*self };
            if scope.holds(is_kept)? {
                items.push(scope.value(item)?);
            }
        }
        Ok(Value::List(items.into()))
    }

    /// The operators that refuse a config.
    fn guard(&self, operator: &str, operands: &'static [Value]) -> Result<()> {
        let subject = &operands[0];
        // Python may never reach the part of a condition that fails here.
        let value = if operator == "refuse" {
            self.attempt(subject).unwrap_or_default()
        } else {
            self.value(subject)?
        };
        let cause = match (operator, operands) {
            ("activation", _) if value.as_text().and_then(Activation::named).is_none() => {
                format!("the activation {} is not covered; {GIVE_A_COUNT}", brief(&value.to_string()))
            }
            ("divides", [_, whole]) => {
                let amount = self.value(whole)?;
                if apply("%", &amount, &value, &Value::Null) == Some(Value::Int(0)) {
                    return Ok(());
                }
                format!("{value} does not divide {}, which is {amount}", self.suspect(whole))
            }
            ("refuse", _) if value.is_truthy() => "Transformers runs no model with this value".to_owned(),
            ("not_covered", _) if value.is_truthy() => {
                format!("what the model does with this value is not covered; {GIVE_A_COUNT}")
            }
            _ => return Ok(()),
        };
        Err(self.blame(subject, cause))
    }

    pub fn blame(&self, formula: Formula, cause: impl Into<String>) -> Error {
        Error::config(if self.is_quiet { String::new() } else { self.suspect(formula) }, cause)
    }

    /// The key that a faulty result most likely comes from: one that the file has, with the most extreme value.
    fn suspect(&self, formula: Formula) -> String {
        let mut found = Vec::new();
        fields_of(formula, self.config, &mut found);
        let oddness = |value: &Value| match value.as_number() {
            Some(number) if number > 0.0 => number,
            _ => f64::INFINITY,
        };
        let first_of_the_oddest = found.into_iter().rev().max_by(|(_, a_is_given, a), (_, b_is_given, b)| {
            a_is_given.cmp(b_is_given).then(oddness(a).total_cmp(&oddness(b)))
        });
        first_of_the_oddest.map_or_else(|| self.config.key("model_type"), |(key, ..)| key)
    }
}

/// Collects the key of each field that a formula reads, with whether the file has it, and its value.
fn fields_of(formula: Formula, config: &Config, found: &mut Vec<(String, bool, Value)>) {
    let mut note = |field| {
        found.push((config.key(field), config.has(field), config.field(field).unwrap_or(Value::Null)));
    };
    match (formula.as_text(), call(formula)) {
        (Some(setting), _) => match config.family.derived.get(setting) {
            Some(derived) if !config.has(setting) => fields_of(derived, config, found),
            _ => note(setting),
        },
        (_, ("field" | "has", [field])) => note(name(field)),
        (_, ("section", [key, inner])) => {
            config.section(name(key)).into_iter().for_each(|section| fields_of(inner, &section, found));
        }
        (_, ("quote", _)) => {}
        (_, ("if", [condition, then, otherwise])) => {
            [then, otherwise, condition].into_iter().for_each(|operand| fields_of(operand, config, found));
        }
        (_, (_, operands)) => operands.iter().for_each(|operand| fields_of(operand, config, found)),
    }
}
