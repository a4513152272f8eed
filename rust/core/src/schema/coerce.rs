//! A written value as DeepSpeed reads it: through pydantic 1 or 2, or as it stands.

use super::{Key, Kind, Style, dtype_named, dtype_spellings};
use crate::text::listing;
use crate::value::{Value, whole};

/// What is wrong with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// It has the wrong type.
    Type,
    /// It is a number outside the range.
    Range,
    /// It is none of the choices.
    Choice,
    /// It is an `"auto"` that nothing fills.
    Auto,
}

/// A flag or a number as DeepSpeed reads it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Plain {
    Flag(bool),
    Int(i64),
    Float(f64),
}

impl Key {
    /// What [`Key::read`] gives in the commonest cases, at a fraction of its cost.
    #[inline(always)]
    pub(crate) fn read_plain(&self, written: &Value) -> Option<Plain> {
        if self.list || !self.choices.is_empty() {
            return None;
        }
        match (self.kind, written) {
            (Kind::Bool, Value::Bool(flag)) => Some(Plain::Flag(*flag)),
            (Kind::Int | Kind::Float | Kind::FloatOrList, Value::Int(number))
                if self.admits(*number as f64) =>
            {
                Some(Plain::Int(*number))
            }
            (Kind::Int, Value::Float(number)) if !self.exact && self.admits(*number) => {
                whole(*number).map(Plain::Int)
            }
            (Kind::Float | Kind::FloatOrList, Value::Float(number)) if self.admits(*number) => {
                Some(Plain::Float(*number))
            }
            _ => None,
        }
    }

    #[inline]
    fn admits(&self, number: f64) -> bool {
        self.lower.is_none_or(|end| number > end.limit || end.inclusive && number == end.limit)
            && self.upper.is_none_or(|end| number < end.limit || end.inclusive && number == end.limit)
            && !(self.nonzero && number == 0.0)
            && (!self.finite || number.is_finite())
    }

    /// The value that DeepSpeed works with when this one is written.
    pub fn read(&self, written: &Value) -> Result<Value, Problem> {
        match written {
            Value::Map(_) if self.kind == Kind::Section => Ok(written.clone()),
            Value::Null if self.nullable => Ok(Value::Null),
            Value::Text(_) if self.default.is_auto() && written.is_auto() => Ok(written.clone()),
            Value::List(items) if self.list => {
                items.iter().map(|item| self.read_one(item)).collect::<Result<Vec<_>, _>>().map(Value::from)
            }
            Value::Text(_) if self.one_too => Ok(vec![written.clone()].into()),
            _ if self.list => Err(Problem::Type),
            _ => self.read_one(written),
        }
    }

    fn read_one(&self, written: &Value) -> Result<Value, Problem> {
        let value = self.convert(written)?;
        if !self.choices.is_empty() {
            let same = |choice: &&Value| match (choice, &value) {
                (Value::Text(a), Value::Text(b)) if self.any_case => a.eq_ignore_ascii_case(b),
                _ => **choice == value,
            };
            return self.choices.iter().find(same).cloned().ok_or(Problem::Choice);
        }
        let in_range = value
            .as_number()
            .map_or_else(|| !self.nonzero || value.is_truthy(), |number| self.admits(number));
        if in_range { Ok(value) } else { Err(Problem::Range) }
    }

    fn convert(&self, written: &Value) -> Result<Value, Problem> {
        let lenient = self.read_by == Style::Pydantic1 || self.converted;
        let converted = match (self.kind, written) {
            (Kind::Any | Kind::Choice, _)
            | (Kind::Section | Kind::Map, Value::Map(_))
            | (Kind::Bool, Value::Bool(_))
            | (Kind::Int | Kind::IntOrText, Value::Int(_))
            | (Kind::Float | Kind::FloatOrList, Value::Int(_) | Value::Float(_))
            | (Kind::Text | Kind::IntOrText, Value::Text(_)) => Some(written.clone()),
            (Kind::Int | Kind::Float | Kind::FloatOrList | Kind::IntOrText, Value::Bool(flag)) => {
                self.takes_bool.then_some(Value::Int((*flag).into()))
            }
            (Kind::FloatOrList, Value::List(items)) => {
                items.iter().all(|item| item.as_number().is_some()).then(|| written.clone())
            }
            (Kind::Dtype, _) => {
                return written.as_text().and_then(dtype_named).map(Value::from).ok_or(Problem::Choice);
            }
            _ if self.exact => None,
            (Kind::Bool, _) => self.flag(written).map(Value::Bool),
            (Kind::Int, Value::Float(number)) if lenient && number.is_finite() && self.choices.is_empty() => {
                integer(number.trunc())
            }
            (Kind::Int | Kind::IntOrText, Value::Float(number)) => whole(*number).map(Value::Int),
            (Kind::Int, Value::Text(text)) if self.read_by != Style::ByHand || self.converted => {
                let text = text.trim();
                let zeros = text
                    .split_once('.')
                    .filter(|(_, zeros)| !zeros.is_empty() && zeros.bytes().all(|b| b == b'0'));
                python_number(zeros.filter(|_| !lenient).map_or(text, |(digits, _)| digits)).map(Value::Int)
            }
            (Kind::Float, Value::Text(text)) if self.read_by != Style::ByHand => {
                python_number(text.trim()).filter(|number: &f64| !number.is_nan()).map(Value::Float)
            }
            (Kind::Text, Value::Int(_) | Value::Float(_) | Value::Bool(_))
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
            _ if self.read_by == Style::ByHand && self.refused == super::Refused::Always => {
                matches!(written, Value::Int(_)).then(|| written.is_truthy())
            }
            _ if self.read_by == Style::ByHand => Some(written.is_truthy()),
            Value::Text(text) => flag_spelt(text),
            _ => written.as_whole().filter(|number| (0..=1).contains(number)).map(|number| number == 1),
        }
    }

    /// The value that was evidently meant by one that is spelt wrongly, such as `"false"`, `"CPU"` or `"1e-4"`.
    pub fn respelt(&self, written: &Value) -> Option<Value> {
        let meant = match (self.kind, written) {
            (_, Value::List(items)) if self.list => {
                let respelt = |item: &Value| self.respelt(item).unwrap_or_else(|| item.clone());
                return Some(items.iter().map(respelt).collect::<Vec<_>>().into())
                    .filter(|all| self.read(all).is_ok());
            }
            (Kind::Int, Value::Float(number)) => Value::Int(whole(*number)?),
            (Kind::Bool, Value::Text(text)) => flag_spelt(text.trim().trim_end_matches(','))?.into(),
            (Kind::Int | Kind::Float | Kind::FloatOrList, Value::Text(text)) => {
                let number: f64 =
                    python_number(text.trim().trim_end_matches(',')).filter(|n: &f64| n.is_finite())?;
                whole(number).map_or(Value::Float(number), Value::Int)
            }
            (Kind::Choice | Kind::Dtype, Value::Text(text)) => {
                let lower = text.trim().to_ascii_lowercase();
                dtype_named(&lower).unwrap_or(&lower).into()
            }
            _ => return None,
        };
        self.read_one(&meant).is_ok().then_some(meant)
    }

    /// What a value must be, as words to follow "must be".
    pub fn expectation(&self) -> String {
        let one = match self.kind {
            _ if !self.choices.is_empty() => listing(&self.choices, "or"),
            Kind::Dtype => listing(dtype_spellings().map(|names| &names[0]), "or"),
            Kind::Section | Kind::Map => "a section in braces".to_owned(),
            Kind::Bool => "true or false".to_owned(),
            Kind::Int if self.exact => format!("an integer without a point{}", self.range_in_words()),
            Kind::Int => format!("a whole number{}", self.range_in_words()),
            Kind::Float | Kind::FloatOrList => {
                format!("a {}number{}", if self.finite { "finite " } else { "" }, self.range_in_words())
            }
            Kind::IntOrText => "a whole number or \"auto\"".to_owned(),
            Kind::Object => "a Python object that the script sets".to_owned(),
            Kind::Text | Kind::Choice => "text".to_owned(),
            Kind::Any if self.nonzero => "a value that is not empty".to_owned(),
            Kind::Any => "a value".to_owned(),
        };
        if self.list { format!("a list whose items are each {one}") } else { one }
    }

    fn range_in_words(&self) -> String {
        let lower = self
            .lower
            .map(|end| format!("{} {}", if end.inclusive { "of at least" } else { "above" }, end.limit));
        let upper = self
            .upper
            .map(|end| format!("{} {}", if end.inclusive { "at most" } else { "below" }, end.limit));
        let parts = [lower, upper, self.nonzero.then(|| "other than 0".to_owned())];
        let words = listing(parts.into_iter().flatten(), "and");
        if words.is_empty() { words } else { format!(" {words}") }
    }
}

fn integer(number: f64) -> Option<Value> {
    Some(whole(number).map_or(Value::Float(number), Value::Int))
}

/// The words that pydantic takes for a flag.
fn flag_spelt(text: &str) -> Option<bool> {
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
