//! The entries of a data file that hold in one release.

use super::Version;
use crate::value::{Map, Value};

/// What the data says of one thing in one release. Of two entries that give the same fact, the later wins.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    entries: Vec<&'static Map>,
    /// The [`bit`] of each fact that is given. Most facts that are asked for are not, and this says so at once.
    given: u128,
}

fn bit(fact: &str) -> u128 {
    let byte = |byte: Option<&u8>| usize::from(byte.copied().unwrap_or_default());
    1 << ((fact.len() * 37 + byte(fact.as_bytes().first()) * 5 + byte(fact.as_bytes().last())) % 128)
}

impl Facts {
    /// Keeps the entries whose `since` and `before` include the release. `entries` is one entry or a list.
    pub fn of(entries: Option<&'static Value>, version: Version) -> Self {
        let entries = entries.map_or(&[][..], |value| value.as_list().unwrap_or(std::slice::from_ref(value)));
        let bound = |entry: &Map, name| entry.get(name).and_then(Value::as_text).and_then(Version::parse);
        let holds = |entry: &&Map| {
            bound(entry, "since").is_none_or(|since| since <= version)
                && bound(entry, "before").is_none_or(|before| version < before)
        };
        let entries: Vec<_> = entries.iter().filter_map(Value::as_map).filter(holds).collect();
        let given = entries.iter().flat_map(|entry| entry.iter()).fold(0, |all, (fact, _)| all | bit(fact));
        Self { entries, given }
    }

    /// Adds facts that win over these.
    pub(super) fn extend(&mut self, later: Self) {
        self.entries.extend(later.entries);
        self.given |= later.given;
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, fact: &str) -> Option<&'static Value> {
        if self.given & bit(fact) == 0 {
            return None;
        }
        self.entries.iter().rev().find_map(|entry| entry.get(fact))
    }

    pub fn is_on(&self, fact: &str) -> bool {
        self.get(fact).is_some_and(Value::is_truthy)
    }

    pub fn text(&self, fact: &str) -> Option<&'static str> {
        self.get(fact)?.as_text()
    }

    pub fn list(&self, fact: &str) -> Option<&'static [Value]> {
        self.get(fact)?.as_list()
    }

    /// The texts in a list, which are none if the fact is absent.
    pub fn texts(&self, fact: &str) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.list(fact).unwrap_or_default().iter().filter_map(Value::as_text)
    }
}
