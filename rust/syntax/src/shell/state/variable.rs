//! One shell variable.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::shell::text::{Field, Text};
use crate::shell::trace::Place;
use crate::shell::word::{Reads, Word};

#[derive(Clone, Debug)]
pub struct Variable {
    pub value: Value,
    /// Where it was last set.
    pub place: Place,
    pub is_exported: bool,
    pub is_readonly: bool,
    pub is_integer: bool,
    pub is_associative: bool,
    /// Its value is the name of the variable that it stands for.
    pub is_reference: bool,
    /// Whether values are turned to upper or to lower case.
    pub is_upper: Option<bool>,
    word: OnceLock<Word>,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Sure to be unset. A variable that the script never mentions is left to the caller instead.
    Unset,
    Scalar(Text),
    Array(BTreeMap<Key, Field>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Number(i64),
    Name(String),
}

impl Value {
    pub fn list(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::Array((0..).map(Key::Number).zip(fields).collect())
    }

    /// The value as an array, in which a scalar is the first element.
    pub fn into_elements(self) -> BTreeMap<Key, Field> {
        match self {
            Self::Unset => BTreeMap::new(),
            Self::Scalar(text) => BTreeMap::from([(Key::Number(0), text.into())]),
            Self::Array(elements) => elements,
        }
    }

    /// The steps that copying it costs.
    pub fn weight(&self) -> usize {
        match self {
            Self::Unset => 0,
            Self::Scalar(text) => text.weight(),
            Self::Array(elements) => elements.values().map(|field| 1 + field.text.weight()).sum(),
        }
    }
}

impl Variable {
    pub fn new(value: Value, place: Place) -> Self {
        Self {
            value,
            place,
            is_exported: false,
            is_readonly: false,
            is_integer: false,
            is_associative: false,
            is_reference: false,
            is_upper: None,
            word: OnceLock::new(),
        }
    }

    /// The variable as a new shell finds it in its environment.
    pub fn inherited(&self) -> Self {
        Self { is_exported: self.is_exported, ..Self::new(self.value.clone(), self.place.clone()) }
    }

    /// Drops what was worked out from the value, before the value changes.
    pub fn touch(&mut self) {
        self.word.take();
    }

    pub fn as_exported_word(&self, reads: &Arc<Reads>) -> Option<&Word> {
        match &self.value {
            Value::Scalar(text) if self.is_exported => {
                Some(self.word.get_or_init(|| Word::new(text.clone(), false, self.place.clone(), reads)))
            }
            _ => None,
        }
    }
}
