//! What an unquoted YAML scalar means, to its author and to PyYAML.

use crate::text::brief;
use crate::value::Value;

/// The meaning under YAML 1.2, with `_` allowed between digits. `Err` names a value that no config holds.
pub fn meant(text: &str) -> Result<Value, String> {
    if let Some(value) = keyword(text)? {
        return Ok(value);
    }
    let (negative, body) = sign(text);
    let radix =
        [("0x", 16), ("0o", 8)].into_iter().find_map(|(mark, radix)| Some((body.strip_prefix(mark)?, radix)));
    match radix {
        Some((rest, radix)) if is_digits(rest, radix) => integer(text, negative, rest, radix),
        _ => Ok(decimal(text)?.unwrap_or_else(|| text.into())),
    }
}

/// A decimal integer or float, with `_` allowed between digits, if the text is one.
pub fn decimal(text: &str) -> Result<Option<Value>, String> {
    let (negative, body) = sign(text);
    let digits = |part: &str| part.split('_').all(|group| is_digits(group, 10));
    if digits(body) {
        return integer(text, negative, body, 10).map(Some);
    }
    let (mantissa, exponent) = body.split_once(['e', 'E']).unwrap_or((body, "0"));
    let (before, after) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut parts = [before, after].into_iter().filter(|part| !part.is_empty()).peekable();
    if parts.peek().is_some() && parts.all(digits) && digits(sign(exponent).1) {
        return float(text).map(Some);
    }
    Ok(None)
}

/// Whether the text starts like `007`, which some read as a number, some as octal and some as text.
pub(crate) fn is_zero_padded(text: &str) -> bool {
    matches!(sign(text).1.as_bytes(), [b'0', b'0'..=b'9' | b'_', ..])
}

/// The meaning under PyYAML, where `1e-4` is text, `no` is false, `010` is 8 and `1:30` is 90.
///
/// A date stays text here, though PyYAML makes an object of it.
pub fn pyyaml(text: &str) -> Result<Value, String> {
    match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Ok(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Ok(false.into()),
        _ => {}
    }
    if let Some(value) = keyword(text)? {
        return Ok(value);
    }
    let (negative, body) = sign(text);
    if !body.starts_with(|c: char| c.is_ascii_digit()) {
        let fraction = text.strip_prefix('.').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        return if fraction.is_some_and(is_pyyaml_fraction) { float(text) } else { Ok(text.into()) };
    }
    for (mark, radix) in [("0b", 2), ("0x", 16), ("0", 8)] {
        if let Some(rest) = body.strip_prefix(mark).filter(|rest| is_digits(rest, radix)) {
            return integer(text, negative, rest, radix);
        }
    }
    let (before, fraction) = body.split_once('.').map_or((body, None), |(a, b)| (a, Some(b)));
    let mut places = before.split(':');
    let first = places.next().unwrap_or_default();
    let sixtieths: Option<Vec<u8>> = places
        .map(|place| place.parse().ok().filter(|n| *n < 60 && place.len() <= 2 && !place.starts_with('+')))
        .collect();
    let Some(sixtieths) = sixtieths.filter(|_| is_digits(first, 10)) else { return Ok(text.into()) };
    match fraction {
        None if first.starts_with('0') && body != "0" => Ok(text.into()),
        None if sixtieths.is_empty() => integer(text, negative, first, 10),
        Some(fraction) if sixtieths.is_empty() && is_pyyaml_fraction(fraction) => float(text),
        Some(fraction) if !fraction.is_empty() && !is_digits(fraction, 10) => Ok(text.into()),
        _ => {
            let total = integer(text, false, first, 10)?.as_whole().and_then(|first| {
                sixtieths
                    .iter()
                    .try_fold(first, |sum, place| sum.checked_mul(60)?.checked_add((*place).into()))
            });
            let total = total.ok_or_else(|| too_large(text))?;
            let sign = if negative { "-" } else { "" };
            match fraction {
                Some(fraction) => float(&format!("{sign}{total}.{fraction}")),
                None => Ok(Value::Int(if negative { -total } else { total })),
            }
        }
    }
}

/// What may follow the point: digits, then an exponent that must have a sign.
fn is_pyyaml_fraction(text: &str) -> bool {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "+0"));
    let exponent = exponent.strip_prefix(['+', '-']).filter(|rest| !rest.contains('_'));
    (digits.is_empty() || is_digits(digits, 10)) && exponent.is_some_and(|rest| is_digits(rest, 10))
}

fn keyword(text: &str) -> Result<Option<Value>, String> {
    Ok(Some(match (text, sign(text)) {
        ("" | "~" | "null" | "Null" | "NULL", _) => Value::Null,
        ("true" | "True" | "TRUE", _) => true.into(),
        ("false" | "False" | "FALSE", _) => false.into(),
        (".nan" | ".NaN" | ".NAN", _) => return Err("a config cannot hold NaN".to_owned()),
        (_, (false, ".inf" | ".Inf" | ".INF")) => f64::INFINITY.into(),
        (_, (true, ".inf" | ".Inf" | ".INF")) => f64::NEG_INFINITY.into(),
        _ => return Ok(None),
    }))
}

fn sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn integer(text: &str, negative: bool, digits: &str, radix: u32) -> Result<Value, String> {
    let signed = format!("{}0{}", if negative { "-" } else { "" }, digits.replace('_', ""));
    i64::from_str_radix(&signed, radix).map(Value::Int).map_err(|_| too_large(text))
}

fn float(text: &str) -> Result<Value, String> {
    let number = text.replace('_', "").parse::<f64>().ok().filter(|number| number.is_finite());
    number.map(Value::Float).ok_or_else(|| too_large(text))
}

fn too_large(text: &str) -> String {
    format!("{} does not fit in 64 bits", brief(text))
}
