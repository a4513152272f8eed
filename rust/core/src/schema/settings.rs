//! The one binder: values bound to a release's schema, with aliases folded, types converted and defaults at hand.

use std::cell::Cell;

use super::convert::Plain;
use super::{Key, KeyId, Problem, Schema, Style, ValueType};
use crate::finding::{Finding, Holder, Known, Origin, Reason, Subject};
use crate::path::KeyPath;
use crate::value::{Map, Text, Value};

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

/// What a library knows of a run beside its settings, and how that changes the way it reads them.
pub trait Context {
    /// `is_hidden` is [`Entry::hidden`].
    fn state(&self, key: &Key, written: &Value, _is_hidden: bool) -> State {
        key.read(written).map_or_else(State::Bad, State::Value)
    }
}

impl Context for () {}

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
    written: Value,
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
    slots: Vec<u16>,
    /// What holds the config.
    home: Holder,
    other_origins: Vec<(KeyId, Origin)>,
    reasons: Vec<(KeyId, Reason)>,
    pub(super) context_mark: u64,
    pub(super) marks_read: Cell<u64>,
}

impl Entry {
    /// Fills an entry that holds nothing. Dropping old values would make the new ones wait on the stack.
    #[inline(always)]
    fn fill(&mut self, written: Value, state: State) {
        std::mem::forget(std::mem::replace(&mut self.written, written));
        std::mem::forget(std::mem::replace(&mut self.state, state));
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

/// Binding.
impl<C: Context> Settings<C> {
    /// Settings with nothing set. `home` holds the keys that get no origin of their own.
    pub fn empty(schema: &'static Schema, context: C, home: Holder) -> Self {
        Self {
            schema,
            context,
            entries: Vec::with_capacity(64),
            unknown_keys: Vec::new(),
            slots: vec![0; schema.id_count()],
            home,
            other_origins: Vec::new(),
            reasons: Vec::new(),
            context_mark: 0,
            marks_read: Cell::new(0),
        }
    }

    /// Binds a config whose sections nest as the schema's do.
    pub fn bind(&mut self, config: &Map) {
        self.bind_section(config, self.schema.key(KeyId::ROOT), false);
    }

    fn bind_section(&mut self, map: &Map, section: &'static Key, hidden: bool) {
        for (name, value) in map {
            let found = section.child(name).map(|(id, by_alias)| (self.schema.key(id), by_alias));
            // Where code reads a key by hand under two names, a null under the first falls through to the second.
            let falls_through = |key: &Key, value: &Value| {
                value.is_null() && key.conversion.nullable && key.conversion.style == Style::ByHand
            };
            let shadowed = |key: &Key, by_alias| match key.alias {
                Some(_) if by_alias => map.get(key.name).is_some_and(|main| !falls_through(key, main)),
                Some(alias) => falls_through(key, value) && map.get(alias).is_some(),
                None => false,
            };
            match found {
                Some((key, by_alias)) if !shadowed(key, by_alias) => {
                    self.add(key, value, by_alias, hidden || by_alias, None);
                    if let (ValueType::Section, Value::Map(inner), false) = (key.kind, value, key.removed) {
                        self.bind_section(inner, key, hidden || by_alias);
                    }
                }
                Some((_, false)) => {}
                _ => self.unknown_keys.push(UnknownKey {
                    section,
                    name: name.clone(),
                    value: value.clone(),
                    shadowed_by: found.map(|(key, _)| key.id),
                    origin: None,
                }),
            }
        }
    }

    /// Sets one key from wherever it is written, in place of any value that it has.
    pub fn set(&mut self, id: KeyId, written: &Value, origin: Origin) {
        match self.index_of(id) {
            Some(index) => self.replace(index, written),
            None => self.add(self.schema.key(id), written, false, false, None),
        }
        self.reasons.retain(|(other, _)| *other != id);
        self.set_origin(id, origin);
    }

    /// As [`Settings::set`], for a value that may be unknown, or that was refused before it got here.
    pub fn set_known(&mut self, id: KeyId, value: Known<Value>, origin: Origin) {
        let reason = match value {
            Known::Is(value, _) => return self.set(id, &value, origin),
            Known::Unknown(reason) => reason,
            Known::Bad => format!("the value of {origin} is refused").into(),
        };
        self.set(id, &Value::Null, origin);
        self.set_state(id, State::Pending);
        self.reasons.push((id, reason));
    }

    /// Sets a key that is not written, to what an older key stands for.
    pub fn set_implied(&mut self, id: KeyId, value: &Value, older: KeyId) {
        self.add(self.schema.key(id), value, false, true, Some(older));
    }

    /// Says what becomes of a key that is set, as when a host fills it.
    pub fn set_state(&mut self, id: KeyId, state: State) {
        if let Some(index) = self.index_of(id) {
            self.entries[index].state = state;
        }
    }

    /// Says that a key's value is written outside the config.
    pub fn set_origin(&mut self, id: KeyId, origin: Origin) {
        self.other_origins.retain(|(other, _)| *other != id);
        self.other_origins.push((id, origin));
    }

    /// Records a name that the library does not read.
    pub fn set_unknown_key(&mut self, section: KeyId, name: Text, value: Value, origin: Origin) {
        let section = self.schema.key(section);
        self.unknown_keys.push(UnknownKey { section, name, value, shadowed_by: None, origin: Some(origin) });
    }

    #[inline(always)]
    fn add(
        &mut self,
        key: &'static Key,
        written: &Value,
        by_alias: bool,
        hidden: bool,
        implied_by: Option<KeyId>,
    ) {
        let index = self.entries.len();
        // With room made first, the entry is built in its place and not copied there.
        self.entries.extend(std::iter::once_with(|| Entry {
            key,
            by_alias,
            hidden,
            implied_by,
            written: Value::Null,
            state: State::Dropped,
            mark: 0,
            fill_mark: 0,
        }));
        self.fill(index, written);
        self.slots[key.id.index()] = self.entries.len() as u16;
    }

    /// Gives an entry another value. The values of the sections above it are then out of date, so nothing may
    /// read a section's content through [`Settings::read`].
    #[inline(always)]
    pub fn replace(&mut self, index: usize, written: &Value) {
        let entry = &mut self.entries[index];
        (entry.written, entry.state) = (Value::Null, State::Dropped);
        self.fill(index, written);
    }

    #[inline(always)]
    fn fill(&mut self, index: usize, written: &Value) {
        let entry = &mut self.entries[index];
        // The commonest values are written in place: copying one that was just built stalls the processor.
        match (entry.key.read_plain(written), written) {
            (Some(Plain::Flag(flag)), _) => entry.fill(Value::Bool(flag), State::Value(Value::Bool(flag))),
            (Some(Plain::Int(number)), Value::Float(spelt)) => {
                entry.fill(Value::Float(*spelt), State::Value(Value::Int(number)))
            }
            (Some(Plain::Int(number)), _) => entry.fill(Value::Int(number), State::Value(Value::Int(number))),
            (Some(Plain::Float(number)), _) => {
                entry.fill(Value::Float(number), State::Value(Value::Float(number)))
            }
            (Some(Plain::Section), Value::Map(map)) => {
                let (one, other) = (map.clone(), map.clone());
                entry.fill(Value::Map(one), State::Value(Value::Map(other)));
            }
            _ => {
                let state = self.context.state(entry.key, written, entry.hidden);
                entry.fill(written.clone(), state);
            }
        }
    }
}

/// Reading.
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
        (&entry.written, &entry.state)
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
        Some(&entry.written)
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
        path.push(key.alias.filter(|_| entry.is_some_and(|entry| entry.by_alias)).unwrap_or(key.name));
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
