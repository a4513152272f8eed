//! Configs as text from which Python's `json` and PyYAML read the same values, floats as floats.
//!
//! Python's `hjson` agrees, except that it makes an integer of every whole float below 1e10, however it is spelt.

use std::fmt::Write;

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::read::{Format, yaml_scalar};
use crate::value::{Map, Value};

/// PyYAML refuses a key whose text, quotes included, is longer.
const LONGEST_KEY: usize = 1024;

/// The text of a config file. An infinity is refused.
pub fn document(config: &Map, format: Format) -> Result<String> {
    let value = Value::Map(config.clone());
    refuse_unportable(&value, &mut KeyPath::root())?;
    let mut out = String::new();
    match format {
        Format::Json => json(&value, Some(0), &mut out),
        Format::Yaml if config.is_empty() => out.push_str("{}"),
        Format::Yaml => yaml(&value, 0, &mut out),
    }
    out.push('\n');
    Ok(out)
}

/// A value as JSON on one line. An infinity is spelt as Python's `json` spells it.
pub fn json_line(value: &Value) -> String {
    let mut out = String::new();
    json(value, None, &mut out);
    out
}

/// Indented JSON that an output in any encoding can carry.
pub fn json_in_ascii(value: &Value) -> String {
    let mut text = String::new();
    json(value, Some(0), &mut text);
    if text.is_ascii() {
        return text;
    }
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..128) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escaped).collect()
}

/// A JSON Schema as indented JSON. Whole numbers have no point, since editors offer defaults as they are spelt.
pub fn json_indented(value: &Value) -> String {
    fn without_points(value: &Value) -> Value {
        match value {
            Value::Map(map) => {
                Value::Map(map.iter().map(|(key, value)| (key.clone(), without_points(value))).collect())
            }
            Value::List(items) => Value::List(items.iter().map(without_points).collect()),
            _ => value.as_whole().map_or_else(|| value.clone(), Value::Int),
        }
    }
    let mut out = String::new();
    json(&without_points(value), Some(0), &mut out);
    out
}

/// A value as YAML on one line. Text gets quotes unless every reader takes it as text without them.
pub fn yaml_line(value: &Value) -> String {
    match value {
        Value::Text(text) if is_plain(text) => text.to_string(),
        Value::Float(number) if number.is_infinite() => {
            if *number > 0.0 { ".inf" } else { "-.inf" }.to_owned()
        }
        _ => json_line(value),
    }
}

/// Refuses what one of the readers would not take.
fn refuse_unportable(value: &Value, path: &mut KeyPath) -> Result<()> {
    let mut descend = |step: &str, value| {
        path.push(step);
        if step.len() > LONGEST_KEY / 8 && json_line(&step.into()).chars().count() > LONGEST_KEY {
            return Err(Error::config(
                &path,
                format!("a key longer than {LONGEST_KEY} characters cannot be saved"),
            ));
        }
        refuse_unportable(value, path)?;
        path.pop();
        Ok(())
    };
    match value {
        Value::Map(map) => map.iter().try_for_each(|(key, value)| descend(key, value)),
        Value::List(items) => {
            items.iter().enumerate().try_for_each(|(at, item)| descend(&at.to_string(), item))
        }
        Value::Float(number) if !number.is_finite() => Err(Error::config(
            path,
            format!("{number} cannot be saved, because JSON has only finite numbers"),
        )),
        _ => Ok(()),
    }
}

fn new_line(indent: usize, out: &mut String) {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
}

fn is_container(value: &Value) -> bool {
    matches!(value, Value::Map(_) | Value::List(_)) && value.is_truthy()
}

/// Appends JSON: indented from the given margin, or on one line without one.
pub fn json(value: &Value, margin: Option<usize>, out: &mut String) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Int(number) => _ = write!(out, "{number}"),
        Value::Float(number) => float(*number, out),
        Value::Text(text) => quoted(text, out),
        Value::List(items) => {
            let margin = margin.filter(|_| items.iter().any(is_container));
            bracketed(['[', ']'], items.iter().map(|item| (None, item)), margin, out);
        }
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| (Some(key.as_str()), value));
            bracketed(['{', '}'], entries, margin.filter(|_| !map.is_empty()), out);
        }
    }
}

fn bracketed<'a>(
    [open, close]: [char; 2],
    parts: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
    margin: Option<usize>,
    out: &mut String,
) {
    let inner = margin.map(|margin| margin + 2);
    out.push(open);
    for (index, (key, value)) in parts.enumerate() {
        if index > 0 {
            out.push_str(if inner.is_some() { "," } else { ", " });
        }
        if let Some(inner) = inner {
            new_line(inner, out);
        }
        if let Some(key) = key {
            quoted(key, out);
            out.push_str(": ");
        }
        json(value, inner, out);
    }
    if let Some(margin) = margin {
        new_line(margin, out);
    }
    out.push(close);
}

/// Appends block YAML whose first line starts where `out` ends, at the given margin.
pub fn yaml(value: &Value, margin: usize, out: &mut String) {
    match value {
        Value::Map(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                if index > 0 {
                    new_line(margin, out);
                }
                out.push_str(&yaml_line(&key.clone().into()));
                out.push(':');
                if is_container(value) {
                    new_line(margin + 2, out)
                } else {
                    out.push(' ')
                }
                yaml(value, margin + 2, out);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    new_line(margin, out);
                }
                out.push_str("- ");
                yaml(item, margin + 2, out);
            }
        }
        _ => out.push_str(&yaml_line(value)),
    }
}

/// Whether the text needs no quotes, in YAML and after an unquoted key in Hjson.
pub(crate) fn is_plain(text: &str) -> bool {
    let stays_text = |read: fn(&str) -> Result<Value, String>| matches!(read(text), Ok(Value::Text(_)));
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '/')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
        && !matches!(text, "y" | "Y" | "n" | "N")
        && stays_text(yaml_scalar::pyyaml)
        && stays_text(yaml_scalar::meant)
}

/// PyYAML takes a float only with a point, and an exponent only with a sign.
fn float(number: f64, out: &mut String) {
    if !number.is_finite() {
        return out.push_str(if number > 0.0 { "Infinity" } else { "-Infinity" });
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(number);
    let Some((mantissa, exponent)) = shortest.split_once('e') else { return out.push_str(shortest) };
    let point = if mantissa.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with(['-', '+']) { "" } else { "+" };
    out.extend([mantissa, point, "e", sign, exponent]);
}

/// Escapes keep a file ASCII, since DeepSpeed opens it in the locale's encoding. Characters past U+FFFF
/// are the exception: PyYAML does not join an escaped surrogate pair.
fn quoted(text: &str, out: &mut String) {
    out.push('"');
    let plain =
        text.bytes().take_while(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')).count();
    out.push_str(&text[..plain]);
    for c in text[plain..].chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            ' '..='~' | '\u{10000}'.. => out.push(c),
            _ => _ = write!(out, "\\u{:04x}", u32::from(c)),
        }
    }
    out.push('"');
}
