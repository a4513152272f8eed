//! Typed reading of a model's config and of options, with errors that name the key.

use crate::error::{Error, Result};
use crate::value::{Map, Value};

#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a Map);

impl<'a> Fields<'a> {
    /// The value under a dotted key. `null` counts as absent.
    pub fn get(self, key: &str) -> Option<&'a Value> {
        self.0.at(key).filter(|value| !value.is_null())
    }

    pub fn whole(self, key: &str, least: u64, most: u64) -> Result<Option<u64>> {
        self.read(key, &format_args!("a whole number from {least} to {most}"), |value| {
            u64::try_from(value.as_whole()?).ok().filter(|number| (least..=most).contains(number))
        })
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.read(key, &"true or false", Value::as_bool)
    }

    pub fn fraction(self, key: &str) -> Result<Option<f64>> {
        self.read(key, &"a number from 0 to 1", |value| {
            value.as_number().filter(|number| (0.0..=1.0).contains(number))
        })
    }

    pub fn text(self, key: &str) -> Result<Option<&'a str>> {
        self.read(key, &"text", Value::as_text)
    }

    /// A list of names, or one name.
    pub fn names(self, key: &str) -> Result<Option<Vec<&'a str>>> {
        self.read(key, &"a list of names", |value| match value.as_list() {
            Some(items) => items.iter().map(Value::as_text).collect(),
            None => value.as_text().map(|name| vec![name]),
        })
    }

    fn read<T>(
        self,
        key: &str,
        expected: &dyn std::fmt::Display,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        convert(value).map(Some).ok_or_else(|| Error::config(key, format!("must be {expected}, not {value}")))
    }
}
