//! One flag of a parser, and the value that it stores.

use std::sync::OnceLock;

use super::ProblemKind;
use crate::finding::Reason;
use crate::schema::{Key, exported};
use crate::shell::Word;
use crate::text::listing;
use crate::value::{Map, Text, Value};

#[derive(Clone, Debug)]
pub struct Flag {
    /// Where argparse stores it.
    pub name: Text,
    pub spellings: Vec<Text>,
    /// The spellings that store false.
    pub negations: Vec<Text>,
    pub takes: Takes,
    /// What the flag stores when it has no value.
    pub constant: Value,
    pub flag_type: FlagType,
    /// The values that it accepts, if they are few.
    pub choices: Vec<Value>,
    pub is_required: bool,
    /// The exact number of values, for a flag that takes several.
    pub count: Option<usize>,
    /// A second use adds to the first.
    pub repeats: bool,
    /// What it stores when it is not given, if that is known.
    pub default: Option<Value>,
}

/// How many values follow a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One,
    Optional,
    /// One or more.
    Some,
    /// Any number.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagType {
    Int,
    Float,
    /// A word for yes or no.
    Bool,
    /// Python's `bool`, for which all text but the empty one is true.
    NonEmpty,
    /// Python's `dict`, which argparse cannot make of any text but the empty one.
    Dict,
    Text,
}

impl Flag {
    /// The flag of a key, if it has one.
    pub fn of_key(key: &Key) -> Option<&Self> {
        Self::kept_in(key).map(|(flag, _)| flag)
    }

    /// As [`Flag::of_key`], for a program that only perhaps has the flag: it is not required and has no default.
    pub fn guessed_from(key: &Key) -> Option<&Self> {
        let (flag, guessed) = Self::kept_in(key)?;
        Some(guessed.get_or_init(|| Self { is_required: false, default: None, ..flag.clone() }))
    }

    fn kept_in(key: &Key) -> Option<&(Self, OnceLock<Self>)> {
        let read = || (Self::of_facts(key.name, |fact| key.facts.get(fact)), OnceLock::<Self>::new());
        let kept = key.derived.get_or_init(|| Box::new(key.facts.get("flags").map(|_| read())));
        kept.downcast_ref::<Option<_>>()?.as_ref()
    }

    /// A flag from facts under the names that the generated data uses.
    pub fn of_facts<'a>(name: &str, fact: impl Fn(&str) -> Option<&'a Value>) -> Self {
        let list = |name| fact(name).and_then(Value::as_list).unwrap_or_default();
        let texts = |name| list(name).iter().filter_map(Value::as_text).map(Text::from).collect();
        Self {
            name: name.into(),
            spellings: texts("flags"),
            negations: texts("negation"),
            takes: match fact("takes").and_then(Value::as_text) {
                Some("nothing") => Takes::Nothing,
                Some("optional") => Takes::Optional,
                Some("some") => Takes::Some,
                Some("any" | "rest") => Takes::Any,
                _ => Takes::One,
            },
            constant: fact("const").cloned().unwrap_or_default(),
            flag_type: match fact("flag_type").and_then(Value::as_text) {
                Some("int") => FlagType::Int,
                Some("float") => FlagType::Float,
                Some("bool") => FlagType::Bool,
                Some("non_empty") => FlagType::NonEmpty,
                _ if matches!(fact("converter").and_then(Value::as_text), Some("dict" | "Dict")) => {
                    FlagType::Dict
                }
                _ => FlagType::Text,
            },
            choices: list("flag_choices").to_vec(),
            is_required: fact("required").is_some_and(Value::is_truthy),
            count: fact("count").and_then(Value::as_whole).and_then(|count| count.try_into().ok()),
            repeats: fact("repeats").is_some_and(Value::is_truthy),
            default: fact("default").cloned(),
        }
    }

    /// Whether it is given by its place among the words, and not by a name.
    pub fn is_positional(&self) -> bool {
        self.spellings.is_empty() && self.negations.is_empty()
    }

    /// What the flag stores. The inner `Err` is why that is not known, and the outer one why argparse refuses it.
    pub(super) fn convert(
        &self,
        words: &[Word],
        is_negation: bool,
    ) -> Result<Result<Value, Reason>, ProblemKind> {
        match (self.takes, words) {
            (_, []) if is_negation => return Ok(Ok(false.into())),
            (Takes::Nothing | Takes::Optional, []) => return Ok(Ok(self.constant.clone())),
            (Takes::One | Takes::Some, []) => return Err(ProblemKind::MissingValue),
            _ if is_negation || self.takes == Takes::Nothing => return Err(ProblemKind::UnwantedValue),
            _ if self.count.is_some_and(|count| words.len() < count)
                && !words.iter().any(Word::may_split) =>
            {
                return Err(ProblemKind::MissingValue);
            }
            _ => {}
        }
        let texts = match texts(words) {
            Ok(texts) => texts,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut values =
            texts.into_iter().map(|text| self.convert_one(text)).collect::<Result<Vec<_>, _>>()?;
        Ok(Ok(if matches!(self.takes, Takes::Some | Takes::Any) {
            values.into()
        } else {
            values.swap_remove(0)
        }))
    }

    /// What the flag makes of one word.
    pub fn convert_one(&self, text: &str) -> Result<Value, ProblemKind> {
        let refuse = |expected: String| ProblemKind::BadValue { text: text.to_owned(), expected };
        let written = Value::from(text);
        let (value, expected) = match self.flag_type {
            // Python's integers have no largest.
            FlagType::Int => {
                let large = || python_number::<i128>(text).map(|number| Value::Float(number as f64));
                (python_number(text).map(Value::Int).or_else(large), "an integer in plain digits")
            }
            // A value cannot be NaN, so that one stays text.
            FlagType::Float => {
                let value =
                    |number: f64| if number.is_nan() { written.clone() } else { Value::Float(number) };
                (python_number(text).map(value), "a number")
            }
            FlagType::NonEmpty => (Some((!text.is_empty()).into()), "text"),
            FlagType::Dict => (text.is_empty().then(|| Map::default().into()), "a dict"),
            // Transformers knows neither "on" nor "off".
            FlagType::Bool => {
                let is_on_or_off = ["on", "off"].iter().any(|word| word.eq_ignore_ascii_case(text));
                (exported::flag(&written).filter(|_| !is_on_or_off).map(Value::Bool), "true or false")
            }
            FlagType::Text => (Some(written), "text"),
        };
        let value = value.ok_or_else(|| refuse(expected.to_owned()))?;
        if self.choices.is_empty() || self.choices.contains(&value) {
            return Ok(value);
        }
        // Transformers finds a choice that is no text by the way that Python prints it.
        let is_spelt =
            |choice: &&Value| if choice.is_null() { text == "None" } else { exported::text(choice) == text };
        if let Some(choice) = self.choices.iter().find(is_spelt) {
            return Ok(choice.clone());
        }
        Err(refuse(listing(self.choices.iter().map(exported::text), "or")))
    }
}

/// What Python's `int` or `float` makes of the text. An underscore may only stand between two digits.
fn python_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let is_between_digits =
        |at: usize| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    let is_grouped = text.match_indices('_').all(|(at, _)| is_between_digits(at));
    text.trim().replace('_', "").parse().ok().filter(|_| is_grouped)
}

fn texts(words: &[Word]) -> Result<Vec<&str>, Reason> {
    words.iter().map(|word| word.text.as_deref().map_err(|unknown| unknown.reason.as_str().into())).collect()
}

/// The words after a flag of unknown type: true for none, text for one, and a list for several.
pub(super) fn untyped(words: &[Word]) -> Result<Value, Reason> {
    Ok(match texts(words)?.as_slice() {
        [] => true.into(),
        [text] => (*text).into(),
        several => several.iter().copied().map(Value::from).collect::<Vec<_>>().into(),
    })
}
