//! Changes to a config, as data.

use crate::path::KeyPath;
use crate::value::Value;

/// One change to a config.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Replaces the value at a path in its place, or adds it last in its section, creating sections on the way.
    Set(KeyPath, Value),
    /// Deletes a key with its value.
    Remove(KeyPath),
    /// Moves a key with its value to a path that is free. Within one section it is renamed in its place.
    Move(KeyPath, KeyPath),
}
