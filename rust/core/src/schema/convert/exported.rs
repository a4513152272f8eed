//! Values that a launcher hands to the script as text, in an environment variable.

use super::Problem;
use super::python::flag_spelt;
use crate::schema::{Key, ValueType};
use crate::text::listing;
use crate::value::{Value, whole};

/// The text that the script finds in its environment, as far as a conversion could accept it.
pub fn text(value: &Value) -> String {
    value.as_text().map_or_else(|| value.to_string(), str::to_owned)
}

/// The flag that a value spells.
pub fn flag(value: &Value) -> Option<bool> {
    flag_spelt(&text(value))
}

/// The number that Python's `int` or `float` makes of the text.
pub fn number<T: std::str::FromStr>(value: &Value) -> Option<T> {
    text(value).trim().replace('_', "").parse().ok()
}

/// The whole number that a value stands for, however it is spelt.
pub fn evident_integer(value: &Value) -> Option<i64> {
    whole(number(value)?)
}

impl Key {
    pub(super) fn read_exported(&self, written: &Value) -> Result<Value, Problem> {
        let is_spelt = |word: &&str| match self.kind {
            ValueType::Float => text(written).eq_ignore_ascii_case(word),
            _ => written.as_text() == Some(word),
        };
        if let Some(word) = self.word_taken().filter(is_spelt) {
            return Ok(word.into());
        }
        let read = match self.kind {
            _ if written.is_null() && self.conversion.nullable => Some(Value::Null),
            ValueType::Choice if *written == Value::Bool(false) && self.facts.is_on("false_is_no") => {
                Some("no".into())
            }
            ValueType::Text => written.as_text().map(Value::from),
            ValueType::Bool => flag(written).map(Value::Bool),
            ValueType::TrueOrElse => Some(text(written).eq_ignore_ascii_case("true").into()),
            ValueType::ThreeFlags => (written.as_list().and_then(|items| items.get(..3)))
                .filter(|items| items.iter().all(|item| flag(item).is_some()))
                .map(|_| written.clone()),
            // The launcher computes with an exact one before it exports it, so that may not be in quotes.
            ValueType::Int if self.conversion.exact && written.as_text().is_some() => None,
            ValueType::Int => number(written).filter(|number| self.admits(*number as f64)).map(Value::Int),
            ValueType::Float => number(written).map(Value::Float),
            ValueType::ClassNames => {
                let is_name = |name: &str| !name.is_empty() && !name.contains([' ', '\n', '[', '\'', '"']);
                written.as_text().filter(|text| text.split(',').all(is_name)).map(Value::from)
            }
            ValueType::Choice => return self.exported_choice(written).ok_or(Problem::Choice),
            _ => Some(written.clone()),
        };
        read.ok_or(Problem::Type)
    }

    /// The word that may stand in place of a number.
    fn word_taken(&self) -> Option<&'static str> {
        self.facts.text("takes_word").or(self.facts.is_on("takes_auto").then_some("auto"))
    }

    fn exported_choice(&self, written: &Value) -> Option<Value> {
        // So many of the first choices also answer to their place, from 1.
        let numbered = self.facts.get("numbered").and_then(Value::as_whole);
        if let Some((count, place)) = numbered.zip(text(written).parse::<usize>().ok()) {
            return self.choices.iter().take(count as usize).nth(place.checked_sub(1)?).cloned();
        }
        let name = written.as_text().filter(|_| !self.facts.is_on("only_numbered"))?;
        let is_hub_name = |part| name.contains('/') && name.contains(part);
        if self.facts.text("or_on_hub").is_some_and(is_hub_name) {
            return Some(written.clone());
        }
        self.choice_in_any_case(name).filter(|choice| self.conversion.any_case || choice == written)
    }

    /// The choice that a name spells, whatever its case.
    pub fn choice_in_any_case(&self, name: &str) -> Option<Value> {
        let spells = |choice: &&Value| choice.as_text().is_some_and(|text| text.eq_ignore_ascii_case(name));
        self.choices.iter().find(spells).cloned()
    }

    pub(super) fn respelt_for_export(&self, written: &Value) -> Option<Value> {
        let words = || -> Vec<String> {
            match written {
                Value::List(items) => items.iter().map(text).collect(),
                _ => (text(written).trim_matches(['(', ')', '[', ']']).split(','))
                    .map(|word| word.trim().trim_matches(['\'', '"']).to_owned())
                    .filter(|word| !word.is_empty())
                    .collect(),
            }
        };
        let meant = match (self.kind, written) {
            (_, Value::Null | Value::Map(_)) | (ValueType::Text | ValueType::ClassNames, Value::Bool(_)) => {
                return None;
            }
            (ValueType::Text | ValueType::ClassNames, _) => words().join(",").into(),
            (ValueType::ThreeFlags, _) => {
                let flags = words().into_iter().map(|word| flag_spelt(&word).map(Value::Bool));
                flags.collect::<Option<Vec<_>>>()?.into()
            }
            (ValueType::Int, _) => evident_integer(written)?.into(),
            // YAML reads the bare word `no` as false.
            (ValueType::Choice, Value::Bool(false)) => self.choice_in_any_case("no")?,
            (ValueType::Choice, Value::Text(name)) if self.facts.is_on("only_numbered") => {
                let choice = self.choice_in_any_case(name)?;
                Value::Int(self.choices.iter().position(|each| *each == choice)? as i64 + 1)
            }
            (ValueType::Choice, Value::Text(name)) => {
                self.choice_in_any_case(&name.trim().replace('-', "_"))?
            }
            _ => return None,
        };
        self.read(&meant).is_ok().then_some(meant)
    }

    /// Words for what is expected, where they differ from those for a value that Python reads.
    pub(super) fn expectation_exported(&self) -> Option<String> {
        let words = match (self.kind, self.conversion.lower, self.facts.text("or_on_hub")) {
            (ValueType::Int, Some(least), _) => format!("an integer of at least {}", least.limit),
            (ValueType::Int, None, _) => "an integer in plain digits".to_owned(),
            (ValueType::Float, ..) => "a number".to_owned(),
            (ValueType::Choice, ..) if self.facts.is_on("only_numbered") => listing(
                self.choices.iter().zip(1..).map(|(name, place)| format!("{place} for {}", text(name))),
                "or",
            ),
            (ValueType::Choice, _, on_hub) => {
                let hub_kernel = on_hub.map(|part| format!("a {part} kernel on the Hub"));
                listing(self.choices.iter().map(text).chain(hub_kernel), "or")
            }
            _ => return None,
        };
        Some(match self.word_taken() {
            Some(word) => format!("{words} or {word}"),
            None => words,
        })
    }
}
