//! New configs from old ones. Whatever does not change is shared, not copied.

use crate::error::{Error, Result};
use crate::limits;
use crate::path::KeyPath;
use crate::value::{Map, Text, Value};

impl Map {
    /// Merges by key: sections merge, anything else in `other` replaces, and first-seen order is kept.
    pub fn merge(&self, other: &Map) -> Map {
        if other.is_empty() {
            return self.clone();
        }
        let mut entries = Vec::with_capacity(self.len() + other.len().min(4));
        entries.extend_from_slice(self.entries());
        for (key, value) in other {
            match self.position(key) {
                Some(at) => entries[at].1 = entries[at].1.merge(value),
                None => entries.push((key.clone(), value.clone())),
            }
        }
        Map::from_distinct(entries)
    }

    /// The section with one key set, or removed if `value` is `None`.
    pub fn with(&self, key: &str, value: Option<Value>) -> Map {
        let mut entries = self.entries().to_vec();
        match (self.position(key), value) {
            (Some(at), Some(value)) => entries[at].1 = value,
            (Some(at), None) => drop(entries.remove(at)),
            (None, Some(value)) => entries.push((key.into(), value)),
            (None, None) => {}
        }
        Map::from_distinct(entries)
    }

    /// The config with the value at `path` replaced. Sections on the way are created, and replace scalars.
    pub fn set(&self, path: &KeyPath, value: Value) -> Result<Map> {
        refuse_too_deep(path, value.depth())?;
        self.edit(path, Some(value))
    }

    /// The config without the value at `path`, which must exist.
    pub fn remove(&self, path: &KeyPath) -> Result<Map> {
        if self.find(path.steps()).is_none() {
            return Err(Error::config(path, "there is no such key to delete"));
        }
        self.edit(path, None)
    }

    fn edit(&self, path: &KeyPath, value: Option<Value>) -> Result<Map> {
        match edited(&Value::Map(self.clone()), path.steps(), value) {
            Ok(Some(Value::Map(map))) => Ok(map),
            Ok(_) => Err(Error::config(path, "a config must be a map")),
            Err(cause) => Err(Error::config(path, cause)),
        }
    }
}

impl Value {
    /// `other` laid over this value, by the rule of [`Map::merge`].
    pub fn merge(&self, other: &Value) -> Value {
        match (self, other) {
            (Value::Map(below), Value::Map(above)) => Value::Map(below.merge(above)),
            _ => other.clone(),
        }
    }
}

/// Refuses a value that is `depth` levels deep at a path, if that passes [`limits::DEPTH`].
pub(crate) fn refuse_too_deep(path: &KeyPath, depth: usize) -> Result<()> {
    if path.steps().len() + depth > limits::DEPTH {
        return Err(Error::config(path, limits::too_deep()));
    }
    Ok(())
}

/// `old` with the value at the end of `steps` replaced by `new`, or removed if that is `None`.
pub(crate) fn edited(old: &Value, steps: &[Text], new: Option<Value>) -> Result<Option<Value>, String> {
    let Some((step, rest)) = steps.split_first() else { return Ok(new) };
    let child = edited(old.child(step).unwrap_or(&Value::Null), rest, new)?;
    Ok(Some(match (old, step.parse::<usize>()) {
        (Value::Map(map), _) => map.with(step, child).into(),
        (Value::List(items), Ok(at)) if at < items.len() => {
            let mut items = items.to_vec();
            items.splice(at..=at, child);
            items.into()
        }
        (Value::List(items), Ok(at)) => {
            return Err(format!("index {at} is past the end of a list of {}", items.len()));
        }
        _ => Map::default().with(step, child).into(),
    }))
}
