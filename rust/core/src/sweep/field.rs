//! The values of a sweep file, with their lines.

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::read::Document;
use crate::source::Source;
use crate::text::{closest, listing};
use crate::value::{Map, Value};

/// A value of a file, which can name its line in an error.
#[derive(Clone)]
pub(super) struct Field<'a> {
    source: &'a Source,
    document: &'a Document,
    pub path: KeyPath,
    pub value: Value,
}

impl<'a> Field<'a> {
    pub fn top(source: &'a Source, document: &'a Document) -> Self {
        Self { source, document, path: KeyPath::root(), value: document.config.clone().into() }
    }

    fn offset(&self) -> usize {
        self.document.span_of(&self.path, false).start
    }

    pub fn error(&self, cause: impl AsRef<str>) -> Error {
        self.source.error_at(self.offset(), &self.path, cause.as_ref())
    }

    pub fn expected(&self, what: &str) -> Error {
        self.error(format!("must be {what}, not {}", self.value))
    }

    /// Gives an error this field's line.
    pub fn place<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.in_file(&self.source.path, Some(self.source.position(self.offset()))))
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        Some(Self { path: self.path.child(key), value: self.value.child(key)?.clone(), ..*self })
    }

    pub fn require(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.error(format!("the key {key} is missing")))
    }

    /// The entries of a map.
    pub fn entries(&self) -> Result<Vec<Self>> {
        Ok(self.map()?.iter().filter_map(|(key, _)| self.get(key)).collect())
    }

    /// The items of a list, or else the value itself.
    pub fn items(&self) -> Vec<Self> {
        match self.value.as_list() {
            Some(items) => (0..items.len()).filter_map(|at| self.get(&at.to_string())).collect(),
            None => vec![self.clone()],
        }
    }

    /// Refuses anything but a map with some of these keys.
    pub fn only(&self, keys: &[&str]) -> Result<()> {
        let unknown = self.map()?.iter().find(|(key, _)| !keys.contains(&key.as_str()));
        let Some(field) = unknown.and_then(|(key, _)| self.get(key)) else { return Ok(()) };
        Err(field.error(match closest(field.path.name(), keys.iter().copied()) {
            Some(near) => format!("unknown key; did you mean {near}?"),
            None => format!("unknown key; the keys here are {}", listing(keys, "and")),
        }))
    }

    pub fn map(&self) -> Result<&Map> {
        self.value.as_map().ok_or_else(|| self.expected("a map"))
    }

    pub fn list(&self) -> Result<&[Value]> {
        self.value.as_list().ok_or_else(|| self.expected("a list"))
    }

    pub fn text(&self) -> Result<&str> {
        self.value.as_text().ok_or_else(|| self.expected("text"))
    }

    pub fn integer(&self) -> Result<i64> {
        self.value.as_whole().ok_or_else(|| self.expected("a whole number"))
    }

    pub fn number(&self) -> Result<f64> {
        self.value.as_number().filter(|number| number.is_finite()).ok_or_else(|| self.expected("a number"))
    }
}
