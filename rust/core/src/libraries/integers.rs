//! Turns counts that were given as floats, such as `5e8`, into the integers that their keys take.
//!
//! DeepSpeed's file reader does this by itself, but the Trainer's and Accelerate's do not. Every other float stays
//! one: torch refuses the integer 0 among Adam's `betas`, and nobody knows what a user's own key needs.

use super::accelerate::{ACCELERATE, Launcher};
use super::deepspeed::DEEPSPEED;
use crate::path::KeyPath;
use crate::schema::{Key, KeyId, Schema, ValueType};
use crate::value::{Map, Text, Value, whole};

/// The config as it is written to a file. It equals the config, and has the same fingerprint.
pub fn for_writing(config: &Map) -> Map {
    // Most of the cost of saving a first config would be that of loading the schema.
    if !config.iter().any(|(_, value)| holds_whole_float(value)) {
        return config.clone();
    }
    // The newest release serves for all, because a file does not say which one will read it.
    let schema = DEEPSPEED.newest().schema;
    let root = schema.key(KeyId::ROOT);
    let config = in_section(config, root, schema, takes_integers).unwrap_or_else(|| config.clone());
    if config.iter().all(|(name, value)| root.child(name).is_some() || !holds_whole_float(value)) {
        return config;
    }
    let schema = ACCELERATE.newest().schema;
    in_launcher_section(&config, schema.key(KeyId::ROOT), schema)
}

/// A launcher file's sections all set arguments from one flat table.
fn in_launcher_section(section: &Map, of: &Key, schema: &Schema) -> Map {
    let is_count = |key: &Key| {
        takes_integers(key)
            || key.facts.text("flag_type") == Some("int")
            || key.facts.get("numbered").is_some()
    };
    let entries = section.iter().map(|(name, value)| {
        let value = match (schema.find(&Launcher::argument_name(of, name)), value) {
            (Some(key), Value::Map(inner)) if key.kind == ValueType::Section => {
                in_launcher_section(inner, key, schema).into()
            }
            (Some(key), _) if is_count(key) => value.as_whole().map_or_else(|| value.clone(), Value::Int),
            _ => value.clone(),
        };
        (name.clone(), value)
    });
    Map::from_distinct(entries.collect())
}

/// The value at a path of a DeepSpeed config, with integers only where the release refuses a float. `None` if
/// that changes nothing. The result passes or fails a check just as it would once it is written.
pub fn where_required(value: &Value, path: &KeyPath, schema: &Schema) -> Option<Value> {
    if !holds_whole_float(value) {
        return None;
    }
    let descend = |section: &Key, name: &Text| Some(schema.key(section.child(name)?.0));
    let key = path.steps().iter().try_fold(schema.key(KeyId::ROOT), descend)?;
    in_value(value, key, schema, |key| key.conversion.exact && takes_integers(key))
}

/// Whether a whole number is written as a float anywhere in the value.
pub fn holds_whole_float(value: &Value) -> bool {
    match value {
        Value::Float(number) => whole(*number).is_some(),
        Value::List(items) => items.iter().any(holds_whole_float),
        Value::Map(map) => map.iter().any(|(_, value)| holds_whole_float(value)),
        _ => false,
    }
}

fn takes_integers(key: &Key) -> bool {
    match key.kind {
        ValueType::Int | ValueType::IntOrText => true,
        // DeepSpeed declares no type for the keys that it reads by hand, so the default has to tell.
        ValueType::Any | ValueType::Choice => matches!(key.default, Value::Int(_)),
        _ => false,
    }
}

/// `None` if nothing changes, so that a sweep copies no section in vain.
fn in_value(value: &Value, key: &Key, schema: &Schema, converts: fn(&Key) -> bool) -> Option<Value> {
    match value {
        Value::Float(number) if converts(key) => whole(*number).map(Value::Int),
        Value::List(items) if converts(key) => {
            let integer = |item: &Value| item.as_whole().map_or_else(|| item.clone(), Value::Int);
            Some(Value::List(items.iter().map(integer).collect()))
        }
        Value::Map(section) => in_section(section, key, schema, converts).map(Value::Map),
        _ => None,
    }
}

fn in_section(section: &Map, of: &Key, schema: &Schema, converts: fn(&Key) -> bool) -> Option<Map> {
    let mut changed: Option<Vec<_>> = None;
    for (at, (name, value)) in section.iter().enumerate().filter(|(_, (_, value))| holds_whole_float(value)) {
        if let Some(new) =
            of.child(name).and_then(|(id, _)| in_value(value, schema.key(id), schema, converts))
        {
            changed.get_or_insert_with(|| section.entries().to_vec())[at].1 = new;
        }
    }
    changed.map(Map::from_distinct)
}
