//! A config bound to a release's schema: aliases folded, values converted, defaults at hand.
//!
//! Every read of a value goes through here and is recorded by its *mark*. A sweep marks each value with the axis
//! that sets it, and then repeats only the work that read an axis which has moved.

use std::cell::Cell;

use super::{Host, Target, fill};
use crate::path::KeyPath;
use crate::schema::{Key, KeyId, Kind, Plain, Problem, Refused, Schema, Style, Version, keys};
use crate::value::{Map, Text, Value};

/// What becomes of a written value.
#[derive(Clone, Debug)]
pub enum Reading {
    /// DeepSpeed works with this value.
    Value(Value),
    /// It is an `"auto"` that DeepSpeed drops, so the default applies.
    Dropped,
    /// It is an `"auto"` that the host will fill with something not known here.
    Pending,
    /// It is wrong.
    Bad(Problem),
}

/// A key of the schema that the config sets.
#[derive(Clone, Debug)]
pub struct Given {
    /// The key.
    pub key: &'static Key,
    /// It is written under its alias.
    pub by_alias: bool,
    /// It or a section above it is written under an alias, where the hosts do not look.
    pub hidden: bool,
    /// It is not written, but follows from this older key.
    pub implied_by: Option<KeyId>,
    written: Value,
    reading: Reading,
    mark: u64,
}

/// An entry of the config that DeepSpeed does not read.
#[derive(Clone, Debug)]
pub struct Stranger {
    /// The section that holds it.
    pub section: &'static Key,
    /// Its name.
    pub name: Text,
    /// Its value.
    pub value: Value,
    /// It is an alias of this key, which is also set under its main name.
    pub shadowed_by: Option<KeyId>,
}

impl Stranger {
    /// Whether it is a comment: a name that starts with `_`, in a section that ignores unknown keys,
    /// or the `$schema` that editors read.
    pub fn is_comment(&self) -> bool {
        self.name.starts_with('_') && !self.section.strict && !self.section.open
            || self.name == "$schema" && self.section.id == keys::ROOT
    }
}

/// A config as one run will read it. Accessors give `None` for a value that is bad or not yet filled.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The release's schema.
    pub schema: &'static Schema,
    target: Target,
    given: Vec<Given>,
    strangers: Vec<Stranger>,
    /// For each key id, one more than its index in `given`, or 0.
    slots: Vec<u16>,
    world_size_mark: u64,
    marks_read: Cell<u64>,
}

impl Settings {
    /// Binds a config.
    pub fn new(config: &Map, target: Target) -> Self {
        let schema = target.release.schema;
        let mut settings = Self {
            schema,
            target,
            given: Vec::with_capacity(64),
            strangers: Vec::new(),
            slots: vec![0; schema.id_count()],
            world_size_mark: 0,
            marks_read: Cell::new(0),
        };
        settings.bind(config, schema.key(keys::ROOT), false);
        settings.bind_old_forms();
        if settings.target.script.training_arguments.is_some() {
            for index in 0..settings.given.len() {
                let given = &settings.given[index];
                if let (Reading::Pending, Ok(value)) =
                    (&given.reading, fill::trainer_value(given.key.id, &settings.target))
                {
                    settings.given[index].reading =
                        given.key.read(&value).map_or_else(Reading::Bad, Reading::Value);
                }
            }
        }
        settings
    }

    fn bind(&mut self, map: &Map, section: &'static Key, hidden: bool) {
        for (name, value) in map {
            let found = section.child(name).map(|(id, by_alias)| (self.schema.key(id), by_alias));
            // Only bf16 is read by hand under two names. There a null falls through to the other name.
            let yields =
                |key: &Key, value: &Value| value.is_null() && key.nullable && key.read_by == Style::ByHand;
            let shadowed = |key: &Key, by_alias| match key.alias {
                Some(_) if by_alias => map.get(key.name).is_some_and(|main| !yields(key, main)),
                Some(alias) => yields(key, value) && map.get(alias).is_some(),
                None => false,
            };
            match found {
                Some((key, by_alias)) if !shadowed(key, by_alias) => {
                    self.add(key, value, by_alias, hidden || by_alias, None);
                    if let (Kind::Section, Value::Map(inner), false) = (key.kind, value, key.removed) {
                        self.bind(inner, key, hidden || by_alias);
                    }
                }
                Some((_, false)) => {}
                _ => self.strangers.push(Stranger {
                    section,
                    name: name.clone(),
                    value: value.clone(),
                    shadowed_by: found.map(|(key, _)| key.id),
                }),
            }
        }
    }

    /// Adds what `"zero_optimization": true` and deprecated keys stand for.
    fn bind_old_forms(&mut self) {
        for index in 0..self.given.len() {
            let Given { key, written, reading, .. } = &self.given[index];
            let (source, successor) = (key.id, key.sets.map(|id| self.schema.key(id)));
            let (target, value) = match (successor, written, reading) {
                (None, Value::Bool(on), _) if source == keys::ZERO => (keys::STAGE, Value::Int((*on).into())),
                (Some(new), _, Reading::Value(value)) if new.kind != Kind::Section => (new.id, value.clone()),
                (Some(new), _, Reading::Value(Value::Bool(true))) => match new.switch {
                    Some(device) => (device, "cpu".into()),
                    None => continue,
                },
                _ => continue,
            };
            if self.given(target).is_none() {
                self.add(self.schema.key(target), &value, false, true, Some(source));
            }
        }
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
        let index = self.given.len();
        self.given.push(Given {
            key,
            by_alias,
            hidden,
            implied_by,
            written: Value::Null,
            reading: Reading::Dropped,
            mark: 0,
        });
        self.replace(index, written);
        self.slots[key.id.index()] = self.given.len() as u16;
    }

    /// The host.
    pub fn host(&self) -> Host {
        self.target.host
    }

    /// The run. Read its world size through [`Settings::world_size`], which records the read.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The number of processes, if known.
    pub fn world_size(&self) -> Option<i64> {
        self.note(self.world_size_mark);
        self.target.world_size
    }

    /// Whether the release is this one or a later one.
    pub fn since(&self, major: u32, minor: u32, patch: u32) -> bool {
        self.schema.version >= Version(major, minor, patch)
    }

    /// The schema's keys that the config sets, in the order written.
    pub fn all_given(&self) -> &[Given] {
        &self.given
    }

    /// The entries that DeepSpeed does not read.
    pub fn strangers(&self) -> &[Stranger] {
        &self.strangers
    }

    /// Where a key stands in [`Settings::all_given`].
    #[inline]
    pub fn index_of(&self, id: KeyId) -> Option<usize> {
        usize::from(self.slots[id.index()]).checked_sub(1)
    }

    /// The entry for a key, if the config sets it.
    #[inline]
    pub fn given(&self, id: KeyId) -> Option<&Given> {
        self.index_of(id).map(|index| &self.given[index])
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
    pub fn open<'a>(&self, given: &'a Given) -> (&'a Value, &'a Reading) {
        self.note(given.mark);
        (&given.written, &given.reading)
    }

    /// Whether an entry is a valid number or flag under a current key, as most are.
    pub fn is_plain(&self, given: &Given) -> bool {
        let key = given.key;
        matches!(self.open(given), (Value::Bool(_) | Value::Int(_) | Value::Float(_), Reading::Value(_)))
            && !(key.deprecated || key.removed || key.kind == Kind::Section)
    }

    /// The value as written, if the config sets the key.
    #[inline]
    pub fn written(&self, id: KeyId) -> Option<&Value> {
        self.given(id).map(|given| self.open(given).0)
    }

    /// The value that DeepSpeed works with: the config's, else the default, else null.
    #[inline]
    pub fn get(&self, id: KeyId) -> Option<&Value> {
        match self.given(id).map(|given| self.open(given).1) {
            Some(Reading::Value(value)) => Some(value),
            None | Some(Reading::Dropped) => Some(&self.schema.key(id).default),
            Some(Reading::Pending | Reading::Bad(_)) => None,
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

    /// Whether a bad value of this key is certain to stop the run.
    pub fn refuses(&self, key: &Key) -> bool {
        let is_searchable = |value: &Value| {
            value.as_text().is_some() || value.as_list().is_some() != key.list && value.depth() > 0
        };
        if key.searched && self.written(key.id).is_some_and(is_searchable) {
            return key.needs.iter().any(|switch| self.is_on(*switch));
        }
        match key.refused {
            Refused::Always => !(key.overwritten_by_hosts && self.host() != Host::DeepSpeed),
            Refused::With(keys::OPTIMIZER_TYPE) if self.target.script.client_optimizer == Some(true) => false,
            Refused::With(_) if key.id == keys::BETAS && self.scheduler_replaces_betas() => false,
            Refused::With(other) if other == key.id => self.written(other).is_some_and(Value::is_truthy),
            Refused::With(other) => self.is_on(other),
            Refused::Perhaps => false,
        }
    }

    /// The path of a key as the config spells it. For an implied key, that of the key that implies it.
    pub fn path(&self, id: KeyId) -> KeyPath {
        if id == keys::ROOT {
            return KeyPath::root();
        }
        let (key, given) = (self.schema.key(id), self.given(id));
        if let Some(source) = given.and_then(|given| given.implied_by) {
            return self.path(source);
        }
        let mut path = self.path(key.parent);
        path.push(key.alias.filter(|_| given.is_some_and(|given| given.by_alias)).unwrap_or(key.name));
        path
    }

    /// The path of a stranger.
    pub fn path_of(&self, stranger: &Stranger) -> KeyPath {
        self.path(stranger.section.id).child(stranger.name.clone())
    }

    /// Marks a given entry, so that reading it shows in [`Settings::take_marks_read`].
    pub fn mark(&mut self, index: usize, mark: u64) {
        self.given[index].mark |= mark;
    }

    /// Marks the world size.
    pub fn mark_world_size(&mut self, mark: u64) {
        self.world_size_mark = mark;
    }

    /// The marks of everything read since the last call.
    #[inline]
    pub fn take_marks_read(&self) -> u64 {
        self.marks_read.take()
    }

    /// Whether [`Settings::replace`] can stand for binding again: no other entry may follow from this one.
    pub fn is_replaceable(&self, index: usize) -> bool {
        let Given { key, implied_by, .. } = &self.given[index];
        key.kind != Kind::Section
            && key.sets.is_none()
            && implied_by.is_none()
            && self.target.script.training_arguments.is_none()
    }

    /// Gives a replaceable entry another value. The values of the sections above it are then out of date,
    /// so nothing may read a section's content through [`Settings::open`].
    #[inline(always)]
    pub fn replace(&mut self, index: usize, written: &Value) {
        let given = &mut self.given[index];
        // The commonest values are written in place: copying one that was just built stalls the processor.
        match given.key.read_plain(written) {
            Some(Plain::Flag(flag)) => {
                (given.written, given.reading) = (Value::Bool(flag), Reading::Value(Value::Bool(flag)))
            }
            Some(Plain::Int(number)) => {
                (given.written, given.reading) = (written.clone(), Reading::Value(Value::Int(number)))
            }
            Some(Plain::Float(number)) => {
                (given.written, given.reading) = (Value::Float(number), Reading::Value(Value::Float(number)))
            }
            None => {
                (given.written, given.reading) =
                    (written.clone(), read(given.key, written, self.target.host, given.hidden))
            }
        }
    }

    /// Changes the world size.
    pub fn set_world_size(&mut self, world_size: Option<i64>) {
        self.target.world_size = world_size;
    }

    #[inline]
    fn note(&self, mark: u64) {
        self.marks_read.set(self.marks_read.get() | mark);
    }
}

fn read(key: &Key, written: &Value, host: Host, hidden: bool) -> Reading {
    let auto = written.is_auto();
    match written {
        _ if key.removed => Reading::Value(written.clone()),
        _ if auto && host.fills(key) && !hidden => Reading::Pending,
        _ if auto && host != Host::DeepSpeed && !key.overwritten_by_hosts => Reading::Bad(Problem::Auto),
        _ if auto && key.drops_auto => Reading::Dropped,
        Value::Null if hidden && key.id == keys::BF16 => Reading::Bad(Problem::Type),
        Value::Bool(_) if key.id == keys::ZERO && host == Host::DeepSpeed => Reading::Value(written.clone()),
        _ => match key.read(written) {
            Ok(value) => Reading::Value(value),
            Err(_) if auto => Reading::Bad(Problem::Auto),
            Err(problem) => Reading::Bad(problem),
        },
    }
}
