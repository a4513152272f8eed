//! How scheme 1 reads a config: its placeholders, and its old spellings.

use super::keys;
use crate::finding::Holder;
use crate::libraries::deepspeed::Host;
use crate::schema::{Context, FilledBy, Key, Problem, Schema, Settings, State, ValueType};
use crate::value::{Map, Value};

/// All that an id knows of a run, beside its config and its release.
#[derive(Clone, Copy, Debug)]
pub struct IdContext {
    pub(super) host: Host,
    pub(in crate::identity) world_size: Option<i64>,
    /// DeepSpeed is given the file's path, not a dict.
    pub(super) by_path: bool,
}

impl IdContext {
    /// Whether the Trainer or Accelerate hands the config to DeepSpeed.
    pub(super) fn is_hosted(&self) -> bool {
        self.host != Host::DeepSpeed
    }

    fn fills(&self, key: &Key) -> bool {
        match key.hosts.filled_by {
            FilledBy::Nobody => false,
            FilledBy::Transformers => self.host == Host::Transformers,
            FilledBy::Both => self.is_hosted(),
        }
    }
}

impl Context for IdContext {
    fn state(&self, key: &Key, written: &Value, is_hidden: bool) -> State {
        let is_auto = written.is_auto();
        match written {
            _ if key.removed => State::Value(written.clone()),
            _ if is_auto && self.fills(key) && !is_hidden => State::Pending,
            _ if is_auto && self.is_hosted() && !key.hosts.overwrite => State::Bad(Problem::Auto),
            _ if is_auto && key.conversion.drops_auto => State::Dropped,
            Value::Null if is_hidden && key.id == keys::BF16 => State::Bad(Problem::Type),
            Value::Bool(_) if key.id == keys::ZERO && !self.is_hosted() => State::Value(written.clone()),
            _ => key.read(written).map_or_else(State::Bad, State::Value),
        }
    }
}

/// Binds a config, and adds what `"zero_optimization": true` and deprecated keys stand for.
pub(super) fn bind(config: &Map, schema: &'static Schema, context: IdContext) -> Settings<IdContext> {
    let mut settings = Settings::empty(schema, context, Holder::Mapping);
    settings.bind(config);
    for index in 0..settings.entries().len() {
        let entry = &settings.entries()[index];
        let (older, (written, state)) = (entry.key, settings.read(entry));
        let (newer, value) = match (older.sets.map(|id| schema.key(id)), written, state) {
            (None, Value::Bool(on), _) if older.id == keys::ZERO => (keys::STAGE, Value::Int((*on).into())),
            (Some(newer), _, State::Value(value)) if newer.kind != ValueType::Section => {
                (newer.id, value.clone())
            }
            (Some(newer), _, State::Value(Value::Bool(true))) => match newer.section.switch {
                Some(device) => (device, "cpu".into()),
                None => continue,
            },
            _ => continue,
        };
        if !settings.has(newer) {
            settings.set_implied(newer, &value, older.id);
        }
    }
    settings
}
