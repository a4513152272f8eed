//! What the Trainer and Accelerate share when they compute the value of an `"auto"`.

use crate::value::Value;

/// A value, or the name of what is needed to compute it.
pub type Filled = Result<Value, String>;

pub fn count(value: Filled) -> Result<i64, String> {
    let value = value?;
    value
        .as_whole()
        .filter(|number| *number >= 0)
        .ok_or_else(|| format!("a whole number in place of {value}"))
}

pub fn product(factors: &[i64]) -> Filled {
    let total = factors.iter().try_fold(1i64, |total, factor| total.checked_mul(*factor));
    total.map(Value::Int).ok_or_else(|| "numbers whose product fits in 64 bits".to_owned())
}
