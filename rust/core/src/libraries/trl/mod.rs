//! TRL: the configs that extend the Trainer's arguments.

pub mod changes;
mod classes;

pub use classes::{Class, program};

use crate::finding::{Known, Origin};
use crate::libraries::argparse::FlagValue;
use crate::schema::{Library, Schema, Version};
use crate::value::{Map, Value};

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
    /// The fields among a caller's arguments. The rest are unknown.
    pub fn of_caller(given: &Map, release: impl FnOnce() -> &'static Schema) -> Option<Self> {
        let values = given.iter().map(|(name, value)| {
            let origin = Origin::caller("training_arguments").child(name.clone());
            FlagValue { name: name.clone(), value: Known::Is(value.clone(), origin.clone()), origin }
        });
        given.get("num_generations").and_then(|_| Self::of_unknown_program(values.collect(), release()))
    }

    /// The fields of a program that is not known. Only methods with groups of completions have `num_generations`.
    pub fn of_unknown_program(values: Vec<FlagValue>, release: &'static Schema) -> Option<Self> {
        let has_groups = values.iter().any(|field| field.name == "num_generations");
        let class = Class::named(if has_groups { "GRPOConfig" } else { "ModelConfig" }, release)?;
        Some(Self { classes: vec![class], values })
    }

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
