//! The arguments of the Trainer, as far as they are known.

use super::keys;
use crate::finding::{Holder, Origin};
use crate::schema::{Context, KeyId, Schema, Settings};
use crate::value::{Map, Value};

/// Where the arguments were found, which decides what an absent or unknown name means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentsFrom {
    /// The caller named some. The rest are unknown.
    Caller,
    /// They are flags of a program, which may have flags and defaults of its own.
    Flags,
}

impl Context for ArgumentsFrom {}

pub type Arguments = Settings<ArgumentsFrom>;

/// The known values of the arguments in [`keys`]. Unlike [`Arguments`], it can be shared between threads.
#[derive(Clone, Debug, Default)]
pub struct TrainerValues(Vec<(KeyId, Value, Origin)>);

impl Arguments {
    /// Binds the arguments that a caller gives. A null stands for a value that is not known.
    pub fn of_caller(schema: &'static Schema, given: &Map) -> Self {
        let mut arguments = Self::empty(schema, ArgumentsFrom::Caller, Holder::Caller);
        for (name, value) in given {
            let origin = Origin::caller("training_arguments").child(name.clone());
            match schema.key(keys::ROOT).child(name) {
                Some(_) if value.is_null() => {}
                Some((id, _)) => arguments.set(id, value, origin),
                None => arguments.set_unknown_key(keys::ROOT, name.clone(), value.clone(), origin),
            }
        }
        arguments
    }

    pub fn source(&self) -> ArgumentsFrom {
        *self.fixed_context()
    }

    pub fn values(&self) -> TrainerValues {
        let named = self.entries().iter().filter(|entry| entry.key.id.index() < keys::NAMED.len());
        let known = named.filter_map(|entry| {
            let id = entry.key.id;
            // A subclass of the Trainer may have further choices, so one that is not listed still counts.
            let unlisted =
                self.written(id).filter(|value| !entry.key.choices.is_empty() && value.as_text().is_some());
            Some((id, self.get(id).or(unlisted)?.clone(), self.origin(id)))
        });
        TrainerValues(known.collect())
    }
}

impl TrainerValues {
    /// Whether the Trainer checkpoints, if either name of that argument is given. The newer name wins.
    pub fn checkpointing(&self) -> Option<bool> {
        let names = [keys::ACTIVATION_CHECKPOINTING, keys::GRADIENT_CHECKPOINTING];
        names.into_iter().find_map(|id| self.get(id)?.0.as_bool())
    }

    pub fn get(&self, id: KeyId) -> Option<(&Value, &Origin)> {
        self.0.iter().find(|(other, ..)| *other == id).map(|(_, value, origin)| (value, origin))
    }
}
