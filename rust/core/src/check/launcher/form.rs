//! How Accelerate converts a value. Most travel to the script as text, in an environment variable.

use crate::text::{closest, listing};
use crate::value::{Value, whole};

const ATTENTIONS: [&str; 3] = ["sdpa", "flash_attention_2", "flash_attention_3"];

/// What a key takes.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Any,
    Text,
    /// One of the usual words for yes and no.
    Flag,
    /// Anything, by Python's truth.
    Truth,
    /// Anything; all but `true` is false.
    TrueAlone,
    ThreeFlags,
    /// Text that `int` takes.
    Integer,
    /// An [`Form::Integer`] of at least 1.
    Size,
    /// A [`Form::Size`] that the launcher also compares, so that it may not be in quotes.
    BareSize,
    /// A number that is never converted.
    Number,
    /// Text that `float` takes.
    Float,
    OrAuto(&'static Form),
    Exact(&'static [&'static str]),
    AnyCase(&'static [&'static str]),
    /// As [`Form::AnyCase`], where so many of the first choices also answer to their place, from 1.
    Numbered(&'static [&'static str], usize),
    /// Names of classes, joined by commas alone.
    Classes,
    /// An attention kernel that sequence parallelism supports.
    Attention,
}

/// The flag that a value spells.
pub fn flag(value: &Value) -> Option<bool> {
    match exported(value).to_ascii_lowercase().as_str() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Some(true),
        "n" | "no" | "f" | "false" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// The text that the script finds in its environment, as far as a conversion could accept it.
pub fn exported(value: &Value) -> String {
    value.as_text().map_or_else(|| value.to_string(), str::to_owned)
}

fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    exported(value).trim().replace('_', "").parse().ok()
}

/// The whole number that a value stands for, however it is spelt.
pub fn evident_integer(value: &Value) -> Option<i64> {
    whole(parsed(value)?)
}

impl Form {
    /// The value that the run works with, or `None` if converting it raises.
    pub fn read(self, value: &Value) -> Option<Value> {
        match self {
            Self::Any => Some(value.clone()),
            Self::Text => value.as_text().map(Value::from),
            Self::Flag => flag(value).map(Value::Bool),
            Self::Truth => Some(value.is_truthy().into()),
            Self::TrueAlone => Some(exported(value).eq_ignore_ascii_case("true").into()),
            Self::ThreeFlags => {
                value.as_list()?.get(..3)?.iter().all(|item| flag(item).is_some()).then(|| value.clone())
            }
            Self::Integer => parsed(value).map(Value::Int),
            Self::Size => parsed(value).filter(|size| *size >= 1).map(Value::Int),
            Self::BareSize => Self::Size.read(value).filter(|_| value.as_text().is_none()),
            Self::Number => match value {
                Value::Bool(on) => Some(Value::Int((*on).into())),
                _ => value.as_number().map(|_| value.clone()),
            },
            Self::Float => parsed(value).map(Value::Float),
            Self::OrAuto(_) if value.is_auto() => Some(value.clone()),
            Self::OrAuto(Self::Float) if exported(value).eq_ignore_ascii_case("auto") => Some("auto".into()),
            Self::OrAuto(inner) => inner.read(value),
            Self::Exact(names) => value.as_text().filter(|text| names.contains(text)).map(Value::from),
            Self::AnyCase(names) => {
                let text = value.as_text()?;
                names.iter().find(|name| name.eq_ignore_ascii_case(text)).map(|name| (*name).into())
            }
            Self::Numbered(names, count) => match exported(value).parse::<usize>() {
                Ok(place) => names[..count].get(place.checked_sub(1)?).map(|name| (*name).into()),
                Err(_) => Self::AnyCase(names).read(value),
            },
            Self::Classes => {
                let is_name = |name: &str| !name.is_empty() && !name.contains([' ', '\n', '[', '\'', '"']);
                value.as_text().filter(|text| text.split(',').all(is_name)).map(Value::from)
            }
            Self::Attention => value
                .as_text()
                .filter(|name| ATTENTIONS.contains(name) || name.contains('/') && name.contains("flash-attn"))
                .map(Value::from),
        }
    }

    /// The value that was evidently meant by one that [`Form::read`] refuses.
    pub fn respelt(self, value: &Value) -> Option<Value> {
        let words = || -> Vec<String> {
            match value {
                Value::List(items) => items.iter().map(exported).collect(),
                _ => (exported(value).trim_matches(['(', ')', '[', ']']).split(','))
                    .map(|word| word.trim().trim_matches(['\'', '"']).to_owned())
                    .filter(|word| !word.is_empty())
                    .collect(),
            }
        };
        let meant = match self {
            _ if value.is_null() || value.as_map().is_some() => return None,
            Self::Text | Self::Classes if value.as_bool().is_none() => words().join(",").into(),
            Self::ThreeFlags => {
                let flags = words().into_iter().map(|word| flag(&word.into()).map(Value::Bool));
                flags.collect::<Option<Vec<_>>>()?.into()
            }
            Self::Integer | Self::Size | Self::BareSize | Self::Number => evident_integer(value)?.into(),
            Self::OrAuto(inner) => inner.respelt(value)?,
            Self::Exact(names) | Self::AnyCase(names) | Self::Numbered(names, _) => match value {
                Value::Bool(false) => Self::AnyCase(names).read(&"no".into())?,
                _ => Self::AnyCase(names).read(&value.as_text()?.trim().replace('-', "_").into())?,
            },
            _ => return None,
        };
        self.read(&meant).map(|_| meant)
    }

    /// The choice that a value misspells or abbreviates.
    pub fn nearest(self, value: &Value) -> Option<&'static str> {
        let (Self::Exact(names) | Self::AnyCase(names) | Self::Numbered(names, _)) = self else {
            return None;
        };
        let text = value.as_text()?.to_ascii_lowercase();
        let mut longer = names.iter().filter(|name| name.to_ascii_lowercase().starts_with(&text));
        match (longer.next(), longer.next()) {
            (Some(only), None) => Some(only),
            _ => closest(&text, names.iter().copied()),
        }
    }

    /// What a value must be, as words to follow "must be".
    pub fn expectation(self) -> String {
        match self {
            Self::Any => "a value".to_owned(),
            Self::Text => "text".to_owned(),
            Self::Flag | Self::Truth | Self::TrueAlone => "true or false".to_owned(),
            Self::ThreeFlags => "a list of three flags in square brackets".to_owned(),
            Self::Integer => "an integer in plain digits".to_owned(),
            Self::Size | Self::BareSize => "an integer of at least 1".to_owned(),
            Self::Number | Self::Float => "a number".to_owned(),
            Self::OrAuto(inner) => format!("{} or auto", inner.expectation()),
            Self::Exact(names) | Self::AnyCase(names) | Self::Numbered(names, _) => listing(names, "or"),
            Self::Classes => "names of classes joined by commas, without spaces".to_owned(),
            Self::Attention => format!("{} or a flash-attn kernel on the Hub", ATTENTIONS.join(", ")),
        }
    }
}
