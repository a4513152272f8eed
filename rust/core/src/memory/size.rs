//! Amounts of memory as people write them.

use crate::error::{Error, Result};
use crate::value::Value;

pub(super) const MIB: f64 = (1u64 << 20) as f64;
pub(super) const GIB: f64 = 1024.0 * MIB;

const UNITS: [(&str, f64); 9] = [
    ("b", 1.0),
    ("kb", 1e3),
    ("mb", 1e6),
    ("gb", 1e9),
    ("tb", 1e12),
    ("kib", 1024.0),
    ("mib", MIB),
    ("gib", GIB),
    ("tib", 1024.0 * GIB),
];

/// Reads text with a unit, or an integer number of bytes. One below a mebibyte is taken for a forgotten unit.
pub fn parse_size(key: &str, value: &Value) -> Result<u64> {
    let no_unit = || Error::config(key, format!("{value} has no unit; write a size such as 40GiB or 512MB"));
    let not_a_size = || Error::config(key, format!("must be a size such as 40GiB or 512MB, not {value}"));
    let text = match value {
        Value::Int(bytes) if *bytes == 0 || *bytes as f64 >= MIB => return Ok(*bytes as u64),
        Value::Int(_) | Value::Float(_) => return Err(no_unit()),
        Value::Text(text) => text.trim(),
        _ => return Err(not_a_size()),
    };
    let number = text.trim_end_matches(|c: char| c.is_alphabetic());
    let unit = &text[number.len()..];
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0).ok_or_else(not_a_size)?;
    let scale = match UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)) {
        Some((_, scale)) => *scale,
        None if unit.is_empty() => return Err(no_unit()),
        None => return Err(not_a_size()),
    };
    let bytes = (number * scale).round();
    if bytes < i64::MAX as f64 {
        Ok(bytes as u64)
    } else {
        Err(Error::config(key, format!("{value} is too large")))
    }
}

/// An amount for people, such as `24.4 GiB`.
pub fn format_size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= GIB => format!("{:.1} GiB", bytes / GIB),
        bytes if bytes >= MIB => format!("{:.0} MiB", bytes / MIB),
        bytes if bytes >= 1024.0 => format!("{:.0} KiB", bytes / 1024.0),
        _ => format!("{bytes} B"),
    }
}
