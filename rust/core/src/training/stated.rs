//! The settings of a launch by name, wherever its program takes them from.

use super::Uncovered;
use crate::finding::Known;
use crate::launch::Launch;
use crate::libraries::argparse::FlagValue;
use crate::read::{Reader, parse};
use crate::value::{Map, Value};

/// Looks settings up, and collects what the memory estimate must refuse.
pub(super) struct Stated<'a> {
    pub launch: &'a Launch,
    /// The flags that the program is given, whether or not it is known to have them.
    flags: Vec<FlagValue>,
    pub uncovered: Vec<Uncovered>,
}

impl<'a> Stated<'a> {
    pub fn of(launch: &'a Launch) -> Self {
        let flags = launch.invocation.iter().map(|invocation| &invocation.program_flags).flat_map(|parsed| {
            let unknown = parsed.problems.iter().filter_map(|problem| problem.as_value());
            parsed.values.iter().cloned().chain(unknown)
        });
        Self { launch, flags: flags.collect(), uncovered: Vec::new() }
    }

    /// What the launch writes under a name.
    pub fn written(&self, name: &str) -> Option<&Known<Value>> {
        let flag = self.flags.iter().rfind(|flag| flag.name == name).map(|flag| &flag.value);
        let in_recipe = self.launch.recipe.as_ref().and_then(|recipe| Some(&recipe.get(name)?.value));
        in_recipe.or(flag)
    }

    pub fn default(&self, name: &str) -> Option<Value> {
        let Launch { recipe, program, trl, trainer, .. } = self.launch;
        let of_trl = || {
            let fields = trl.as_ref()?.classes.iter().flat_map(|class| class.fields());
            fields.filter(|key| key.name == name).last().map(|key| key.default.clone())
        };
        (trainer.as_ref().and_then(|trainer| trainer.given(name).cloned()))
            .or_else(|| Some(recipe.as_ref()?.own_key(name)?.default.clone()))
            .or_else(|| program.as_ref()?.flags.stored_as(name)?.0.default.clone())
            .or_else(of_trl)
    }

    /// The value under the first of these names that is written, or else the first default. Null counts as none.
    ///
    /// A value that is written and cannot be read is refused, unless the caller gives `keyword`.
    pub fn value(&mut self, names: &[&'static str], keyword: &'static str) -> Option<Value> {
        let value = match names.iter().find_map(|name| Some((*name, self.written(name)?))) {
            Some((_, Known::Is(value, _))) => Some(value.clone()),
            Some((name, _)) => {
                self.refuse(name, "its value is not known or not valid", keyword);
                None
            }
            None => names.iter().find_map(|name| self.default(name).filter(|value| !value.is_null())),
        };
        value.filter(|value| !value.is_null())
    }

    pub fn is_on(&mut self, names: &[&'static str], keyword: &'static str) -> bool {
        self.value(names, keyword).is_some_and(|value| is_on(&value))
    }

    /// Text in lower case.
    pub fn word(&mut self, names: &[&'static str], keyword: &'static str) -> Option<String> {
        Some(self.value(names, keyword)?.as_text()?.to_ascii_lowercase())
    }

    /// A number, which a flag of a program that was not read gives as text.
    pub fn number(&mut self, names: &[&'static str], keyword: &'static str) -> Option<f64> {
        let value = self.value(names, keyword)?;
        value.as_number().or_else(|| value.as_text()?.trim().parse().ok())
    }

    /// A list of names, or text with commas between them.
    pub fn names(&mut self, names: &[&'static str], keyword: &'static str) -> Vec<String> {
        let Some(value) = self.value(names, keyword) else { return Vec::new() };
        let texts = value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().filter_map(Value::as_text);
        texts
            .flat_map(|text| text.split([',', ' ']))
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// A section, or JSON in its place.
    pub fn section(&self, names: &[&'static str]) -> Option<Map> {
        let written = names.iter().find_map(|name| self.written(name)?.value().cloned());
        match written
            .or_else(|| names.iter().find_map(|name| self.default(name).filter(|value| !value.is_null())))?
        {
            Value::Map(section) => Some(section),
            Value::Text(json) => parse(&json, Reader::StrictJson).ok().map(|document| document.config),
            _ => None,
        }
    }

    pub fn refuse(&mut self, key: &'static str, cause: &'static str, keyword: &'static str) {
        self.uncovered.push(Uncovered { key, cause, keyword });
    }

    /// Refuses each of these settings that is on.
    pub fn refuse_any(&mut self, keys: &[&'static str], cause: &'static str) {
        for key in keys {
            if self.is_on(&[key], "") {
                self.refuse(key, cause, "");
            }
        }
    }

    /// Refuses each of these sizes of a group of processes that is more than one.
    pub fn refuse_split(&mut self, keys: &[&'static str]) {
        for key in keys {
            if self.number(&[key], "").is_some_and(|size| size > 1.0) {
                self.refuse(key, "model parallelism is not covered by the memory estimate", "");
            }
        }
    }
}

/// Whether a switch is on. One that was not converted is text, such as `False`.
pub(super) fn is_on(value: &Value) -> bool {
    match value.as_text() {
        Some(text) => !matches!(
            text.to_ascii_lowercase().as_str(),
            "" | "false" | "f" | "no" | "n" | "off" | "0" | "none"
        ),
        None => value.is_truthy(),
    }
}
