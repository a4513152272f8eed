//! Conditions on a config's values, under which a library reads a key. The overlay defines them.

use super::{Key, Settings, Version};
use crate::value::Value;

/// The name of an entry in the overlay's table of conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub &'static str);

impl Key {
    /// The condition under which the key is read, unless it always is.
    pub fn condition(&self) -> Option<Condition> {
        self.facts.text("when").map(Condition)
    }
}

impl<C> Settings<C> {
    /// Whether the values that the config sets meet a condition. A value that is bad or unknown equals nothing.
    pub fn holds(&self, condition: Condition) -> bool {
        self.meets_named(condition.0)
    }

    /// Whether the library is certain to read a key, so that a bad value stops the run.
    pub fn is_read(&self, key: &Key) -> bool {
        key.condition().is_none_or(|condition| self.holds(condition))
    }

    fn meets_named(&self, name: &str) -> bool {
        let test = self.schema.library.table("conditions").and_then(|table| table.get(name));
        self.meets(test.unwrap_or_else(|| panic!("the schema data has no condition {name}")))
    }

    /// A test is another condition's name, a list of tests that must all hold, or a map with `not`, `any`, `key`
    /// or `since`, which names the first release in which the test holds.
    fn meets(&self, test: &Value) -> bool {
        match (test, test.child("not"), test.child("any")) {
            (Value::Text(name), ..) => self.meets_named(name),
            (Value::List(all), ..) => all.iter().all(|test| self.meets(test)),
            (_, Some(opposite), _) => !self.meets(opposite),
            (_, _, Some(any)) => any.as_list().unwrap_or_default().iter().any(|test| self.meets(test)),
            _ => match test.child("since").and_then(Value::as_text).and_then(Version::parse) {
                Some(first) => self.since(first),
                None => self.key_meets(test),
            },
        }
    }

    /// `key` names a key, and `is`, `written` or `above` say what it must be. With `or_absent`, it need not be set.
    fn key_meets(&self, test: &Value) -> bool {
        let key = test.child("key").and_then(Value::as_text).and_then(|name| self.schema.find(name));
        let Some(key) = key.filter(|key| self.has(key.id)) else {
            return test.child("or_absent").is_some();
        };
        if let Some(allowed) = test.child("written").and_then(Value::as_list) {
            return self.written(key.id).is_some_and(|written| allowed.contains(written));
        }
        let value = self.get(key.id);
        match (test.child("is").and_then(Value::as_list), test.child("above").and_then(Value::as_number)) {
            (Some(allowed), _) => value.is_some_and(|value| allowed.contains(value)),
            (_, Some(limit)) => value.and_then(Value::as_number).is_some_and(|number| number > limit),
            // With neither, the test is whether the key is set to something.
            _ => value.is_none_or(Value::is_truthy),
        }
    }
}
