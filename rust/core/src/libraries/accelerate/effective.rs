//! The launcher's arguments that make a difference to a run.

use super::{Launcher, keys};
use crate::schema::{Key, ValueType};
use crate::value::Value;

/// An argument that the launch reads.
pub struct Effective {
    pub key: &'static Key,
    /// Its value in normal form. One that is bad stands as it is written.
    pub value: Value,
    pub is_default: bool,
}

/// Every argument that a file can set and that this launch reads, whether it is set or not.
pub fn arguments(launcher: &Launcher) -> Vec<Effective> {
    let top = launcher
        .top_level_keys()
        .filter(|key| key.kind != ValueType::Section && key.facts.get("under").is_none());
    let sections = launcher.sections().into_iter().filter(|section| launcher.is_read(section));
    let from_any_section =
        launcher.entries().iter().map(|entry| entry.key).filter(|key| key.facts.is_on("any_section"));
    let all = top.chain(sections.flat_map(|section| launcher.keys_under(section))).chain(from_any_section);
    let effective = |key: &'static Key| {
        let default = key.facts.get("file_default").filter(|value| !value.is_null()).unwrap_or(&key.default);
        let default = key.read(default).unwrap_or_else(|_| default.clone());
        let set = if key.id == keys::DISTRIBUTED_TYPE {
            launcher.distributed_type()
        } else {
            launcher.argument(key.id)
        };
        let set = set
            .map(|argument| argument.read.unwrap_or(argument.written).clone())
            .filter(|value| !value.is_null());
        let value = set.unwrap_or_else(|| default.clone());
        Effective { key, is_default: value == default, value }
    };
    all.filter(|key| launcher.is_read(key)).map(effective).collect()
}
