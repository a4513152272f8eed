//! Seeded draws. Draw `n` depends on the seed and `n` alone, so asking for more keeps the earlier ones.
//!
//! Run ids rest on the values drawn, so the generator is fixed here and not taken from a crate that may change it.

use super::axis::within_limit;
use super::range::Steps;
use crate::error::{Error, Result};
use crate::identity::fingerprint::{digest, encode};
use crate::value::{Value, whole};

/// Draws keep this many digits, which hides the last-bit differences between the platforms' `exp` and `ln`.
const DIGITS: usize = 6;

/// SplitMix64, which can jump to any of its outputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stream(u64);

impl Stream {
    /// Streams with another seed or label are independent.
    pub fn new(seed: i64, label: Value) -> Self {
        let mut bytes = seed.to_le_bytes().to_vec();
        encode(&label, &mut bytes);
        Self(u128::from_le_bytes(digest(&bytes)) as u64)
    }

    #[inline]
    pub fn bits(self, n: u64) -> u64 {
        let mut z = self.0.wrapping_add(n.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// A number between 0 and 1, and neither.
    pub fn unit(self, n: u64) -> f64 {
        ((self.bits(n) >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    /// A whole number from 0 to just below `bound`.
    pub fn below(self, n: u64, bound: u64) -> u64 {
        ((u128::from(self.bits(n)) * u128::from(bound)) >> 64) as u64
    }
}

/// A seeded order of the numbers below `size`, which takes no memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shuffle {
    size: u64,
    half_bits: u32,
    stream: Stream,
}

impl Shuffle {
    const ROUNDS: u64 = 8;

    pub fn new(size: u64, seed: i64) -> Self {
        let half_bits = (u64::BITS - size.leading_zeros()).div_ceil(2).max(3);
        Self { size, half_bits, stream: Stream::new(seed, "sample".into()) }
    }

    /// A Feistel network permutes a power of four; walking on until the result is in range permutes the range.
    pub fn at(&self, mut n: u64) -> u64 {
        let mask = (1 << self.half_bits) - 1;
        loop {
            let (mut left, mut right) = (n >> self.half_bits, n & mask);
            for round in 0..Self::ROUNDS {
                (left, right) = (right, left ^ (self.stream.bits(round << 32 | right) & mask));
            }
            n = left << self.half_bits | right;
            if n < self.size {
                return n;
            }
        }
    }
}

/// How draws are spread between their bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Evenly.
    Linear,
    /// Evenly in the logarithm.
    Log,
}

/// What to draw.
#[derive(Clone, Debug)]
pub struct Draws {
    /// The spread.
    pub scale: Scale,
    /// The least value.
    pub low: Value,
    /// The greatest value.
    pub high: Value,
    /// If given, only `low`, `low + step` and so on are drawn.
    pub step: Option<Value>,
    /// How many to draw.
    pub count: i64,
    /// Equal seeds and bounds give equal draws.
    pub seed: i64,
}

impl Draws {
    /// The values. `key` is named in errors.
    pub fn values(&self, key: &str) -> Result<Vec<Value>> {
        let (low, high) = bounds(key, &self.low, &self.high, self.scale)?;
        let count = draw_count(key, self.count)? as u64;
        let label = vec![(self.scale == Scale::Log).into(), self.low.clone(), self.high.clone()];
        let stream = Stream::new(self.seed, label.into());
        let number = |n| between(low, high, self.scale, stream.unit(n));
        let Some(step) = &self.step else { return Ok((0..count).map(|n| number(n).into()).collect()) };
        let width = step.as_number().filter(|width| *width > 0.0);
        let width =
            width.ok_or_else(|| Error::config(key, format!("the step must be above 0, not {step}")))?;
        let steps = Steps::new(key, &self.low, &self.high, step)?;
        let size =
            u64::try_from(steps.count(true)).map_err(|_| Error::config(key, "the step is too small"))?;
        let position = |n| match self.scale {
            Scale::Linear => stream.below(n, size),
            Scale::Log => (((number(n) - low) / width).round() as u64).min(size - 1),
        };
        Ok((0..count).map(|n| steps.nth(position(n).into())).collect())
    }
}

pub(super) fn draw_count(key: &str, count: i64) -> Result<usize> {
    if count < 1 {
        return Err(Error::config(key, format!("the count must be at least 1, not {count}")));
    }
    within_limit(key, count as u128)
}

pub(super) fn bounds(key: &str, low: &Value, high: &Value, scale: Scale) -> Result<(f64, f64)> {
    let refuse = |need: &str| Err(Error::config(key, format!("the bounds {low} and {high} must be {need}")));
    match low.as_number().zip(high.as_number()).filter(|(low, high)| (high - low).is_finite()) {
        None => refuse("finite numbers"),
        Some((low, high)) if low >= high => refuse("in rising order"),
        Some((low, _)) if scale == Scale::Log && low <= 0.0 => refuse("above 0 on a log scale"),
        Some(both) => Ok(both),
    }
}

/// The number that lies this share of the way from `low` to `high`.
pub(super) fn between(low: f64, high: f64, scale: Scale, share: f64) -> f64 {
    let exact = match scale {
        Scale::Linear => low + share * (high - low),
        Scale::Log => (low.ln() + share * (high.ln() - low.ln())).exp(),
    };
    // A narrow range, such as 0.999 to 0.9999, needs the digits that its ends share as well.
    let shared = ((low.abs().max(high.abs()) / (high - low)) as u64).checked_ilog10().unwrap_or(0);
    rounded(exact, shared as usize).clamp(low, high)
}

pub(super) fn rounded(number: f64, more_digits: usize) -> f64 {
    format!("{number:.*e}", DIGITS - 1 + more_digits).parse().unwrap_or(number)
}

/// The multiple of `step` that is nearest to a number. It is an integer if the step is whole.
pub(super) fn nearest_multiple(number: f64, step: f64) -> Value {
    let multiple = (number / step).round_ties_even() * step;
    whole(step).and(whole(multiple)).map_or_else(|| rounded(multiple, 8).into(), Value::Int)
}
