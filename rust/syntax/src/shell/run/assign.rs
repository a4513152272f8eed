//! Setting variables.

use std::sync::Arc;

use smol_str::SmolStr;

use super::Shell;
use crate::shell::parse::is_name;
use crate::shell::parse::tree::{Assignment, RawWord};
use crate::shell::state::{Key, Value, Variable};
use crate::shell::text::{Field, HoleKind, Text};

/// An assignment after expansion.
pub struct Setting {
    pub name: SmolStr,
    pub index: Option<Text>,
    pub is_append: bool,
    pub value: Text,
    /// The elements of `name=(...)`, each with its key if it has one.
    pub elements: Option<Vec<(Option<Text>, Field)>>,
}

impl Setting {
    pub fn new(name: &str, value: Text) -> Self {
        Self { name: name.into(), index: None, is_append: false, value, elements: None }
    }
}

impl Shell<'_> {
    pub fn expand_assignment(&mut self, assignment: &Assignment) -> Setting {
        let mut element = |word: &RawWord| match &word.assignment {
            Some(keyed) if keyed.name.is_empty() => {
                let key = keyed.index.as_ref().map(|key| self.expand_text(key));
                vec![(key, self.expand_text(&keyed.value).into())]
            }
            _ => self.expand_word(word).into_iter().map(|field| (None, field)).collect(),
        };
        let elements =
            assignment.elements.as_ref().map(|words| words.iter().flat_map(&mut element).collect());
        Setting {
            name: assignment.name.clone(),
            index: assignment.index.as_ref().map(|index| self.expand_text(index)),
            is_append: assignment.is_append,
            value: self.expand_text(&assignment.value),
            elements,
        }
    }

    /// The variable that a name stands for, after `declare -n`.
    pub fn referred(&self, name: &str) -> SmolStr {
        let target = |name: &SmolStr| match self.state.variables.get(name).map(Arc::as_ref) {
            Some(Variable { value: Value::Scalar(text), is_reference: true, .. })
                if is_name(text.as_str()) =>
            {
                Some(text.as_str().into())
            }
            _ => None,
        };
        // Bash too gives up after eight.
        std::iter::successors(Some(name.into()), target).take(9).last().unwrap_or_default()
    }

    /// A variable to change, which is made, unset, if it is not there.
    pub fn variable_mut(&mut self, name: &str) -> &mut Variable {
        if Arc::strong_count(&self.state.variables) > 1 {
            self.spend(self.state.variables.len() / 8);
        }
        let new = || Arc::new(Variable::new(Value::Unset, self.here.clone()));
        let variable =
            Arc::make_mut(Arc::make_mut(&mut self.state.variables).entry(name.into()).or_insert_with(new));
        variable.touch();
        variable
    }

    pub fn assign_text(&mut self, name: &str, value: Text) {
        self.assign(Setting::new(name, value));
    }

    pub fn assign_list(&mut self, name: &str, fields: Vec<Field>) {
        let elements = Some(fields.into_iter().map(|field| (None, field)).collect());
        self.assign(Setting { elements, ..Setting::new(name, Text::default()) });
    }

    pub fn assign(&mut self, setting: Setting) {
        let name = self.referred(&setting.name);
        let old = self.state.variables.get(&name).cloned();
        let old = old.as_deref();
        if old.is_some_and(|old| old.is_readonly) {
            return;
        }
        let is_associative = old.is_some_and(|old| old.is_associative);
        let mut value = match old {
            Some(old) if setting.is_append || setting.index.is_some() => old.value.clone(),
            Some(old) if setting.elements.is_none() && matches!(old.value, Value::Array(_)) => {
                old.value.clone()
            }
            None if setting.is_append && self.state.unread_file.is_some() => {
                Value::Scalar(self.absent(&name))
            }
            _ => Value::Unset,
        };
        self.spend(value.weight() / 8);
        if let Some(elements) = setting.elements {
            let mut array = value.into_elements();
            for (key, field) in elements {
                let key = key.and_then(|key| self.key(&key, is_associative, &array));
                let next = match array.last_key_value() {
                    Some((Key::Number(last), _)) => last.wrapping_add(1),
                    _ => 0,
                };
                array.insert(key.unwrap_or(Key::Number(next)), field);
            }
            value = Value::Array(array);
        } else if setting.index.is_some() || matches!(value, Value::Array(_)) {
            let mut array = value.into_elements();
            let index = setting.index.unwrap_or_else(|| Text::computed("0"));
            match self.key(&index, is_associative, &array) {
                Some(key) => {
                    let before = array.remove(&key).filter(|_| setting.is_append).map(|field| field.text);
                    array.insert(key, self.converted(before, setting.value, old).into());
                }
                None => {
                    let unknown = Field { text: index.blurred(HoleKind::Any), may_split: true };
                    array = Value::list([unknown]).into_elements();
                }
            }
            value = Value::Array(array);
        } else {
            let before = if let Value::Scalar(text) = value { Some(text) } else { None };
            value = Value::Scalar(self.converted(before, setting.value, old));
        }
        let (place, exports) = (self.here.clone(), self.state.options.allexport);
        let variable = self.variable_mut(&name);
        (variable.value, variable.place) = (value, place);
        variable.is_exported |= exports;
    }

    /// The key that a subscript stands for, if it is known.
    pub fn key(
        &mut self,
        index: &Text,
        is_associative: bool,
        array: &std::collections::BTreeMap<Key, Field>,
    ) -> Option<Key> {
        if is_associative {
            return index.known().map(|name| Key::Name(name.into()));
        }
        match (self.calculate(index).ok()?, array.last_key_value()) {
            (from_end @ ..0, Some((Key::Number(last), _))) => {
                Some(Key::Number(last.wrapping_add(1).wrapping_add(from_end)))
            }
            (number, _) => Some(Key::Number(number)),
        }
    }

    /// `added` after `before`, in the form that the variable's attributes ask for.
    fn converted(&mut self, before: Option<Text>, added: Text, variable: Option<&Variable>) -> Text {
        if variable.is_some_and(|variable| variable.is_integer) {
            let terms: Vec<Text> =
                before.into_iter().chain([added]).filter(|term| !term.is_empty()).collect();
            return self.calculate_text(&Text::join(&terms, "+"));
        }
        let text = match before {
            Some(before) => self.bounded(Text::join([&before, &added], "")),
            None => added,
        };
        match (variable.and_then(|variable| variable.is_upper), text.known()) {
            (Some(true), Some(known)) => Text::computed(known.to_uppercase()),
            (Some(false), Some(known)) => Text::computed(known.to_lowercase()),
            (Some(_), None) => text.blurred(HoleKind::Any),
            (None, _) => text,
        }
    }
}
