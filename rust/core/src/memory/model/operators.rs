//! The operators of formulas, with the meaning that they have in Python.

use super::MOST_LAYERS;
use crate::value::{Value, whole};

/// `None` where Python would raise, or where a number leaves 64 bits.
pub fn apply(operator: &str, a: &Value, b: &Value, c: &Value) -> Option<Value> {
    Some(match (operator, a, b) {
        ("not", ..) => (!a.is_truthy()).into(),
        ("is_null", ..) => a.is_null().into(),
        ("kind", ..) => kind(a).into(),
        ("==", ..) => equal(a, b).into(),
        ("len", ..) => Value::Int(length(a)? as i64),
        ("in", _, Value::List(items)) => items.iter().any(|item| equal(a, item)).into(),
        ("in", _, Value::Map(_)) => item(b, a).is_some().into(),
        ("in", Value::Text(part), Value::Text(text)) => text.contains(part.as_str()).into(),
        ("position", Value::List(items), _) => {
            Value::Int(items.iter().position(|item| equal(b, item))? as i64)
        }
        ("count", Value::List(items), _) => {
            Value::Int(items.iter().filter(|item| equal(b, item)).count() as i64)
        }
        ("renamed", Value::List(items), _) => {
            Value::List(items.iter().map(|old| item(b, old).unwrap_or_else(|| old.clone())).collect())
        }
        ("renamed", ..) => a.clone(),
        ("item", ..) => item(a, b)?,
        ("get", ..) => item(a, b).unwrap_or(Value::Null),
        ("slice", Value::List(items), _) => {
            let (start, end) = (bound(b, items.len(), 0)?, bound(c, items.len(), items.len())?);
            Value::List(items[start.min(end)..end].into())
        }
        ("sum", Value::List(items), _) => {
            items.iter().try_fold(Value::Int(0), |sum, item| arithmetic("+", &sum, item))?
        }
        ("+", Value::List(first), Value::List(second)) => Value::List([&first[..], second].concat().into()),
        ("*", _, Value::List(_)) if a.as_list().is_none() => apply("*", b, a, c)?,
        ("*", Value::List(items), _) => {
            let count = items.len().checked_mul(integer(b)?.max(0) as usize)?;
            // A pattern is often repeated once for each layer, and then cut.
            let is_small = count as u64 <= MOST_LAYERS * 64;
            Value::List(is_small.then(|| items.iter().cycle().take(count).cloned().collect())?)
        }
        ("int", ..) => Value::Int(whole(number(a)?.trunc())?),
        ("log", ..) => Value::Float(Some(number(a)?.ln()).filter(|log| log.is_finite())?),
        ("ceil", ..) => Value::Int(whole(number(a)?.ceil())?),
        ("round", ..) => Value::Int(whole(number(a)?.round_ties_even())?),
        _ => arithmetic(operator, a, b)?,
    })
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "flag",
        Value::Int(_) => "whole",
        Value::Float(_) => "number",
        Value::Text(_) => "text",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        _ => "null",
    }
}

fn length(value: &Value) -> Option<usize> {
    match value {
        Value::List(items) => Some(items.len()),
        Value::Text(text) => Some(text.len()),
        Value::Map(map) => Some(map.len()),
        _ => None,
    }
}

fn arithmetic(operator: &str, a: &Value, b: &Value) -> Option<Value> {
    let (x, y) = (number(a)?, number(b)?);
    let result = match operator {
        "<" => return Some((x < y).into()),
        "<=" => return Some((x <= y).into()),
        "+" => x + y,
        "-" => x - y,
        "*" => x * y,
        "/" => x / y,
        "//" => (x / y).floor(),
        "%" => x - y * (x / y).floor(),
        "**" => x.powf(y),
        "min" => x.min(y),
        "max" => x.max(y),
        _ => return None,
    };
    let is_whole = operator != "/" && integer(a).and(integer(b)).is_some() && result.fract() == 0.0;
    if is_whole { whole(result).map(Value::Int) } else { result.is_finite().then_some(Value::Float(result)) }
}

fn equal(a: &Value, b: &Value) -> bool {
    number(a).zip(number(b)).map_or_else(|| a == b, |(a, b)| a == b)
}

fn item(container: &Value, key: &Value) -> Option<Value> {
    if let Value::Map(map) = container {
        // JSON has only text for keys, so a layer's number is written as one.
        let is_wanted =
            |own: &str| key.as_text() == Some(own) || own.parse().is_ok_and(|own| Some(own) == integer(key));
        return map.iter().find(|(own, _)| is_wanted(own)).map(|(_, value)| value.clone());
    }
    let index = integer(key)?;
    let at = usize::try_from(if index < 0 { index + length(container)? as i64 } else { index }).ok()?;
    match container {
        Value::Text(text) => text.get(at..=at).map(Value::from),
        _ => container.as_list()?.get(at).cloned(),
    }
}

/// One end of a slice.
fn bound(value: &Value, length: usize, open: usize) -> Option<usize> {
    if value.is_null() {
        return Some(open);
    }
    let index = integer(value)?;
    Some((if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize)
}

fn integer(value: &Value) -> Option<i64> {
    match *value {
        Value::Int(number) => Some(number),
        Value::Bool(flag) => Some(flag.into()),
        _ => None,
    }
}

fn number(value: &Value) -> Option<f64> {
    integer(value).map(|number| number as f64).or_else(|| value.as_number())
}
