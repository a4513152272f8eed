//! What becomes of YAML on its way to a framework's arguments.

use crate::libraries::argparse::{Flag, ProblemKind, Takes};
use crate::read::{Reader, parse};
use crate::schema::exported;
use crate::value::{Map, Value};

/// A value as OmegaConf reads it, given PyYAML's reading and the author's meaning.
///
/// OmegaConf is PyYAML with one more pattern for floats, by which `1e-4` is a number.
pub fn as_omegaconf_reads(by_pyyaml: &Value, meant: Option<&Value>) -> Value {
    let inner = |step: &str, value| as_omegaconf_reads(value, meant.and_then(|meant| meant.child(step)));
    match (by_pyyaml, meant) {
        (Value::Text(_), Some(number @ Value::Float(_))) => number.clone(),
        (Value::Map(map), _) => {
            map.iter().map(|(key, value)| (key.clone(), inner(key, value))).collect::<Map>().into()
        }
        (Value::List(items), _) => {
            items.iter().enumerate().map(|(at, item)| inner(&at.to_string(), item)).collect::<Vec<_>>().into()
        }
        _ => by_pyyaml.clone(),
    }
}

/// The value that follows a key on a command line, where it is read as YAML.
pub fn scalar(text: &str) -> Value {
    let read = |reader| parse(&format!("value: {text}"), reader).ok()?.config.get("value").cloned();
    read(Reader::PyYaml)
        .map_or_else(|| text.into(), |value| as_omegaconf_reads(&value, read(Reader::MeantYaml).as_ref()))
}

/// What a flag stores when a recipe's value is written out as words after it, as ms-swift does.
pub(super) fn through_flag(flag: &Flag, value: &Value) -> Result<Value, ProblemKind> {
    let convert = |item: &Value| match item {
        Value::Null => flag.convert_one("None"),
        _ => flag.convert_one(&exported::text(item)),
    };
    match (value, matches!(flag.takes, Takes::Some | Takes::Any)) {
        (Value::Map(_), _) => Ok(value.clone()),
        (Value::List(items), _) if items.is_empty() && flag.takes != Takes::Optional => {
            Err(ProblemKind::MissingValue)
        }
        (Value::List(items), true) => {
            items.iter().map(convert).collect::<Result<Vec<_>, _>>().map(Value::from)
        }
        (Value::List(items), false) => match &items[..] {
            [] => Ok(flag.constant.clone()),
            [only] => convert(only),
            [_, second, ..] => Err(ProblemKind::Stray(exported::text(second))),
        },
        (_, true) => Ok(vec![convert(value)?].into()),
        (_, false) => convert(value),
    }
}
