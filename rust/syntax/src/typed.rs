//! Reads options into Rust types with `serde`, and words each refusal for the person who wrote them.
//!
//! A field that is `null` counts as absent, and `4.0` counts as a whole number. Avoid `#[serde(flatten)]` and
//! `#[serde(untagged)]`: serde reads those from a copy of its own, which loses both rules and the key at fault.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use serde_path_to_error::Segment;

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::read::Document;
use crate::source::Source;
use crate::text::{closest, listing};
use crate::value::{Map, Pair, Text, Value};

/// Reads a value. Keys in errors start with `key`, which may be empty.
pub fn from_value<'a, T: Deserialize<'a>>(value: &'a Value, key: impl Into<KeyPath>) -> Result<T> {
    read(value, key.into()).map_err(|(key, refusal)| Error::config(key, refusal.to_string()))
}

/// Reads a set of options.
pub fn from_map<T: DeserializeOwned>(options: &Map) -> Result<T> {
    from_value(&options.clone().into(), "")
}

/// Reads the part of a file under `key`, or all of it if `key` is empty. Errors name the file, line and column.
pub fn from_file<'a, T: Deserialize<'a>>(
    source: &Source,
    document: &'a Document,
    key: impl Into<KeyPath>,
) -> Result<T> {
    let key = key.into();
    let part = key.steps().iter().try_fold(&document.root.value, |value, step| value.child(step));
    read(part.unwrap_or(&Value::Null), key).map_err(|(key, refusal)| {
        let cause = match refusal {
            Refusal::UnknownKey { meant: Some(meant), .. } => format!("unknown key; did you mean {meant}?"),
            Refusal::UnknownKey { known, .. } => {
                format!("unknown key; the keys here are {}", listing(known, "and"))
            }
            other => other.to_string(),
        };
        source.error_at(document.span_of(&key, false).start, &key, &cause)
    })
}

fn read<'a, T: Deserialize<'a>>(value: &'a Value, mut key: KeyPath) -> Result<T, (KeyPath, Refusal)> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        for segment in error.path() {
            match segment {
                Segment::Seq { index } => key.push(index.to_string()),
                Segment::Map { key: name } | Segment::Enum { variant: name } => key.push(name),
                Segment::Unknown => {}
            }
        }
        (key, error.into_inner())
    })
}

/// Implements `Deserialize` by a test of the whole value: `convert` gives None unless the value is `what`.
pub fn converted<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    what: impl fmt::Display,
    convert: impl FnOnce(&Value) -> Option<T>,
) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    convert(&value).ok_or_else(|| de::Error::custom(Refusal::must_be(what, &value)))
}

/// A whole number from `LEAST` to `MOST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Whole<const LEAST: u64, const MOST: u64>(pub u64);

impl<'de, const LEAST: u64, const MOST: u64> Deserialize<'de> for Whole<LEAST, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        converted(deserializer, format_args!("a whole number from {LEAST} to {MOST}"), |value| {
            u64::try_from(value.as_whole()?).ok().filter(|number| (LEAST..=MOST).contains(number)).map(Self)
        })
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fraction(pub f64);

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        converted(deserializer, "a number from 0 to 1", |value| {
            value.as_number().filter(|number| (0.0..=1.0).contains(number)).map(Self)
        })
    }
}

/// A list, where one item may stand alone. Read another format into a [`Value`] first, and this from that.
#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMany<T>(pub Vec<T>);

/// The name by which [`OneOrMany`] asks the deserializer to tell a list from a lone item.
const ONE_OR_MANY: &str = "$OneOrMany";

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one item or a list")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, item: D) -> Result<Vec<T>, D::Error> {
                Ok(vec![T::deserialize(item)?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_newtype_struct(ONE_OR_MANY, Items(PhantomData)).map(Self)
    }
}

/// Why a value could not be read, without its key.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The value is of the wrong kind.
    #[error("must be {expected}, not {found}")]
    Expected {
        /// What would do, such as `a whole number`.
        expected: String,
        /// What was given.
        found: String,
    },
    /// A mapping holds a key that the type lacks.
    #[error("there is no such option; {}", match meant {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("there are {}", listing(*known, "and")),
    })]
    UnknownKey {
        /// The known key that is spelt most alike.
        meant: Option<&'static str>,
        /// All the keys of the type.
        known: &'static [&'static str],
    },
    /// Any other cause.
    #[error("{0}")]
    Other(String),
}

impl Refusal {
    fn must_be(expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self::Expected { expected: expected.to_string(), found: found.to_string() }
    }

    fn not_one_of(choices: &[&str], found: &Value) -> Self {
        let expected = listing(choices.iter().map(|choice| format!("{choice:?}")), "or");
        match found.as_text().and_then(|word| closest(word, choices.iter().copied())) {
            Some(meant) => Self::must_be(expected, format_args!("{found}; did you mean {meant:?}?")),
            None => Self::must_be(expected, found),
        }
    }
}

impl de::Error for Refusal {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::Other(cause.to_string())
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_value(found, expected)
    }

    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let found: Value = match found {
            de::Unexpected::Unit => Value::Null,
            de::Unexpected::Bool(flag) => flag.into(),
            de::Unexpected::Signed(number) => number.into(),
            de::Unexpected::Float(number) => number.into(),
            de::Unexpected::Str(text) => text.into(),
            de::Unexpected::Seq => return Self::must_be(expected, "a list"),
            de::Unexpected::Map => Map::default().into(),
            other => return Self::must_be(expected, other),
        };
        Self::must_be(expected, found)
    }

    fn unknown_variant(word: &str, choices: &'static [&'static str]) -> Self {
        Self::not_one_of(choices, &word.into())
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownKey { meant: closest(key, known.iter().copied()), known }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Other(format!("the key {key} is missing"))
    }
}

fn entries<'de>(pairs: impl Iterator<Item = &'de Pair>) -> impl de::MapAccess<'de, Error = Refusal> {
    MapDeserializer::new(pairs.map(|(key, value)| (BorrowedStrDeserializer::new(key), value)))
}

impl Value {
    fn expect<T>(&self, what: &str, found: Option<T>) -> Result<T, Refusal> {
        found.ok_or_else(|| Refusal::must_be(what, self))
    }
}

impl<'de> IntoDeserializer<'de, Refusal> for &'de Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! whole_numbers {
    ($($method:ident: $int:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
            let number = self.expect("a whole number", self.as_whole())?;
            match <$int>::try_from(number) {
                Ok(_) => visitor.visit_i64(number),
                Err(_) if number < 0 && <$int>::MIN == 0 => Err(Refusal::must_be("0 or more", self)),
                Err(_) => Err(Refusal::must_be(format_args!("from {} to {}", <$int>::MIN, <$int>::MAX), self)),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Value {
    type Error = Refusal;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        match self {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Value::Map(map) => visitor.visit_map(entries(map.iter())),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        visitor.visit_bool(self.expect("true or false", self.as_bool())?)
    }

    whole_numbers!(deserialize_i8: i8, deserialize_i16: i16, deserialize_i32: i32, deserialize_i64: i64);
    whole_numbers!(deserialize_u8: u8, deserialize_u16: u16, deserialize_u32: u32, deserialize_u64: u64);

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        visitor.visit_f64(self.expect("a number", self.as_number())?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        visitor.visit_borrowed_str(self.expect("text", self.as_text())?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        match self {
            Value::List(_) if name == ONE_OR_MANY => self.deserialize_any(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        self.expect("a list", self.as_list())?;
        self.deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Refusal> {
        match self.as_list() {
            Some(items) if items.len() == length => self.deserialize_any(visitor),
            _ => Err(Refusal::must_be(format_args!("a list of {length} items"), self)),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        visitor.visit_map(entries(self.expect("a mapping", self.as_map())?.iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        // A misspelt key is kept even when it is null, so that it can be refused.
        let present = |(key, value): &&Pair| !value.is_null() || !fields.contains(&key.as_str());
        visitor.visit_map(entries(self.expect("a mapping", self.as_map())?.iter().filter(present)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        match self {
            Value::Text(word) => visitor.visit_enum(BorrowedStrDeserializer::new(word)),
            Value::Map(map) if map.len() == 1 && variants.contains(&map.entries()[0].0.as_str()) => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(map.iter())))
            }
            _ => Err(Refusal::not_one_of(variants, self)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple_struct identifier }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        converted(deserializer, "a mapping", |value| value.as_map().cloned())
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that a config can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        i64::try_from(number).map(Value::Int).map_err(|_| E::custom(format_args!("{number} is too large")))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        if number.is_nan() { Err(E::custom("must be a number, not NaN")) } else { Ok(number.into()) }
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Value>().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry::<Text, Value>().transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }
}
