//! `export`, `declare`, `local`, `readonly` and `unset`.

use std::sync::Arc;

use super::Flags;
use crate::shell::parse::is_name;
use crate::shell::parse::tree::RawWord;
use crate::shell::run::{Setting, Shell};
use crate::shell::state::{Status, Value, Variable};
use crate::shell::text::{HoleKind, Text};
use crate::shell::trace::Place;
use crate::shell::word::Word;

pub const DECLARATIONS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

enum Operand {
    Setting(Setting, Place),
    Word(Word),
}

impl Shell<'_> {
    /// A declaration as written, whose assignments are not split into words.
    pub fn declare_raw(&mut self, builtin: &str, raw: &[RawWord]) {
        let mut operands = Vec::new();
        for word in raw {
            match word
                .assignment
                .as_ref()
                .filter(|assignment| !assignment.name.is_empty() && !self.has_braces(word))
            {
                Some(assignment) => operands
                    .push(Operand::Setting(self.expand_assignment(assignment), self.place(&word.span))),
                None => operands
                    .extend(self.expand_words(std::slice::from_ref(word)).into_iter().map(Operand::Word)),
            }
        }
        if self.goes_on() {
            self.declare(builtin, operands);
        }
    }

    pub(super) fn declare_words(&mut self, builtin: &str, words: &[Word]) {
        self.declare(builtin, words.iter().cloned().map(Operand::Word).collect());
    }

    fn declare(&mut self, builtin: &str, operands: Vec<Operand>) {
        let (mut on, mut off) = (String::new(), String::new());
        on.extend(
            [("export", 'x'), ("readonly", 'r')]
                .iter()
                .filter(|(name, _)| *name == builtin)
                .map(|(_, flag)| flag),
        );
        for operand in operands {
            let (name, setting) = match operand {
                Operand::Setting(setting, place) => {
                    self.here = place;
                    (setting.name.to_string(), Some(setting))
                }
                Operand::Word(word) => match (word.value.as_str(), word.value.as_str().split_once('=')) {
                    ("-n", _) if builtin == "export" => {
                        (on, off) = (String::new(), "x".into());
                        continue;
                    }
                    (flags, _) if flags.starts_with(['-', '+']) => {
                        if flags.starts_with('-') { &mut on } else { &mut off }.push_str(&flags[1..]);
                        continue;
                    }
                    (_, Some((name, value))) => {
                        (name.into(), Some(Setting::new(name, word.value.part(value))))
                    }
                    (name, None) => (name.into(), None),
                },
            };
            if on.contains(['p', 'F']) || (on.contains('f') && builtin != "export") {
                self.print(&Text::unknown(
                    format!("the output of `{builtin}` is not followed"),
                    HoleKind::Any,
                ));
                self.state.status = Status::Unknown;
            } else if on.contains('f') {
                Arc::make_mut(&mut self.state.functions)
                    .entry(name.into())
                    .and_modify(|function| function.is_exported = true);
            } else if name.contains('\0') {
                self.gap(format!("what `{builtin}` sets is not known"));
                self.state.unread_file = Some(format!("the `{builtin}` on line {}", self.here.line()).into());
            } else if is_name(&name) {
                let is_local = self.context.is_function
                    && !matches!(builtin, "export" | "readonly")
                    && !on.contains('g');
                self.declare_one(&name, setting, is_local, &on, &off);
            }
        }
    }

    fn declare_one(&mut self, name: &str, setting: Option<Setting>, is_local: bool, on: &str, off: &str) {
        if is_local {
            self.hide(name);
        } else if setting.is_none() && !on.contains(['a', 'A']) && !self.state.variables.contains_key(name) {
            // `export NAME` passes on what the caller has set.
            let value = Value::Scalar(self.scalar(name));
            self.variable_mut(name).value = value;
        }
        let variable = self.variable_mut(name);
        let set = |attribute: &mut bool, flag| {
            *attribute = (*attribute || on.contains(flag)) && !off.contains(flag)
        };
        set(&mut variable.is_exported, 'x');
        set(&mut variable.is_integer, 'i');
        set(&mut variable.is_associative, 'A');
        if on.contains(['u', 'l']) {
            variable.is_upper = Some(on.contains('u'));
        }
        if on.contains(['a', 'A']) {
            variable.value =
                Value::Array(std::mem::replace(&mut variable.value, Value::Unset).into_elements());
        }
        variable.is_reference &= !on.contains('n');
        if let Some(setting) = setting {
            self.assign(setting);
        }
        let variable = self.variable_mut(name);
        set(&mut variable.is_reference, 'n');
        variable.is_readonly |= on.contains('r');
    }

    pub(super) fn unset(&mut self, words: &[Word]) {
        let flags = Flags::new(words, "");
        for name in flags.operands.iter().filter_map(Word::known) {
            let (name, index) = name
                .strip_suffix(']')
                .and_then(|rest| rest.split_once('['))
                .map_or((name, None), |(name, index)| (name, Some(index)));
            let old = self.state.variables.get(name).cloned();
            match (old.as_deref(), index) {
                (old, _) if flags.has('f') || (old.is_none() && self.state.functions.contains_key(name)) => {
                    Arc::make_mut(&mut self.state.functions).remove(name);
                }
                (Some(Variable { is_readonly: true, .. }), _) => {}
                (Some(Variable { value: Value::Array(elements), is_associative, .. }), Some(index)) => {
                    self.spend(elements.len());
                    let key = self.key(&Text::computed(index), *is_associative, elements);
                    if let (Value::Array(elements), Some(key)) = (&mut self.variable_mut(name).value, key) {
                        elements.remove(&key);
                    }
                }
                _ => *self.variable_mut(name) = Variable::new(Value::Unset, self.here.clone()),
            }
        }
    }
}
