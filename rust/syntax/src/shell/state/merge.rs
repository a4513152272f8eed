//! Joins the states after the two sides of an unknown condition: what agrees stays, and the rest is unknown.

use std::sync::Arc;

use super::{Options, State, Status, Value, Variable};
use crate::shell::text::{Field, HOLE, HoleKind, Text};

impl State {
    /// Makes this the state after either itself or `other`. Gives the steps that it took.
    pub fn merge(&mut self, other: &Self, why: &dyn Fn(&str) -> String) -> usize {
        let mut steps = 1;
        if !Arc::ptr_eq(&self.variables, &other.variables) {
            let only_theirs = other.variables.keys().filter(|name| !self.variables.contains_key(*name));
            let names: Vec<_> = self.variables.keys().chain(only_theirs).cloned().collect();
            steps += names.len() / 8;
            for name in names {
                let (ours, theirs) = (self.variables.get(&name), other.variables.get(&name));
                if !ours.zip(theirs).is_some_and(|(ours, theirs)| Arc::ptr_eq(ours, theirs)) {
                    steps += ours.iter().chain(&theirs).map(|side| 1 + side.value.weight()).sum::<usize>();
                    let merged = merge_variables(ours, theirs, &why(&format!("${name}")));
                    self.put(&name, merged.map(Arc::new));
                }
            }
        }
        for (name, hidden) in &other.hidden {
            if self.hidden.iter().all(|(ours, _)| ours != name) {
                self.hidden.push((name.clone(), hidden.clone()));
            }
        }
        if !Arc::ptr_eq(&self.functions, &other.functions) {
            steps += other.functions.len();
            for (name, function) in other.functions.iter() {
                Arc::make_mut(&mut self.functions).entry(name.clone()).or_insert_with(|| function.clone());
            }
        }
        if !Arc::ptr_eq(&self.arguments, &other.arguments) {
            steps += self.arguments.len();
            self.arguments = Arc::new(merge_lists(&self.arguments, &other.arguments, &why("$@")));
        }
        if self.cwd.as_str() != other.cwd.as_str() {
            self.cwd = Text::unknown(why("the working folder"), HoleKind::NotEmpty);
        }
        for (ours, theirs) in [(&mut self.input, &other.input), (&mut self.output, &other.output)] {
            if let (Some(ours), Some(theirs)) = (ours, theirs) {
                steps += ours.weight();
                *ours = merge_texts(ours, theirs, &why("the output"));
            }
        }
        steps += self.merge_files(other, why);
        if self.status != other.status {
            let is_same_code = self.status.code() == other.status.code();
            self.status = if is_same_code { self.status.presumed() } else { Status::Unknown };
        }
        self.options = Options {
            errexit: self.options.errexit && other.options.errexit,
            nounset: self.options.nounset && other.options.nounset,
            ..self.options
        };
        self.unread_file = self.unread_file.take().or_else(|| other.unread_file.clone());
        self.is_doubtful |= other.is_doubtful;
        steps
    }

    fn merge_files(&mut self, other: &Self, why: &dyn Fn(&str) -> String) -> usize {
        if Arc::ptr_eq(&self.written, &other.written) {
            return 0;
        }
        for (path, theirs) in other.written.iter() {
            let ours = Arc::make_mut(&mut self.written).entry(path.clone()).or_insert_with(|| theirs.clone());
            if let (false, Some(first), Some(second)) = (Arc::ptr_eq(ours, theirs), &ours.0, &theirs.0) {
                *ours = Arc::new((Some(merge_texts(first, second, &why("the file's text"))), ours.1.clone()));
            }
        }
        other.written.len()
    }

    /// Whether another round of a loop would start from the same values.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same = |(name, ours): (_, &Arc<Variable>)| {
            other.variables.get(name).is_some_and(|theirs| {
                Arc::ptr_eq(ours, theirs)
                    || match (&ours.value, &theirs.value) {
                        (Value::Unset, Value::Unset) => true,
                        (Value::Scalar(ours), Value::Scalar(theirs)) => ours.as_str() == theirs.as_str(),
                        (Value::Array(ours), Value::Array(theirs)) => {
                            are_alike(ours.values(), theirs.values())
                        }
                        _ => false,
                    }
            })
        };
        (Arc::ptr_eq(&self.variables, &other.variables)
            || (self.variables.len() == other.variables.len() && self.variables.iter().all(is_same)))
            && are_alike(self.arguments.iter(), other.arguments.iter())
            && self.cwd.as_str() == other.cwd.as_str()
            && self.input.as_ref().map(Text::len) == other.input.as_ref().map(Text::len)
            && self.written.len() == other.written.len()
    }
}

fn are_alike<'a>(ours: impl Iterator<Item = &'a Field>, theirs: impl Iterator<Item = &'a Field>) -> bool {
    ours.map(|field| field.text.as_str()).eq(theirs.map(|field| field.text.as_str()))
}

fn merge_variables(
    ours: Option<&Arc<Variable>>,
    theirs: Option<&Arc<Variable>>,
    reason: &str,
) -> Option<Variable> {
    let mut merged = Variable::clone(ours.or(theirs)?);
    merged.touch();
    merged.is_exported |= theirs.is_some_and(|theirs| theirs.is_exported);
    let value = |side: Option<&Arc<Variable>>| side.map_or(Value::Unset, |variable| variable.value.clone());
    merged.value = match (value(ours), value(theirs)) {
        (Value::Unset, Value::Unset) => return ours.and(theirs).map(|_| merged),
        (Value::Scalar(ours), Value::Scalar(theirs)) => Value::Scalar(merge_texts(&ours, &theirs, reason)),
        (Value::Scalar(text), Value::Unset) | (Value::Unset, Value::Scalar(text)) => {
            Value::Scalar(Text::unknown(reason, HoleKind::Any).derived_from(&text))
        }
        (ours, theirs) => {
            let (mut ours, theirs) = (ours.into_elements(), theirs.into_elements());
            if merged.is_associative || ours.keys().eq(theirs.keys()) {
                let absent = Field { text: Text::unknown(reason, HoleKind::Any), may_split: true };
                for key in theirs.keys() {
                    ours.entry(key.clone()).or_insert_with(|| absent.clone());
                }
                for (key, field) in &mut ours {
                    *field = merge_fields(field, theirs.get(key).unwrap_or(&absent), reason);
                }
                Value::Array(ours)
            } else {
                let (ours, theirs): (Vec<_>, Vec<_>) =
                    (ours.into_values().collect(), theirs.into_values().collect());
                Value::list(merge_lists(&ours, &theirs, reason))
            }
        }
    };
    Some(merged)
}

fn merge_fields(ours: &Field, theirs: &Field, reason: &str) -> Field {
    Field {
        text: merge_texts(&ours.text, &theirs.text, reason),
        may_split: ours.may_split || theirs.may_split,
    }
}

/// Keeps the elements that both lists start and end with.
fn merge_lists(ours: &[Field], theirs: &[Field], reason: &str) -> Vec<Field> {
    if ours.len() == theirs.len() {
        return ours.iter().zip(theirs).map(|(ours, theirs)| merge_fields(ours, theirs, reason)).collect();
    }
    let agree =
        |(ours, theirs): &(&Field, &Field)| ours.text.as_str() == theirs.text.as_str() && !ours.may_split;
    let start = ours.iter().zip(theirs).take_while(agree).count();
    let end = ours[start..].iter().rev().zip(theirs[start..].iter().rev()).take_while(agree).count();
    let middle = Field { text: Text::unknown(reason, HoleKind::Any), may_split: true };
    [&ours[..start], &[middle], &ours[ours.len() - end..]].concat()
}

/// Keeps the whole words that both texts start and end with.
fn merge_texts(ours: &Text, theirs: &Text, reason: &str) -> Text {
    let kinds = |text: &Text| text.holes().map(|hole| hole.kind).collect::<Vec<_>>();
    if ours.as_str() == theirs.as_str() && kinds(ours) == kinds(theirs) {
        return ours.clone();
    }
    let words = |text| -> Vec<&str> { str::split(text, [' ', '\n']).collect() };
    let (first, second) = (words(ours.as_str()), words(theirs.as_str()));
    let agree = |(ours, theirs): &(&&str, &&str)| ours == theirs && **ours != HOLE.to_string();
    let start = first.iter().zip(&second).take_while(agree).count();
    let end = first[start..].iter().rev().zip(second[start..].iter().rev()).take_while(agree).count();
    let (longer, words) = if first.len() >= second.len() { (ours, &first) } else { (theirs, &second) };
    let bytes = |words: &[&str]| words.iter().map(|word| word.len() + 1).sum::<usize>().min(longer.len());
    let is_filled = start + end == 0 && ours.is_filled() && theirs.is_filled();
    let middle = Text::unknown(reason, if is_filled { HoleKind::NotEmpty } else { HoleKind::Any });
    let mut merged = longer.slice(0..bytes(&words[..start]));
    merged.push(&if start + end == 0 { middle.derived_from(ours).derived_from(theirs) } else { middle });
    merged.push_slice(longer, longer.len() - bytes(&words[words.len() - end..])..longer.len());
    merged
}
