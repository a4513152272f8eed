//! What a library makes of a written value.

pub mod exported;
mod python;

pub(super) use python::Plain;

use super::{Key, Style};
use crate::text::closest;
use crate::value::Value;

/// What is wrong with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Type,
    /// It is a number outside the range.
    Range,
    /// It is none of the choices.
    Choice,
    /// It is an `"auto"` that nothing fills.
    Auto,
}

/// The spellings of each dtype, the usual one first. Run ids hold the usual one, so the table does not change.
pub const DTYPE_SPELLINGS: [&[&str]; 4] = [
    &["fp32", "float32", "float", "torch.float32"],
    &["fp16", "float16", "half", "torch.float16"],
    &["bf16", "bfloat16", "torch.bfloat16"],
    &["int8", "torch.int8"],
];

/// The usual name of a dtype, given any of its spellings.
pub fn dtype_named(text: &str) -> Option<&'static str> {
    DTYPE_SPELLINGS.iter().find(|names| names.contains(&text)).map(|names| names[0])
}

impl Key {
    /// The value that the library works with when this one is written.
    #[inline]
    pub fn read(&self, written: &Value) -> Result<Value, Problem> {
        match self.conversion.style {
            Style::Exported => self.read_exported(written),
            _ => self.read_in_python(written),
        }
    }

    /// The value that was evidently meant by one that is spelt wrongly, such as `"false"`, `"CPU"` or `"1e-4"`.
    pub fn respelt(&self, written: &Value) -> Option<Value> {
        match self.conversion.style {
            Style::Exported => self.respelt_for_export(written),
            _ => self.respelt_for_python(written),
        }
    }

    /// What a value must be, as words to follow "must be".
    pub fn expectation(&self) -> String {
        let own_words = (self.conversion.style == Style::Exported).then(|| self.expectation_exported());
        own_words.flatten().unwrap_or_else(|| self.expectation_in_python())
    }

    /// The choice that a value misspells, or is the start of.
    pub fn nearest_choice(&self, written: &Value) -> Option<&str> {
        let text = written.as_text()?.to_ascii_lowercase();
        let names = || self.choices.iter().filter_map(Value::as_text);
        let mut longer = names().filter(|name| name.to_ascii_lowercase().starts_with(&text));
        match (longer.next(), longer.next()) {
            (Some(only), None) => Some(only),
            _ => closest(&text, names()),
        }
    }
}
