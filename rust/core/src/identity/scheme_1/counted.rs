//! Which settings count in an id of scheme 1, and with what value.

use super::{IdSettings, keys};
use crate::libraries::deepspeed::batch::KnownNumbers;
use crate::schema::{Effect, Entry, FilledBy, Key, KeyId, State, ValueType, Version};
use crate::value::Value;

const BATCH_KEYS: [KeyId; 3] = [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION];

/// From here `DeepSpeedConfig` (runtime/config.py) divides the world size by `sequence_parallel_size` alone.
const SEQUENCE_SIZE_ALWAYS_DIVIDES: Version = Version(0, 17, 0);
/// From here `deepspeed.initialize` finds the parallel sizes in a config that it is given by path.
const PARALLEL_SIZES_READ_FROM_FILES: Version = Version(0, 18, 6);

impl IdSettings {
    /// An entry's value in normal form, or `None` if leaving it out changes nothing.
    ///
    /// A section whose presence matters gives `true`. The batch numbers count through [`Self::batch_numbers`].
    pub(in crate::identity) fn counted_value(&self, entry: &Entry) -> Option<Value> {
        let (key, is_hosted) = (entry.key, self.is_hosted());
        let (written, state) = self.bound.read(entry);
        let value = match state {
            _ if BATCH_KEYS.contains(&key.id) => return None,
            State::Bad(_) if is_hosted && key.hosts.overwrite && !key.effect.unused => return None,
            State::Bad(_) => return Some(written.clone()),
            _ if key.removed => return Some(written.clone()),
            State::Dropped => return None,
            State::Value(value) if key.kind == ValueType::Section => {
                let matters = key.section.counts_when_empty || key.hosts.test_presence && is_hosted;
                return (matters && !value.is_null())
                    .then(|| if entry.by_alias && is_hosted { "alias".into() } else { true.into() });
            }
            _ if key.sets.is_some() || self.has_no_effect(key) => return None,
            State::Pending => return Some(written.clone()),
            State::Value(value) => value,
        };
        // The hosts read these keys themselves, by their main names, and convert nothing.
        if is_hosted && key.hosts.filled_by != FilledBy::Nobody {
            return Some(if entry.hidden {
                vec![Value::from("alias"), value.clone()].into()
            } else {
                written.clone()
            });
        }
        match key.id {
            keys::OPTIMIZER_TYPE => Some(self.builtin_optimizer().map_or_else(|| value.clone(), Value::from)),
            keys::OVERLAP_COMM if value.is_null() => None,
            _ => (self.default_of(key).as_ref() != Some(value)).then(|| value.clone()),
        }
    }

    /// The global batch, the micro batch and the accumulation: derived if they can be, else as written or null.
    pub(super) fn batch_numbers(&self) -> [Value; 3] {
        let derived = || {
            let [global_batch, micro_batch, accumulation] = BATCH_KEYS.map(|id| self.bound.get(id));
            let hosts_default = self.is_hosted() && !self.bound.has(keys::ACCUMULATION);
            let numbers = KnownNumbers {
                global_batch: global_batch?.as_whole(),
                micro_batch: micro_batch?.as_whole(),
                accumulation: if hosts_default { Some(1) } else { accumulation?.as_whole() },
            };
            numbers.derive(self.data_parallel_size()?)
        };
        match derived() {
            Some(batch) => [batch.global_batch, batch.micro_batch, batch.accumulation].map(Value::Int),
            None => BATCH_KEYS.map(|id| self.bound.written(id).cloned().unwrap_or_default()),
        }
    }

    fn data_parallel_size(&self) -> Option<i64> {
        let bound = &self.bound;
        let divides = bound.has(keys::SEQUENCE_PARALLEL)
            && (bound.since(PARALLEL_SIZES_READ_FROM_FILES) || !bound.fixed_context().by_path)
            && (bound.since(SEQUENCE_SIZE_ALWAYS_DIVIDES) || bound.has(keys::DATA_PARALLEL));
        let world = bound.varying_context().world_size?;
        let sequence = if divides { bound.int(keys::SEQUENCE_PARALLEL)? } else { 1 };
        (world % sequence == 0).then_some(world / sequence)
    }

    /// Whether a key is certain to have no effect.
    fn has_no_effect(&self, key: &Key) -> bool {
        let effect = &key.effect;
        let is_unread_at = |stage: i64| {
            // DeepCompile's passes read ZeRO's settings on their own.
            effect.stages & (1 << stage) == 0
                && self.bound.flag(keys::DEEPCOMPILE) == Some(false)
                && !(stage == 0 && effect.at_stage_0_with.is_some_and(|other| !self.is_certainly_off(other)))
        };
        let lacks_a_need = |first: &KeyId| {
            effect.needs.iter().all(|other| self.is_certainly_off(*other))
                || effect.needs_nvme && self.device(*first) == Some("cpu")
        };
        effect.unused
            || key.hosts.overwrite && self.is_hosted()
            || effect.stages != Effect::ALL_STAGES && self.stage().is_some_and(is_unread_at)
            || effect.needs.first().is_some_and(lacks_a_need)
    }

    pub(in crate::identity) fn is_certainly_off(&self, id: KeyId) -> bool {
        let bound = &self.bound;
        let section = bound.schema.key(bound.schema.key(id).parent);
        let host_may_add = section.hosts.test_presence && self.is_hosted() && !bound.has(section.id);
        !host_may_add
            && bound.get(id).is_some_and(|value| !value.is_truthy() || value.as_text() == Some("none"))
    }

    /// The value that a key has when the config leaves it out, if that is certain.
    fn default_of(&self, key: &Key) -> Option<Value> {
        let of_class = |class: &str| key.facts.get("class_defaults")?.child(class).cloned();
        match (key.id, key.parent) {
            (keys::OVERLAP_COMM, _) => Some((self.stage()? == 3).into()),
            (keys::TORCH_ADAM, _) => self.builtin_optimizer()?.starts_with("adam").then(|| false.into()),
            (_, keys::OPTIMIZER_PARAMS) => of_class(self.optimizer_class()?),
            (_, keys::SCHEDULER_PARAMS) => of_class(self.bound.text(keys::SCHEDULER_TYPE)?),
            // A key without a known default may be told from null by its presence.
            _ if key.default.is_null() && !key.conversion.nullable => None,
            _ => Some(key.default.clone()),
        }
    }

    /// The optimizer's class, if it is one of DeepSpeed's. The defaults of torch's depend on torch's release.
    fn optimizer_class(&self) -> Option<&'static str> {
        let is_offloaded = || Some(matches!(self.device(keys::OPTIMIZER_DEVICE)?, "cpu" | "nvme"));
        match self.builtin_optimizer()? {
            "adam" | "adamw" if self.bound.is_on(keys::TORCH_ADAM) => None,
            "adam" | "adamw" => Some(if is_offloaded()? { "DeepSpeedCPUAdam" } else { "FusedAdam" }),
            "adagrad" => is_offloaded()?.then_some("DeepSpeedCPUAdagrad"),
            "lion" => Some(if is_offloaded()? { "DeepSpeedCPULion" } else { "FusedLion" }),
            "lamb" => Some("FusedLamb"),
            _ => None,
        }
    }

    fn builtin_optimizer(&self) -> Option<&'static str> {
        self.bound.schema.builtin_optimizer(self.bound.text(keys::OPTIMIZER_TYPE)?)
    }

    /// The ZeRO stage, unless it or its section is bad.
    pub(in crate::identity) fn stage(&self) -> Option<i64> {
        self.bound.get(keys::ZERO)?;
        self.bound.int(keys::STAGE)
    }

    /// The name of an offload device, unless it or its section is bad.
    pub(in crate::identity) fn device(&self, id: KeyId) -> Option<&str> {
        self.bound.get(self.bound.schema.key(id).parent)?;
        self.bound.text(id)
    }

    pub(in crate::identity) fn is_hosted(&self) -> bool {
        self.bound.fixed_context().is_hosted()
    }
}
