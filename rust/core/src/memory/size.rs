//! Amounts of memory as people write them, and GPUs by name.

use crate::error::{Error, Result};
use crate::text::{brief, listing};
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

/// Name, the MiB that the driver reports, and whether it computes in bf16.
const GPUS: [(&str, u32, bool); 17] = [
    ("T4", 15_360, false),
    ("V100-16GB", 16_384, false),
    ("V100-32GB", 32_768, false),
    ("A10G", 23_028, true),
    ("A40", 46_068, true),
    ("A100-40GB", 40_960, true),
    ("A100-80GB", 81_920, true),
    ("L4", 23_034, true),
    ("L40S", 46_068, true),
    ("H100", 81_559, true),
    ("H200", 143_771, true),
    ("B200", 183_359, true),
    ("MI300X", 196_592, true),
    ("RTX-3090", 24_576, true),
    ("RTX-4090", 24_564, true),
    ("RTX-5090", 32_607, true),
    ("RTX-A6000", 49_140, true),
];

/// One GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its memory.
    pub bytes: u64,
    /// Whether it computes in bf16. One that is given by its size is taken to.
    pub has_bf16: bool,
}

impl Gpu {
    /// Reads a size such as `40GiB`, or a name such as `A100-40GB`.
    pub fn parse(key: &str, value: &Value) -> Result<Self> {
        let name = value.as_text().filter(|text| text.trim().starts_with(|c: char| c.is_alphabetic()));
        let Some(name) = name else {
            return match parse_size(key, value)? {
                0 => Err(Error::config(key, "must be more than zero")),
                bytes => Ok(Self { bytes, has_bf16: true }),
            };
        };
        let fold = |text: &str| text.replace(['-', '_', ' '], "").to_ascii_lowercase();
        let wanted = fold(name);
        if let Some(&(_, mebibytes, has_bf16)) = GPUS.iter().find(|(known, ..)| fold(known) == wanted) {
            return Ok(Self { bytes: u64::from(mebibytes) << 20, has_bf16 });
        }
        let variants: Vec<_> = Self::names().filter(|known| fold(known).starts_with(&wanted)).collect();
        let names = if variants.is_empty() { listing(Self::names(), "or") } else { listing(variants, "or") };
        Err(Error::config(
            key,
            format!("\"{}\" names no one GPU; give a size such as 40GiB, or {names}", brief(name)),
        ))
    }

    /// The names that [`Gpu::parse`] knows.
    pub fn names() -> impl Iterator<Item = &'static str> {
        GPUS.iter().map(|(name, ..)| *name)
    }
}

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
