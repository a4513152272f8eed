//! TRL: the configs that extend the Trainer's arguments.

pub mod changes;
mod classes;

pub use classes::{Class, program};

use crate::finding::{Known, Origin};
use crate::libraries::argparse::FlagValue;
use crate::schema::{Library, Version};
use crate::value::Value;

pub static TRL: Library = Library::new(
    "trl",
    "TRL",
    [include_str!("../../../data/trl/keys.json"), include_str!("../../../data/trl/overlay.hjson")],
    &[""],
);

/// The values of TRL's own fields, as far as they are known.
#[derive(Clone, Debug)]
pub struct Arguments {
    pub classes: Vec<Class>,
    /// Defaults included, where they are known to apply. A later one wins.
    pub values: Vec<FlagValue>,
}

impl Arguments {
    /// The release, if one of the classes is this one or derives from it.
    pub fn release_with(&self, base: &str) -> Option<Version> {
        self.classes.iter().find(|class| class.derives_from(base)).map(|class| class.schema.version)
    }

    /// A field's value, if it is known. One that the classes do not have is null.
    pub fn value(&self, name: &str) -> Option<&Value> {
        match self.last(name) {
            Some(FlagValue { value: Known::Is(value, _), .. }) => Some(value),
            None if !self.classes.iter().any(|class| class.fields().any(|key| key.name == name)) => {
                Some(&Value::Null)
            }
            _ => None,
        }
    }

    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.last(name).map(|field| &field.origin)
    }

    fn last(&self, name: &str) -> Option<&FlagValue> {
        self.values.iter().rfind(|field| field.name == name)
    }
}
