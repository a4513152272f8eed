//! The settings that make a difference to a run. Rules and `diff` rest on these; run ids have a frozen copy.

use crate::libraries::deepspeed::{BatchState, Device, Host, Settings, changes, keys};
use crate::schema::{Entry, FilledBy, Key, KeyId, State, UnknownKey, ValueType};
use crate::value::Value;

/// Why a key has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoEffect {
    /// Nothing reads it.
    Unused,
    /// The host replaces its value.
    Overwritten,
    /// This ZeRO stage does not read it.
    Stage(i64),
    /// This key is off.
    SwitchedOff(KeyId),
    /// This device is not `nvme`.
    NotNvme(KeyId),
}

/// Why a key is certain to have no effect. In doubt, it has one.
pub fn why_no_effect(settings: &Settings, key: &Key) -> Option<NoEffect> {
    if key.effect.unused {
        return Some(NoEffect::Unused);
    }
    if key.hosts.overwrite && settings.is_under_accelerate() {
        return Some(NoEffect::Overwritten);
    }
    if is_read_out_of_place(settings, key) {
        return None;
    }
    // DeepCompile's passes read ZeRO's settings on their own.
    if key.effect.stages != crate::schema::Effect::ALL_STAGES
        && let Some(stage) = settings.stage().filter(|stage| key.effect.stages & (1 << stage) == 0)
        && settings.flag(keys::DEEPCOMPILE) == Some(false)
        && !(stage == 0 && key.effect.at_stage_0_with.is_some_and(|other| !is_certainly_off(settings, other)))
    {
        return Some(NoEffect::Stage(stage));
    }
    let first = *key.effect.needs.first()?;
    if key.effect.needs.iter().all(|other| is_certainly_off(settings, *other)) {
        return Some(NoEffect::SwitchedOff(first));
    }
    (key.effect.needs_nvme && settings.device(first) == Some(Device::Cpu)).then_some(NoEffect::NotNvme(first))
}

/// Whether a key counts although its stage or its section's switch says otherwise.
fn is_read_out_of_place(settings: &Settings, key: &Key) -> bool {
    match key.id {
        keys::GATHER_ON_SAVE => settings.host_gathers_tensor_parallel_weights(),
        keys::LOSS_SCALE | keys::SCALE_POWER | keys::SCALE_WINDOW | keys::MIN_LOSS_SCALE => {
            let is_diverted_from_zero = || {
                !settings.since(changes::BF16_OPTIMIZER_RESTORED)
                    && settings.dtype(keys::ACCUMULATION_DTYPE) == Some(super::Dtype::Fp32)
                    && settings.device(keys::OPTIMIZER_DEVICE) != Some(Device::Cpu)
            };
            settings.since(changes::BF16_DIVIDED_BY_LOSS_SCALE)
                && !settings.since(changes::BF16_IGNORES_LOSS_SCALE)
                && !is_certainly_off(settings, keys::BF16_ENABLED)
                && settings.stage().is_none_or(|stage| stage == 0 || stage == 1 && is_diverted_from_zero())
        }
        _ => false,
    }
}

/// Whether ZeRO's loss scaler may start from defaults of its own, as older releases' does if none of its keys is written.
pub fn scaler_takes_its_own_defaults(settings: &Settings) -> bool {
    let dynamic = [
        keys::SCALE_POWER,
        keys::SCALE_WINDOW,
        keys::MIN_LOSS_SCALE,
        keys::HYSTERESIS,
        keys::CONSECUTIVE_HYSTERESIS,
    ];
    !settings.since(changes::FP16_SECTION_ALWAYS_READ)
        && !dynamic.into_iter().any(|id| settings.has(id))
        && settings.flag(keys::FP16_ENABLED) != Some(false)
        && settings.number(keys::LOSS_SCALE) == Some(0.0)
        && settings.stage() != Some(0)
}

fn is_certainly_off(settings: &Settings, id: KeyId) -> bool {
    let section = settings.schema.key(settings.schema.key(id).parent);
    let host_may_add =
        section.hosts.test_presence && settings.is_under_accelerate() && !settings.has(section.id);
    !host_may_add
        && settings.get(id).is_some_and(|value| !value.is_truthy() || value.as_text() == Some("none"))
}

/// Whether the key is one of the three batch numbers, which [`batch`] gives instead of [`entry`].
pub fn is_batch_number(id: KeyId) -> bool {
    matches!(id, keys::GLOBAL_BATCH | keys::MICRO_BATCH | keys::ACCUMULATION)
}

/// The global batch, the micro batch and the accumulation: derived if they can be, else as written or null.
pub fn batch(settings: &Settings) -> [Value; 3] {
    match settings.batch() {
        BatchState::Solved(batch) => {
            [batch.global_batch, batch.micro_batch, batch.accumulation].map(Value::Int)
        }
        _ => [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION]
            .map(|id| settings.written(id).cloned().unwrap_or_default()),
    }
}

/// The value that a key has when the config leaves it out, if that is certain.
pub fn default(settings: &Settings, key: &'static Key) -> Option<Value> {
    match (key.id, key.parent) {
        (keys::OVERLAP_COMM, _) => Some((settings.stage()? == 3).into()),
        (keys::SCALE_POWER, _) if scaler_takes_its_own_defaults(settings) => Some(Value::Int(32)),
        (keys::HYSTERESIS, _) if scaler_takes_its_own_defaults(settings) => Some(Value::Int(1)),
        (keys::TORCH_ADAM, _) => {
            settings.builtin_optimizer().filter(|name| name.starts_with("adam")).map(|_| false.into())
        }
        (_, keys::OPTIMIZER_PARAMS) => settings.optimizer()?.class?.own_default(key.name).cloned(),
        (_, keys::SCHEDULER_PARAMS) => settings.scheduler()?.own_default(key.name).cloned(),
        // A key without a known default may be told from null by its presence.
        _ if key.default.is_null() && !key.conversion.nullable => None,
        _ => Some(key.default.clone()),
    }
}

/// What a given entry adds to the run: its value in normal form, or `None` if leaving it out changes nothing.
///
/// A section whose presence matters gives `true`. The batch numbers give `None`.
pub fn entry(settings: &Settings, entry: &Entry) -> Option<Value> {
    let key = entry.key;
    let hosted = settings.host() != Host::DeepSpeed;
    let (written, reading) = settings.read(entry);
    let value = match reading {
        _ if is_batch_number(key.id) => return None,
        State::Bad(_) if why_no_effect(settings, key) == Some(NoEffect::Overwritten) => return None,
        State::Bad(_) => return Some(written.clone()),
        _ if key.removed => return Some(written.clone()),
        State::Dropped => return None,
        State::Value(value) if key.kind == ValueType::Section => {
            let matters = key.section.counts_when_empty || key.hosts.test_presence && hosted;
            return (matters && !value.is_null())
                .then(|| if entry.by_alias && hosted { "alias".into() } else { true.into() });
        }
        _ if key.sets.is_some() || why_no_effect(settings, key).is_some() => return None,
        State::Pending => return Some(written.clone()),
        State::Value(value) => value,
    };
    // The hosts read these keys themselves, by their main names, and convert nothing.
    if hosted && key.hosts.filled_by != FilledBy::Nobody {
        return Some(if entry.hidden {
            vec![Value::from("alias"), value.clone()].into()
        } else {
            written.clone()
        });
    }
    match key.id {
        keys::OPTIMIZER_TYPE => Some(settings.builtin_optimizer().map_or_else(|| value.clone(), Value::from)),
        keys::OVERLAP_COMM if value.is_null() => None,
        _ => (default(settings, key).as_ref() != Some(value)).then(|| value.clone()),
    }
}

/// The entries that DeepSpeed does not read, comments aside. A script may read them, so they count.
pub fn unknown_keys(settings: &Settings) -> impl Iterator<Item = &UnknownKey> {
    settings.unknown_keys().iter().filter(|unknown| !unknown.is_comment())
}
