//! The one binder: it binds values to a release's schema, folds aliases and converts types.

use std::cell::Cell;

use super::convert::Plain;
use super::{Entry, Key, KeyId, Schema, Settings, State, Style, UnknownKey, ValueType};
use crate::finding::{Holder, Known, Origin};
use crate::value::{Map, Text, Value};

/// What a library knows of a run beside its settings, and how that changes the way it reads them.
pub trait Context {
    /// `is_hidden` is [`Entry::hidden`].
    fn state(&self, key: &Key, written: &Value, _is_hidden: bool) -> State {
        key.read(written).map_or_else(State::Bad, State::Value)
    }
}

impl Context for () {}

impl Entry {
    /// Fills an entry that holds nothing. Dropping old values would make the new ones wait on the stack.
    #[inline(always)]
    fn fill(&mut self, value: Value) {
        std::mem::forget(std::mem::replace(&mut self.state, State::Value(value)));
    }
}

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
                Some((key, by_alias)) if !(key.has_alias && shadowed(key, by_alias)) => {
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
            let entry = &mut self.entries[index];
            (entry.written, entry.state) = (Some(entry.written().clone()), state);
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
            written: None,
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
        (entry.written, entry.state) = (None, State::Dropped);
        self.fill(index, written);
    }

    #[inline(always)]
    fn fill(&mut self, index: usize, written: &Value) {
        let entry = &mut self.entries[index];
        // The commonest values are written in place: copying one that was just built stalls the processor.
        match (entry.key.read_plain(written), written) {
            (Some(Plain::Flag(flag)), _) => entry.fill(Value::Bool(flag)),
            (Some(Plain::Int(number)), Value::Float(spelt)) => {
                entry.written = Some(Value::Float(*spelt));
                entry.fill(Value::Int(number));
            }
            (Some(Plain::Int(number)), _) => entry.fill(Value::Int(number)),
            (Some(Plain::Float(number)), _) => entry.fill(Value::Float(number)),
            (Some(Plain::AsWritten), Value::Map(map)) => entry.fill(Value::Map(map.clone())),
            (Some(Plain::AsWritten), Value::Text(text)) => entry.fill(Value::Text(text.clone())),
            _ => {
                entry.state = self.context.state(entry.key, written, entry.hidden);
                entry.written = Some(written.clone());
            }
        }
    }
}
