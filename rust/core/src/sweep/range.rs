//! Evenly spaced numbers, computed in decimal so that 0.1 + 0.2 is 0.3.

use super::axis::within_limit;
use crate::error::{Error, Result};
use crate::value::Value;

/// `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    start: i128,
    stop: i128,
    step: i128,
    /// The three numbers above are in units of ten to this power.
    exponent: i32,
    whole: bool,
}

impl Steps {
    pub fn new(key: &str, start: &Value, stop: &Value, step: &Value) -> Result<Self> {
        let read = |value: &Value| {
            decimal(value).ok_or_else(|| Error::config(key, format!("a range needs numbers, not {value}")))
        };
        let numbers = [read(start)?, read(stop)?, read(step)?];
        let exponents = numbers.iter().filter(|(digits, _)| *digits != 0).map(|(_, exponent)| *exponent);
        let whole = [start, stop, step].iter().all(|value| matches!(value, Value::Int(_)));
        let exponent = exponents.min().unwrap_or(0);
        let scaled = numbers.map(|(digits, own)| match digits {
            0 => Some(0),
            _ => 10_i128
                .checked_pow(own.abs_diff(exponent))?
                .checked_mul(digits)
                .filter(|n| n.abs() < 1 << 120),
        });
        match scaled {
            [_, _, Some(0)] => Err(Error::config(key, "the step must not be 0")),
            [Some(start), Some(stop), Some(step)] => Ok(Self { start, stop, step, exponent, whole }),
            _ => Err(Error::config(key, "the step and the ends differ too much in size")),
        }
    }

    /// The number of values before `stop`, or up to and with it.
    pub fn count(&self, with_stop: bool) -> u128 {
        let span = (self.stop - self.start) * self.step.signum() + i128::from(with_stop);
        span.max(0).unsigned_abs().div_ceil(self.step.unsigned_abs())
    }

    /// A value between the ends.
    pub fn nth(&self, n: u128) -> Value {
        let digits = self.start + self.step * n as i128;
        if self.whole {
            return Value::Int(digits as i64);
        }
        format!("{digits}e{}", self.exponent).parse::<f64>().ok().into()
    }

    pub fn list(&self, key: &str, with_stop: bool) -> Result<Vec<Value>> {
        Ok((0..within_limit(key, self.count(with_stop))?).map(|n| self.nth(n as u128)).collect())
    }
}

/// The values of `range(stop)`, `range(start, stop)` or `range(start, stop, step)`, without `stop`.
pub(super) fn range(key: &str, arguments: &[Value]) -> Result<Vec<Value>> {
    let (zero, one) = (Value::Int(0), Value::Int(1));
    let steps = match arguments {
        [stop] => Steps::new(key, &zero, stop, &one),
        [start, stop] => Steps::new(key, start, stop, &one),
        [start, stop, step] => Steps::new(key, start, stop, step),
        _ => Err(Error::config(key, "a range takes a stop, or a start, a stop and perhaps a step")),
    };
    steps?.list(key, false)
}

/// The shortest digits that spell a number, and the power of ten of the last one.
fn decimal(value: &Value) -> Option<(i128, i32)> {
    let number = match value {
        Value::Int(number) => return Some(((*number).into(), 0)),
        _ => value.as_number()?,
    };
    let text = format!("{number:e}");
    let (mantissa, exponent) = text.split_once('e')?;
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Some((mantissa.replace('.', "").parse().ok()?, exponent.parse::<i32>().ok()? - places as i32))
}
