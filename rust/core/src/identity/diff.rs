//! The settings in which two runs differ.

use std::collections::BTreeMap;

use crate::libraries::deepspeed::{Host, Settings, Target, effective, keys};
use crate::schema::{Key, ValueType};
use crate::value::{Map, Value};

/// A setting that differs in effect.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// Its dotted name.
    pub path: String,
    /// Its value in the first run; null if it has none there, or no effect.
    pub a: Value,
    /// Its value in the second run.
    pub b: Value,
}

impl Settings {
    /// Binds two configs for comparison. If only one of them needs a host, both get that host.
    pub fn under_one_host(runs: [(Map, Target); 2]) -> [Self; 2] {
        let host = runs.iter().map(|(_, target)| target.host).find(|host| *host != Host::DeepSpeed);
        runs.map(|(config, target)| {
            Self::new(&config, Target { host: host.unwrap_or(Host::DeepSpeed), ..target })
        })
    }
}

/// The settings that differ in effect, sorted by name. The two may be bound to different releases.
pub fn diff(a: &Settings, b: &Settings) -> Vec<Difference> {
    let mut sides: BTreeMap<String, [Option<Value>; 2]> = BTreeMap::new();
    for (side, settings) in [a, b].into_iter().enumerate() {
        let mut put = |path: String, value| sides.entry(path).or_default()[side] = Some(value);
        for entry in settings.entries() {
            if let Some(value) = effective::entry(settings, entry) {
                put(entry.key.path.to_owned(), value);
            }
        }
        for unknown in effective::unknown_keys(settings) {
            put(
                crate::path::KeyPath::dotted(unknown.section.path).child(unknown.name.clone()).to_string(),
                unknown.value.clone(),
            );
        }
    }
    let mut differences = batch_differences(a, b);
    if a.schema.version != b.schema.version {
        // What neither config sets can still differ, if both releases read it and its default has changed.
        for key in a.schema.keys().filter(|key| !effective::is_batch_number(key.id)) {
            if standing(a, key.path).zip(standing(b, key.path)).is_some_and(|(old, new)| old != new) {
                sides.entry(key.path.to_owned()).or_default();
            }
        }
    }
    if effective::scaler_takes_its_own_defaults(a) != effective::scaler_takes_its_own_defaults(b) {
        for path in [keys::SCALE_POWER, keys::HYSTERESIS].map(|id| a.schema.key(id).path) {
            if standing(a, path).zip(standing(b, path)).is_some() {
                sides.entry(path.to_owned()).or_default();
            }
        }
    }
    for (path, [first, second]) in sides {
        let both_set = first.is_some() && second.is_some();
        let is_read = |settings: &Settings| settings.schema.find(&path).is_some();
        if both_set && first == second && is_read(a) == is_read(b) {
            continue;
        }
        let across = a.schema.version != b.schema.version;
        // Across releases, a key that only one of them reads has no effect in the other.
        let shown = |settings: &Settings, value: Option<Value>| match value {
            Some(_) if across && !is_read(settings) && (is_read(a) || is_read(b)) => Value::Null,
            Some(value) => value,
            None => standing(settings, &path).unwrap_or_default(),
        };
        let (first, second) = (shown(a, first), shown(b, second));
        if !across || first != second {
            differences.push(Difference { path, a: first, b: second });
        }
    }
    differences.sort_by(|x, y| x.path.cmp(&y.path));
    differences
}

/// The default of a key, if the release reads the key and it has an effect.
fn standing(settings: &Settings, path: &str) -> Option<Value> {
    let key: &'static Key = settings.schema.find(path)?;
    let counts = key.kind != ValueType::Section
        && !key.removed
        && key.sets.is_none()
        && effective::why_no_effect(settings, key).is_none();
    effective::default(settings, key).filter(|_| counts)
}

fn batch_differences(a: &Settings, b: &Settings) -> Vec<Difference> {
    let numbers = |settings: &Settings| {
        let [global, micro, accumulation] = effective::batch(settings);
        // With one of the other two missing, an absent accumulation is 1 at any world size.
        let implied = accumulation.is_null() && (global.is_null() || micro.is_null());
        [global, micro, if implied { Value::Int(1) } else { accumulation }]
    };
    let pairs = [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION]
        .into_iter()
        .zip(numbers(a).into_iter().zip(numbers(b)));
    let differing = pairs.filter(|(_, (first, second))| first != second);
    differing
        .map(|(id, (first, second))| Difference {
            path: a.schema.key(id).path.to_owned(),
            a: first,
            b: second,
        })
        .collect()
}
