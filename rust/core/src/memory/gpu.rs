//! GPUs, by name or by size.

use super::size::parse_size;
use crate::error::{Error, Result};
use crate::text::{brief, listing};
use crate::value::Value;

/// Name, the MiB that the driver reports, and whether it computes in bf16.
const GPUS: [(&str, u32, bool); 31] = [
    ("T4", 15_360, false),
    ("V100-16GB", 16_384, false),
    ("V100-32GB", 32_768, false),
    ("A10", 23_028, true),
    ("A10G", 23_028, true),
    ("A30", 24_576, true),
    ("A40", 46_068, true),
    ("A100-40GB", 40_960, true),
    ("A100-80GB", 81_920, true),
    ("A800", 81_920, true),
    ("L4", 23_034, true),
    ("L20", 46_068, true),
    ("L40", 46_068, true),
    ("L40S", 46_068, true),
    ("H20", 97_871, true),
    ("H100", 81_559, true),
    ("H200", 143_771, true),
    ("H800", 81_559, true),
    ("H100-NVL", 95_830, true),
    ("GH200", 97_871, true),
    ("B200", 183_359, true),
    ("MI300X", 196_592, true),
    ("RTX-3090", 24_576, true),
    ("RTX-4080", 16_376, true),
    ("RTX-4090", 24_564, true),
    ("RTX-5090", 32_607, true),
    ("RTX-A4000", 16_376, true),
    ("RTX-A5000", 24_564, true),
    ("RTX-A6000", 49_140, true),
    ("RTX-6000-Ada", 49_140, true),
    ("RTX-PRO-6000", 97_887, true),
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
        // Only the sizes of the same card are offered: one whose name merely starts alike has other memory.
        let is_variant = |known: &&str| known.split_once('-').is_some_and(|(card, _)| fold(card) == wanted);
        let variants: Vec<_> = Self::names().filter(is_variant).collect();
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
