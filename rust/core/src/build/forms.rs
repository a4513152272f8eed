//! The forms of a keyword's value that its type alone does not tell `serde`.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};

use super::{Host, Setting};
use crate::map;
use crate::text::listing;
use crate::typed::{Refusal, converted};
use crate::value::{Map, Value};

impl<'de, T: de::DeserializeOwned> Deserialize<'de> for Setting<T> {
    fn deserialize<D: Deserializer<'de>>(given: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(given)?;
        if value.is_auto() {
            return Ok(Self::Auto);
        }
        T::deserialize(&value).map(Self::Fixed).map_err(|refusal| match refusal {
            Refusal::Expected { expected, found } => {
                de::Error::custom(format_args!("must be {expected}, or \"auto\", not {found}"))
            }
            other => de::Error::custom(other),
        })
    }
}

pub(super) fn filled_text(value: &Value) -> Option<String> {
    value.as_text().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Text that is not empty.
pub(super) fn text<'de, D: Deserializer<'de>, T: From<String>>(given: D) -> Result<Option<T>, D::Error> {
    converted(given, "some text", filled_text).map(|text| Some(text.into()))
}

pub(super) fn saved_file<'de, D: Deserializer<'de>>(given: D) -> Result<Option<PathBuf>, D::Error> {
    converted(given, "a file, such as save() returns", filled_text).map(|path| Some(path.into()))
}

pub(super) fn host<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Host>, D::Error> {
    let names =
        [Host::DeepSpeed, Host::Transformers, Host::Accelerate].map(|host| format!("{:?}", host.name()));
    converted(given, listing(names, "or"), |value| Host::named(value.as_text()?).ok()).map(Some)
}

fn feature_settings(value: &Value) -> Option<Option<Map>> {
    value.as_bool().map(|on| on.then(Map::default)).or(value.as_map().cloned().map(Some))
}

/// The settings of something that is off (`false`), on (`true`), or on with settings.
pub(super) fn feature<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Map>, D::Error> {
    converted(given, "true, false or a mapping", feature_settings)
}

/// As [`feature`], where text is the folder to write to.
pub(super) fn monitor<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Map>, D::Error> {
    converted(given, "a folder, true, false or a mapping", |value| match value {
        Value::Text(_) => Some(Some(map! { "output_path" => value.clone() })),
        _ => feature_settings(value),
    })
}
