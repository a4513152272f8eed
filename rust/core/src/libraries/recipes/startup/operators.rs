//! Python's operators, on values that may be unknown. Where Python would raise, the result is unknown.

use super::{Traced, joined};
use crate::schema::exported;
use crate::value::{Map, Value};

/// Python's `or` if `wanted` is true, and else its `and`.
pub(super) fn first_with_truth(operands: impl Iterator<Item = Traced>, wanted: bool) -> Traced {
    let (mut all, mut is_known) = (Traced::default(), true);
    for operand in operands {
        match operand.truth() {
            // After an unknown operand only the truth of the result is known, which a flag stands for well enough.
            Some(truth) if truth == wanted && !is_known => {
                return Traced {
                    value: operand.value.filter(|value| value.as_bool().is_some() || !wanted),
                    ..operand
                };
            }
            Some(truth) if truth == wanted => return operand,
            truth => is_known &= truth.is_some(),
        }
        all = Traced { value: operand.value, causes: joined(&all.causes, &operand.causes) };
    }
    Traced { value: all.value.filter(|_| is_known), ..all }
}

/// The list of the items whose tests hold. Each test stands before its item.
pub(super) fn filtered(tests_and_items: &[Traced]) -> Traced {
    let (mut items, mut causes) = (Vec::new(), Vec::new());
    for pair in tests_and_items.chunks_exact(2) {
        match (pair[0].truth(), &pair[1].value) {
            (Some(false), _) => {}
            (Some(true), Some(item)) => {
                items.push(item.clone());
                causes = joined(&joined(&causes, &pair[0].causes), &pair[1].causes);
            }
            _ => return Traced::default(),
        }
    }
    Traced { value: Some(items.into()), causes }
}

pub(super) fn applied(operator: &str, operands: &[Traced]) -> Traced {
    let value = match (operator, operands) {
        ("either", [test, then, otherwise]) => {
            let Some(holds) = test.truth() else { return Traced::default() };
            let chosen = if holds { then } else { otherwise };
            return Traced { value: chosen.value.clone(), causes: joined(&test.causes, &chosen.causes) };
        }
        (
            "item",
            [
                Traced { value: Some(Value::Map(map)), .. },
                Traced { value: Some(Value::Text(name)), .. },
                default,
            ],
        ) => map.get(name).or(default.value.as_ref()).cloned(),
        _ => {
            let known: Option<Vec<Value>> = operands.iter().map(|operand| operand.value.clone()).collect();
            known.and_then(|known| computed(operator, &known))
        }
    };
    Traced { value, causes: operands.iter().fold(Vec::new(), |all, operand| joined(&all, &operand.causes)) }
}

fn number(value: &Value) -> Option<f64> {
    value.as_number().or_else(|| value.as_bool().map(f64::from))
}

fn equal(left: &Value, right: &Value) -> bool {
    number(left).zip(number(right)).map_or_else(|| left == right, |(left, right)| left == right)
}

fn computed(operator: &str, operands: &[Value]) -> Option<Value> {
    Some(match (operator, operands) {
        ("list", _) => operands.to_vec().into(),
        ("map", []) => Map::default().into(),
        ("not", [value]) => (!value.is_truthy()).into(),
        ("==", [left, right]) => equal(left, right).into(),
        ("is", [left, Value::Null]) => left.is_null().into(),
        ("is", [left, Value::Bool(flag)]) => (left.as_bool() == Some(*flag)).into(),
        ("<", [left, right]) => (number(left)? < number(right)?).into(),
        ("<=", [left, right]) => (number(left)? <= number(right)?).into(),
        ("in", [item, Value::List(items)]) => items.iter().any(|other| equal(item, other)).into(),
        ("in", [Value::Text(part), Value::Text(text)]) => text.contains(part.as_str()).into(),
        ("in", [Value::Text(name), Value::Map(map)]) => map.get(name).is_some().into(),
        ("len", [Value::List(items)]) => Value::Int(items.len().try_into().ok()?),
        ("len", [Value::Map(map)]) => Value::Int(map.len().try_into().ok()?),
        ("any", [Value::List(items)]) => items.iter().any(Value::is_truthy).into(),
        ("int", [value]) => Value::Int(crate::value::whole(number(value)?)?),
        ("str", [value @ (Value::Int(_) | Value::Text(_))]) => exported::text(value).into(),
        ("str", [Value::Null]) => "None".into(),
        ("is_str", [value]) => value.as_text().is_some().into(),
        ("is_list", [value]) => value.as_list().is_some().into(),
        ("lower", [Value::Text(text)]) => text.to_lowercase().into(),
        ("startswith", [Value::Text(text), Value::Text(start)]) => text.starts_with(start.as_str()).into(),
        ("split", [Value::Text(text)]) => {
            text.split(',').map(|item| item.trim().into()).collect::<Vec<Value>>().into()
        }
        ("split", [other]) => other.clone(),
        (_, [left, right]) => arithmetic(operator, left, right)?,
        _ => return None,
    })
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Option<Value> {
    let [left, right] = [left, right].map(|value| value.as_bool().map(i64::from).or(value.as_whole()));
    let (left, right) = (left?, right?);
    let result = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "%" if right > 0 => Some(left.rem_euclid(right)),
        "//" if right > 0 => Some(left.div_euclid(right)),
        _ => None,
    };
    result.map(Value::Int)
}
