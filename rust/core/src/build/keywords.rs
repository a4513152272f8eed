//! Reads typed options from loose values, as Python and the command line pass them.

use super::Setting;
use crate::error::{Error, Result};
use crate::map;
use crate::text::{closest, listing};
use crate::value::{Map, Value};

/// A value that was read, or words for what was expected.
pub(super) type Outcome<T> = Result<T, String>;

pub(super) struct Keywords<'a> {
    given: &'a Map,
    prefix: &'a str,
    known: Vec<&'static str>,
}

impl<'a> Keywords<'a> {
    /// `prefix` goes before each name in messages.
    pub fn new(given: &'a Map, prefix: &'a str) -> Self {
        Self { given, prefix, known: Vec::new() }
    }

    pub fn take<T>(&mut self, name: &'static str, read: impl Fn(&Value) -> Outcome<T>) -> Result<Option<T>> {
        self.known.push(name);
        let Some(value) = self.given.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        let refuse = |expected| self.error(name, format!("must be {expected}, not {value}"));
        read(value).map(Some).map_err(refuse)
    }

    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.take(name, flag)?.unwrap_or(false))
    }

    pub fn section(&mut self, name: &'static str) -> Result<Map> {
        Ok(self.take(name, section)?.unwrap_or_default())
    }

    /// Refuses any name that was not asked for.
    pub fn finish(self) -> Result<()> {
        let Some((name, _)) = self.given.iter().find(|(name, _)| !self.known.contains(&name.as_str())) else {
            return Ok(());
        };
        let hint = match closest(name, self.known.iter().copied()) {
            Some(meant) => format!("did you mean {meant}?"),
            None => format!("there are {}", listing(&self.known, "and")),
        };
        Err(self.error(name, format!("there is no such option; {hint}")))
    }

    fn error(&self, name: &str, cause: String) -> Error {
        Error::config(format!("{}{name}", self.prefix), cause)
    }
}

pub(super) fn flag(value: &Value) -> Outcome<bool> {
    value.as_bool().ok_or_else(|| "true or false".into())
}

pub(super) fn integer(value: &Value) -> Outcome<i64> {
    value.as_whole().ok_or_else(|| "a whole number".into())
}

pub(super) fn number(value: &Value) -> Outcome<f64> {
    value.as_number().ok_or_else(|| "a number".into())
}

pub(super) fn pair(value: &Value) -> Outcome<[f64; 2]> {
    let numbers = match value.as_list() {
        Some([first, second]) => first.as_number().zip(second.as_number()),
        _ => None,
    };
    numbers.map(Into::into).ok_or_else(|| "two numbers".into())
}

pub(super) fn text(value: &Value) -> Outcome<String> {
    value.as_text().filter(|text| !text.is_empty()).map(str::to_owned).ok_or_else(|| "some text".into())
}

pub(super) fn section(value: &Value) -> Outcome<Map> {
    value.as_map().cloned().ok_or_else(|| "a mapping".into())
}

/// The settings of something that is off (`false`), on (`true`), or on with settings.
pub(super) fn feature(value: &Value) -> Outcome<Option<Map>> {
    match value {
        Value::Bool(on) => Ok(on.then(Map::default)),
        _ => section(value).map(Some).map_err(|_| "true, false or a mapping".into()),
    }
}

pub(super) fn feature_or_folder(value: &Value) -> Outcome<Option<Map>> {
    match value {
        Value::Text(_) => Ok(Some(map! { "output_path" => value.clone() })),
        _ => feature(value).map_err(|others| format!("a folder, {others}")),
    }
}

pub(super) fn or_auto<T>(read: impl Fn(&Value) -> Outcome<T>) -> impl Fn(&Value) -> Outcome<Setting<T>> {
    move |value| match value.is_auto() {
        true => Ok(Setting::Auto),
        false => read(value).map(Setting::Fixed).map_err(|expected| format!("{expected}, or \"auto\"")),
    }
}

pub(super) fn choice<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&Value) -> Outcome<T> {
    move |value| {
        let found = choices.iter().find(|(name, _)| value.as_text() == Some(name));
        found
            .map(|(_, choice)| *choice)
            .ok_or_else(|| listing(choices.iter().map(|(name, _)| format!("{name:?}")), "or"))
    }
}
