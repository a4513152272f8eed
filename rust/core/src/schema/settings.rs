//! Values bound to a release's schema, with the defaults at hand. `bind.rs` makes them.

use std::cell::Cell;

use super::{Key, KeyId, Problem, Schema, ValueType};
use crate::finding::{Finding, Holder, Known, Origin, Reason, Subject};
use crate::path::KeyPath;
use crate::value::{Text, Value};

/// What becomes of a written value.
#[derive(Clone, Debug)]
pub enum State {
    /// The library works with this value.
    Value(Value),
    /// It is an `"auto"` that the library drops, so the default applies.
    Dropped,
    /// It will be filled, by a host or by the shell, with something that is not known here.
    Pending,
    Bad(Problem),
}

/// A key of the schema that is set.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: &'static Key,
    /// It is written under its alias.
    pub by_alias: bool,
    /// It or a section above it is written under an alias, where the hosts do not look.
    pub hidden: bool,
    /// It is not written, but follows from this older key.
    pub implied_by: Option<KeyId>,
    /// `None` if the library works with that very value, as it mostly does.
    pub(super) written: Option<Value>,
    pub(super) state: State,
    pub(super) mark: u64,
    /// The marks of the values that a host has filled it from.
    pub(super) fill_mark: u64,
}

/// A name that is set, and that the library does not read.
#[derive(Clone, Debug)]
pub struct UnknownKey {
    /// The section that holds it.
    pub section: &'static Key,
    pub name: Text,
    pub value: Value,
    /// It is an alias of this key, which is also set under its main name.
    pub shadowed_by: Option<KeyId>,
    /// Where it is written, if not in the config itself.
    pub origin: Option<Origin>,
}

/// Values as one release of a library will read them. Accessors give `None` for a value that is bad or not known.
///
/// Only values that are written outside the config itself store an origin, so binding a config makes none.
#[derive(Clone, Debug)]
pub struct Settings<C = ()> {
    pub schema: &'static Schema,
    pub(super) context: C,
    pub(super) entries: Vec<Entry>,
    pub(super) unknown_keys: Vec<UnknownKey>,
    /// For each key id, one more than its index in `entries`, or 0.
    pub(super) slots: Vec<u16>,
    /// What holds the config.
    pub(super) home: Holder,
    pub(super) other_origins: Vec<(KeyId, Origin)>,
    pub(super) reasons: Vec<(KeyId, Reason)>,
    pub(super) context_mark: u64,
    pub(super) marks_read: Cell<u64>,
}

impl Entry {
    #[inline]
    pub(super) fn written(&self) -> &Value {
        match (&self.written, &self.state) {
            (Some(written), _) | (None, State::Value(written)) => written,
            (None, _) => &Value::Null,
        }
    }
}

impl UnknownKey {
    /// Whether it is a comment: a name that starts with `_`, in a section that ignores unknown keys,
    /// or the `$schema` that editors read.
    pub fn is_comment(&self) -> bool {
        let section = &self.section.section;
        self.name.starts_with('_') && !section.strict && !section.open
            || self.name == "$schema" && self.section.id == KeyId::ROOT
    }
}

impl<C> Settings<C> {
    /// Whether the release is this one or a later one.
    #[inline]
    pub fn since(&self, first: super::Version) -> bool {
        self.schema.version >= first
    }

    /// The schema's keys that the config sets, in the order written.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries that the library does not read.
    pub fn unknown_keys(&self) -> &[UnknownKey] {
        &self.unknown_keys
    }

    /// Where a key stands in [`Settings::entries`].
    #[inline]
    pub fn index_of(&self, id: KeyId) -> Option<usize> {
        usize::from(self.slots[id.index()]).checked_sub(1)
    }

    /// The entry for a key, if the config sets it.
    #[inline]
    pub fn entry(&self, id: KeyId) -> Option<&Entry> {
        self.index_of(id).map(|index| &self.entries[index])
    }

    /// Whether the config sets a key, to anything.
    #[inline]
    pub fn has(&self, id: KeyId) -> bool {
        self.slots[id.index()] != 0
    }

    /// Whether the config has this section, and not null in its place.
    pub fn has_section(&self, id: KeyId) -> bool {
        matches!(self.written(id), Some(Value::Map(_)))
    }

    /// An entry's value as written, and what becomes of it.
    #[inline]
    pub fn read<'a>(&self, entry: &'a Entry) -> (&'a Value, &'a State) {
        self.record_read(entry.mark | entry.fill_mark);
        (entry.written(), &entry.state)
    }

    /// Whether an entry is a valid number or flag under a current key, as most are.
    pub fn is_plain(&self, entry: &Entry) -> bool {
        let key = entry.key;
        matches!(self.read(entry), (Value::Bool(_) | Value::Int(_) | Value::Float(_), State::Value(_)))
            && !(key.deprecated || key.removed || key.kind == ValueType::Section)
    }

    /// The value as written, if the config sets the key.
    #[inline]
    pub fn written(&self, id: KeyId) -> Option<&Value> {
        let entry = self.entry(id)?;
        self.record_read(entry.mark);
        Some(entry.written())
    }

    /// The value that the library works with: the config's, else the default, else null.
    #[inline]
    pub fn get(&self, id: KeyId) -> Option<&Value> {
        match self.entry(id).map(|entry| self.read(entry).1) {
            Some(State::Value(value)) => Some(value),
            None | Some(State::Dropped) => Some(&self.schema.key(id).default),
            Some(State::Pending | State::Bad(_)) => None,
        }
    }

    /// Whether a flag is on.
    #[inline]
    pub fn flag(&self, id: KeyId) -> Option<bool> {
        self.get(id).map(Value::is_truthy)
    }

    /// Whether a flag is known to be on.
    #[inline]
    pub fn is_on(&self, id: KeyId) -> bool {
        self.flag(id) == Some(true)
    }

    /// Whether a flag exists in this release and is known to be off.
    #[inline]
    pub fn is_off(&self, id: KeyId) -> bool {
        matches!(self.get(id), Some(Value::Bool(false)))
    }

    /// The value, if it is a whole number.
    #[inline]
    pub fn int(&self, id: KeyId) -> Option<i64> {
        self.get(id)?.as_whole()
    }

    /// The value, if it is a number.
    #[inline]
    pub fn number(&self, id: KeyId) -> Option<f64> {
        self.get(id)?.as_number()
    }

    /// The value, if it is text.
    #[inline]
    pub fn text(&self, id: KeyId) -> Option<&str> {
        self.get(id)?.as_text()
    }

    /// The value with its origin, or why it is not known.
    pub fn known(&self, id: KeyId) -> Known<&Value> {
        match self.entry(id).map(|entry| self.read(entry).1) {
            Some(State::Value(value)) => Known::Is(value, self.origin(id)),
            None | Some(State::Dropped) => {
                let origin = Origin::new(Holder::Library(self.schema.library.title), self.path(id));
                Known::Is(&self.schema.key(id).default, origin)
            }
            Some(State::Pending) => {
                Known::Unknown(match self.reasons.iter().find(|(other, _)| *other == id) {
                    Some((_, reason)) => reason.clone(),
                    None => format!("{} is \"auto\"", self.path(id)).into(),
                })
            }
            Some(State::Bad(_)) => Known::Bad,
        }
    }

    /// The path of a key as the config spells it. For an implied key, that of the key that implies it.
    pub fn path(&self, id: KeyId) -> KeyPath {
        if id == KeyId::ROOT {
            return KeyPath::root();
        }
        let (key, entry) = (self.schema.key(id), self.entry(id));
        if let Some(source) = entry.and_then(|entry| entry.implied_by) {
            return self.path(source);
        }
        let mut path = self.path(key.parent);
        let alias = key.alias.filter(|_| entry.is_some_and(|entry| entry.by_alias));
        path.push(Text::new_static(alias.unwrap_or(key.name)));
        path
    }

    /// Where a key's value is written, or would be if the config set it.
    pub fn origin(&self, id: KeyId) -> Origin {
        match self.other_origins.iter().find(|(other, _)| *other == id) {
            Some((_, origin)) => origin.clone(),
            None => self.origin_in_config(id),
        }
    }

    /// Where the config itself has a key, even if its value comes from elsewhere.
    pub fn origin_in_config(&self, id: KeyId) -> Origin {
        Origin::new(self.home.clone(), self.path(id))
    }

    /// A finding about a key, where its value is written. If that is outside a config which also names the key,
    /// as with an `"auto"`, the key is shown too.
    pub fn about(&self, id: KeyId, wording: impl FnOnce(Subject) -> String) -> Finding {
        let origin = self.origin(id);
        let is_filled = origin.is_in_script() && self.written(id).is_some_and(Value::is_auto);
        let finding = Finding::about(origin, wording);
        if is_filled {
            finding.also(self.origin_in_config(id), "this key is filled from it")
        } else {
            finding
        }
    }

    /// Where an unknown key is written.
    pub fn origin_of(&self, unknown: &UnknownKey) -> Origin {
        unknown
            .origin
            .clone()
            .unwrap_or_else(|| self.origin_in_config(unknown.section.id).child(unknown.name.clone()))
    }
}
