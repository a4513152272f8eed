//! A written value as Python code reads it: through pydantic 1 or 2, or as it stands.

use super::{DTYPE_SPELLINGS, Problem, dtype_named};
use crate::schema::{Conversion, Key, Refused, Style, ValueType};
use crate::text::listing;
use crate::value::{Text, Value, whole};

/// A usual value as its library reads it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Plain {
    Flag(bool),
    Int(i64),
    Float(f64),
    /// A section, a text or one of the choices, which is kept as it is written.
    AsWritten,
}

impl Conversion {
    /// See [`Key::plain_range`].
    pub(in crate::schema) fn plain_range(&self, choices: &[Value]) -> [f64; 2] {
        let from =
            self.lower.map_or(f64::MIN, |end| if end.inclusive { end.limit } else { end.limit.next_up() });
        let to =
            self.upper.map_or(f64::MAX, |end| if end.inclusive { end.limit } else { end.limit.next_down() });
        if self.list || !choices.is_empty() || self.style == Style::Exported {
            return [f64::MAX, f64::MIN];
        }
        [if self.nonzero { from.max(f64::MIN_POSITIVE) } else { from }, to]
    }
}

impl Key {
    /// What [`Key::read`] gives in the commonest cases, at a fraction of its cost.
    #[inline(always)]
    pub(crate) fn read_plain(&self, written: &Value) -> Option<Plain> {
        let [from, to] = self.plain_range;
        let is_plain = |number: f64| (from..=to).contains(&number);
        match (self.kind, written) {
            (ValueType::Text | ValueType::Choice, Value::Text(_)) => {
                let Conversion { list, nonzero, any_case, style, .. } = self.conversion;
                let is_taken = self.choices.is_empty() || !any_case && self.choices.contains(written);
                let is_special = list || nonzero || self.conversion.one_or_many || style == Style::Exported;
                (is_taken && !is_special && !written.is_auto()).then_some(Plain::AsWritten)
            }
            _ if from > to => None,
            (ValueType::Bool, Value::Bool(flag)) => Some(Plain::Flag(*flag)),
            (ValueType::Section, Value::Map(_)) => Some(Plain::AsWritten),
            (ValueType::Int | ValueType::Float | ValueType::FloatOrList, Value::Int(number))
                if is_plain(*number as f64) =>
            {
                Some(Plain::Int(*number))
            }
            (ValueType::Int, Value::Float(number)) if !self.conversion.exact && is_plain(*number) => {
                whole(*number).map(Plain::Int)
            }
            (ValueType::Float | ValueType::FloatOrList, Value::Float(number)) if is_plain(*number) => {
                Some(Plain::Float(*number))
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn admits(&self, number: f64) -> bool {
        self.conversion.lower.is_none_or(|end| number > end.limit || end.inclusive && number == end.limit)
            && self
                .conversion
                .upper
                .is_none_or(|end| number < end.limit || end.inclusive && number == end.limit)
            && !(self.conversion.nonzero && number == 0.0)
            && (!self.conversion.finite || number.is_finite())
    }

    pub(super) fn read_in_python(&self, written: &Value) -> Result<Value, Problem> {
        match written {
            Value::Map(_) if self.kind == ValueType::Section => Ok(written.clone()),
            Value::Null if self.conversion.nullable => Ok(Value::Null),
            Value::Text(_) if self.default.is_auto() && written.is_auto() => Ok(written.clone()),
            Value::List(items) if self.conversion.list => {
                items.iter().map(|item| self.read_one(item)).collect::<Result<Vec<_>, _>>().map(Value::from)
            }
            Value::Text(_) if self.conversion.one_or_many => Ok(vec![written.clone()].into()),
            _ if self.conversion.list => Err(Problem::Type),
            _ => self.read_one(written),
        }
    }

    fn read_one(&self, written: &Value) -> Result<Value, Problem> {
        let value = self.convert(written)?;
        if !self.choices.is_empty() {
            let same = |choice: &&Value| match (choice, &value) {
                (Value::Text(a), Value::Text(b)) if self.conversion.any_case => a.eq_ignore_ascii_case(b),
                _ => **choice == value,
            };
            return self.choices.iter().find(same).cloned().ok_or(Problem::Choice);
        }
        let in_range = value
            .as_number()
            .map_or_else(|| !self.conversion.nonzero || value.is_truthy(), |number| self.admits(number));
        if in_range { Ok(value) } else { Err(Problem::Range) }
    }

    fn convert(&self, written: &Value) -> Result<Value, Problem> {
        let lenient = self.conversion.style == Style::Pydantic1 || self.conversion.through_int;
        let converted = match (self.kind, written) {
            (ValueType::Any | ValueType::Choice, _)
            | (ValueType::Section | ValueType::Map, Value::Map(_))
            | (ValueType::Bool, Value::Bool(_))
            | (ValueType::Int | ValueType::IntOrText, Value::Int(_))
            | (ValueType::Float | ValueType::FloatOrList, Value::Int(_) | Value::Float(_))
            | (ValueType::Text | ValueType::IntOrText, Value::Text(_)) => Some(written.clone()),
            (
                ValueType::Int | ValueType::Float | ValueType::FloatOrList | ValueType::IntOrText,
                Value::Bool(flag),
            ) => self.conversion.takes_bool.then_some(Value::Int((*flag).into())),
            (ValueType::FloatOrList, Value::List(items)) => {
                items.iter().all(|item| item.as_number().is_some()).then(|| written.clone())
            }
            (ValueType::Dtype, _) => {
                return written
                    .as_text()
                    .and_then(dtype_named)
                    .map(|name| Text::new_static(name).into())
                    .ok_or(Problem::Choice);
            }
            _ if self.conversion.exact => None,
            (ValueType::Bool, _) => self.flag(written).map(Value::Bool),
            (ValueType::Int, Value::Float(number))
                if lenient && number.is_finite() && self.choices.is_empty() =>
            {
                integer(number.trunc())
            }
            (ValueType::Int | ValueType::IntOrText, Value::Float(number)) => whole(*number).map(Value::Int),
            (ValueType::Int, Value::Text(text))
                if self.conversion.style != Style::ByHand || self.conversion.through_int =>
            {
                let text = text.trim();
                let zeros = text
                    .split_once('.')
                    .filter(|(_, zeros)| !zeros.is_empty() && zeros.bytes().all(|b| b == b'0'));
                python_number(zeros.filter(|_| !lenient).map_or(text, |(digits, _)| digits)).map(Value::Int)
            }
            (ValueType::Float, Value::Text(text)) if self.conversion.style != Style::ByHand => {
                python_number(text.trim()).filter(|number: &f64| !number.is_nan()).map(Value::Float)
            }
            (ValueType::Text, Value::Int(_) | Value::Float(_) | Value::Bool(_))
                if lenient && !self.name.ends_with("nvme_path") =>
            {
                Some(written.to_string().into())
            }
            _ => None,
        };
        converted.ok_or(Problem::Type)
    }

    fn flag(&self, written: &Value) -> Option<bool> {
        match written {
            // DeepSpeed combines such flags with `|`, which takes booleans and integers alone.
            _ if self.conversion.style == Style::ByHand && self.conversion.refused == Refused::Always => {
                matches!(written, Value::Int(_)).then(|| written.is_truthy())
            }
            _ if self.conversion.style == Style::ByHand => Some(written.is_truthy()),
            Value::Text(text) => flag_spelt(text),
            _ => written.as_whole().filter(|number| (0..=1).contains(number)).map(|number| number == 1),
        }
    }

    pub(super) fn respelt_for_python(&self, written: &Value) -> Option<Value> {
        let meant = match (self.kind, written) {
            (_, Value::List(items)) if self.conversion.list => {
                let respelt = |item: &Value| self.respelt(item).unwrap_or_else(|| item.clone());
                return Some(items.iter().map(respelt).collect::<Vec<_>>().into())
                    .filter(|all| self.read(all).is_ok());
            }
            (ValueType::Int, Value::Float(number)) => Value::Int(whole(*number)?),
            (ValueType::Bool, Value::Text(text)) => flag_spelt(text.trim().trim_end_matches(','))?.into(),
            (ValueType::Int | ValueType::Float | ValueType::FloatOrList, Value::Text(text)) => {
                let number: f64 =
                    python_number(text.trim().trim_end_matches(',')).filter(|n: &f64| n.is_finite())?;
                whole(number).map_or(Value::Float(number), Value::Int)
            }
            (ValueType::Choice | ValueType::Dtype, Value::Text(text)) => {
                let lower = text.trim().to_ascii_lowercase();
                dtype_named(&lower).unwrap_or(&lower).into()
            }
            _ => return None,
        };
        self.read_one(&meant).is_ok().then_some(meant)
    }

    pub(super) fn expectation_in_python(&self) -> String {
        let one = match self.kind {
            _ if !self.choices.is_empty() => listing(&self.choices, "or"),
            ValueType::Dtype => listing(DTYPE_SPELLINGS.map(|names| Value::from(names[0])), "or"),
            ValueType::Section | ValueType::Map => "a section in braces".to_owned(),
            ValueType::Bool | ValueType::TrueOrElse => "true or false".to_owned(),
            ValueType::ThreeFlags => "a list of three flags in square brackets".to_owned(),
            ValueType::ClassNames => "names of classes joined by commas, without spaces".to_owned(),
            ValueType::Int if self.conversion.exact => {
                format!("an integer without a point{}", self.range_in_words())
            }
            ValueType::Int => format!("a whole number{}", self.range_in_words()),
            ValueType::Float | ValueType::FloatOrList => {
                format!(
                    "a {}number{}",
                    if self.conversion.finite { "finite " } else { "" },
                    self.range_in_words()
                )
            }
            ValueType::IntOrText => "a whole number or \"auto\"".to_owned(),
            ValueType::Object => "a Python object that the script sets".to_owned(),
            ValueType::Text | ValueType::Choice => "text".to_owned(),
            ValueType::Any if self.conversion.nonzero => "a value that is not empty".to_owned(),
            ValueType::Any => "a value".to_owned(),
        };
        if self.conversion.list { format!("a list whose items are each {one}") } else { one }
    }

    fn range_in_words(&self) -> String {
        let lower = self
            .conversion
            .lower
            .map(|end| format!("{} {}", if end.inclusive { "of at least" } else { "above" }, end.limit));
        let upper = self
            .conversion
            .upper
            .map(|end| format!("{} {}", if end.inclusive { "at most" } else { "below" }, end.limit));
        let parts = [lower, upper, self.conversion.nonzero.then(|| "other than 0".to_owned())];
        let words = listing(parts.into_iter().flatten(), "and");
        if words.is_empty() { words } else { format!(" {words}") }
    }
}

fn integer(number: f64) -> Option<Value> {
    Some(whole(number).map_or(Value::Float(number), Value::Int))
}

/// The words that pydantic and Accelerate take for a flag.
pub(super) fn flag_spelt(text: &str) -> Option<bool> {
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (among(["true", "t", "yes", "y", "on", "1"]), among(["false", "f", "no", "n", "off", "0"])) {
        (false, false) => None,
        (on, _) => Some(on),
    }
}

/// Python allows a single `_` between digits.
fn python_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let digit_at = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let well_placed = text.match_indices('_').all(|(at, _)| at > 0 && digit_at(at - 1) && digit_at(at + 1));
    text.replace('_', "").parse().ok().filter(|_| well_placed)
}
