//! A DeepSpeed config as one run will read it.

use std::sync::Arc;

use super::{Host, ModelKind, Script, Target, keys};
use crate::finding::Holder;
use crate::libraries::transformers::TrainerValues;
use crate::libraries::transformers::fill::{Fill, fills_apex_key, trainer_value};
use crate::schema::{self, Context, Entry, Key, Problem, Refused, Release, State, ValueType};
use crate::value::{Map, Value};

pub type Settings = schema::Settings<Target>;

impl Context for Target {
    fn state(&self, key: &Key, written: &Value, is_hidden: bool) -> State {
        let auto = written.is_auto();
        match written {
            _ if key.removed => State::Value(written.clone()),
            _ if auto && self.fills(key) && !is_hidden => State::Pending,
            _ if auto && self.host == Host::Transformers && fills_apex_key(key.path, &self.script) => {
                State::Pending
            }
            _ if auto && self.is_under_accelerate() && !key.hosts.overwrite => State::Bad(Problem::Auto),
            _ if auto && key.conversion.drops_auto => State::Dropped,
            Value::Null if is_hidden && key.id == keys::BF16 => State::Bad(Problem::Type),
            Value::Bool(_) if key.id == keys::ZERO && self.host == Host::DeepSpeed => {
                State::Value(written.clone())
            }
            _ => match key.read(written) {
                Ok(value) => State::Value(value),
                Err(_) if auto => State::Bad(Problem::Auto),
                Err(problem) => State::Bad(problem),
            },
        }
    }
}

impl Settings {
    /// Binds a config that is passed as a mapping.
    pub fn new(config: &Map, target: Target) -> Self {
        Self::held_by(Holder::Mapping, config, target)
    }

    /// Binds a config, and fills the placeholders that the Trainer's arguments settle.
    pub fn held_by(home: Holder, config: &Map, target: Target) -> Self {
        let mut settings = Self::empty(target.release.schema, target, home);
        settings.bind(config);
        settings.bind_old_forms();
        if settings.script().trainer.is_some() {
            (0..settings.entries().len()).for_each(|index| settings.fill_from_trainer(index));
        }
        settings
    }

    /// Fills an entry anew, if it is a placeholder, after it or what it follows from has changed.
    pub fn fill_again(&mut self, index: usize) {
        if let Some(auto) = self.written(self.entries()[index].key.id).filter(|value| value.is_auto()) {
            self.replace(index, &auto.clone());
            self.fill_from_trainer(index);
        }
    }

    fn fill_from_trainer(&mut self, index: usize) {
        let entry = &self.entries()[index];
        let (key, State::Pending) = (entry.key, self.read(entry).1) else { return };
        let Ok(value) = trainer_value(key.id, self) else { return };
        let read = key.read(&value);
        // The file is not at fault for a warm-up that DeepSpeed refuses, so the Trainer's own rule reports it.
        if key.id == keys::WARMUP_STEPS && read.is_err() {
            return;
        }
        self.set_state(key.id, read.map_or_else(State::Bad, State::Value));
        if let Some(flag) = Fill::of(key.id).and_then(|fill| fill.flag_behind(&value, self)) {
            self.set_origin(key.id, flag);
        }
    }

    /// Adds what `"zero_optimization": true` and deprecated keys stand for.
    fn bind_old_forms(&mut self) {
        for index in 0..self.entries().len() {
            let entry = &self.entries()[index];
            if entry.key.sets.is_none() && entry.key.id != keys::ZERO {
                continue;
            }
            let (key, (written, state)) = (entry.key, self.read(entry));
            let (source, successor) = (key.id, key.sets.map(|id| self.schema.key(id)));
            let (target, value) = match (successor, written, state) {
                (None, Value::Bool(on), _) if source == keys::ZERO => (keys::STAGE, Value::Int((*on).into())),
                (Some(new), _, State::Value(value)) if new.kind != ValueType::Section => {
                    (new.id, value.clone())
                }
                (Some(new), _, State::Value(Value::Bool(true))) => match new.section.switch {
                    Some(device) => (device, "cpu".into()),
                    None => continue,
                },
                _ => continue,
            };
            if self.entry(target).is_none() {
                self.set_implied(target, &value, source);
            }
        }
    }

    pub fn host(&self) -> Host {
        self.fixed_context().host
    }

    /// See [`Target::is_under_accelerate`].
    #[inline]
    pub fn is_under_accelerate(&self) -> bool {
        self.fixed_context().is_under_accelerate()
    }

    /// Whether Accelerate handles the config, and is older than this release.
    pub fn is_under_accelerate_before(&self, first: schema::Version) -> bool {
        !self.script().accelerate_is_since(first) && self.is_under_accelerate()
    }

    pub fn release(&self) -> Release {
        self.fixed_context().release
    }

    pub fn script(&self) -> &Script {
        &self.fixed_context().script
    }

    /// Whether DeepSpeed is given the file's path, not a dict.
    pub fn is_read_by_path(&self) -> bool {
        self.fixed_context().by_path
    }

    /// The number of processes, if known.
    pub fn world_size(&self) -> Option<i64> {
        self.varying_context().world_size
    }

    /// Whether the number of processes is known, which is the same at every point of a sweep.
    pub fn has_world_size(&self) -> bool {
        self.fixed_context().world_size.is_some()
    }

    pub fn set_world_size(&mut self, world_size: Option<i64>) {
        self.context_mut().world_size = world_size;
    }

    pub fn set_torch(&mut self, release: schema::Version) {
        self.context_mut().script.torch = Some(release);
    }

    /// The Trainer's arguments, for a sweep to change. What they have filled is then out of date.
    pub fn trainer_mut(&mut self) -> Option<&mut TrainerValues> {
        self.context_mut().script.trainer.as_mut().map(Arc::make_mut)
    }

    /// The run, to bind another config for it.
    pub fn target(&self) -> Target {
        self.varying_context().clone()
    }

    /// Whether a bad value of this key is certain to stop the run.
    pub fn refuses(&self, key: &Key) -> bool {
        let survives_in = |value: &Value| {
            value.as_text().is_some() || value.as_list().is_some() != key.conversion.list && value.depth() > 0
        };
        if key.conversion.text_passes_while_off && self.written(key.id).is_some_and(survives_in) {
            return key.effect.needs.iter().any(|switch| self.is_on(*switch));
        }
        match key.conversion.refused {
            // The Trainer compares it with an argument that is a whole number.
            Refused::Always if key.id == keys::ACCUMULATION && self.fractional_accumulation().is_some() => {
                self.host() == Host::Transformers
            }
            Refused::Always => !(key.hosts.overwrite && self.is_under_accelerate()),
            Refused::With(keys::OPTIMIZER_TYPE) if self.script().client_optimizer == Some(true) => false,
            Refused::With(_) if key.id == keys::BETAS && self.scheduler_replaces_betas() => false,
            Refused::With(other) if other == key.id => self.written(other).is_some_and(Value::is_truthy),
            Refused::With(other) => self.is_on(other),
            Refused::Perhaps if key.parent == keys::AIO => {
                self.swaps(keys::OPTIMIZER_DEVICE) || self.swaps(keys::PARAM_DEVICE)
            }
            Refused::Perhaps => {
                matches!(key.id, keys::PIPE_PARTITIONED | keys::GRAD_PARTITIONED)
                    && self.script().model_kind == Some(ModelKind::Pipeline)
            }
        }
    }

    /// Whether [`Settings::replace`] and [`Settings::fill_again`] can stand for binding again: no other entry may
    /// follow from this one.
    pub fn is_replaceable(&self, index: usize) -> bool {
        let Entry { key, implied_by, .. } = &self.entries()[index];
        key.kind != ValueType::Section && key.sets.is_none() && implied_by.is_none()
    }
}
