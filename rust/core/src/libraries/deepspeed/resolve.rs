//! Fills `"auto"` as the Trainer and Accelerate do.

use crate::error::{Error, Result};
use crate::libraries::accelerate::fill::{accelerate_value, replaces_accumulation};
use crate::libraries::deepspeed::{BatchState, Host, HostFacts, Settings, Target, keys};
use crate::libraries::filling::Filled;
use crate::libraries::transformers;
use crate::libraries::transformers::fill::{APEX_KEYS, apex_value, fills_apex_key, trainer_value_with};
use crate::map;
use crate::path::KeyPath;
use crate::schema::{KeyId, State};
use crate::value::{Map, Value};

fn host_value(id: KeyId, settings: &Settings, facts: &HostFacts) -> Filled {
    match settings.host() {
        Host::Transformers => match trainer_value_with(id, settings, facts.total_steps) {
            Err(needed) if needed.is_empty() => accelerate_value(id, settings, facts),
            filled => filled,
        },
        _ => accelerate_value(id, settings, facts),
    }
}

/// The config with every `"auto"` filled as the host would fill it, and all three batch numbers written out.
///
/// The error names every key that cannot be filled, and what it needs.
pub fn resolve(config: &Map, target: &Target, facts: &HostFacts) -> Result<Map> {
    facts.validate()?;
    let settings = Settings::new(config, target.clone());
    let mut resolved = config.clone();
    let mut unfilled: Vec<(KeyPath, String)> = Vec::new();
    let is_apex_key = |path| target.host == Host::Transformers && fills_apex_key(path, &target.script);
    for (path, argument) in APEX_KEYS {
        if is_apex_key(path) && config.at(path).is_some_and(Value::is_auto) {
            match apex_value(argument, &target.script) {
                Ok(value) => resolved = resolved.set(&path.into(), value)?,
                Err(needed) => unfilled.push((path.into(), needed)),
            }
        }
    }
    for given in settings.entries() {
        let (written, reading) = settings.read(given);
        let (key, path) = (given.key, settings.path(given.key.id));
        let is_open = written.is_auto() || key.id == keys::ACCUMULATION && replaces_accumulation(&settings);
        match reading {
            _ if !is_open || given.implied_by.is_some() || is_apex_key(key.path) => {}
            State::Dropped if key.knows_auto() => {}
            State::Dropped => resolved = resolved.remove(&path)?,
            _ if target.fills(key) && !given.hidden => match host_value(key.id, &settings, facts) {
                Ok(value) => resolved = resolved.set(&path, value)?,
                Err(needed) => unfilled.push((path, needed)),
            },
            State::Value(_) if key.knows_auto() => {}
            _ => {
                unfilled
                    .push((path, format!("a value in the config, since {} does not fill it", target.host)));
            }
        }
    }
    if let Some((first, _)) = unfilled.first() {
        let lines: Vec<String> =
            unfilled.iter().map(|(path, needed)| format!("\n  {path} needs {needed}")).collect();
        return Err(Error::config(first, format!("\"auto\" cannot be filled yet:{}", lines.concat())));
    }
    let on_each_node = target.script.trainer_argument(transformers::keys::SAVE_ON_EACH_NODE);
    if on_each_node.is_some_and(Value::is_truthy) {
        resolved = resolved.merge(&map! {"checkpoint" => map! {"use_node_local_storage" => true}});
    }
    complete_batch(&with_added_precision(resolved, &settings, facts), target)
}

/// Accelerate adds the section of the requested precision if the config has none.
fn with_added_precision(mut config: Map, settings: &Settings, facts: &HostFacts) -> Map {
    let added = [
        ("fp16", transformers::keys::FP16, keys::FP16_ENABLED, map! {"enabled" => true, "auto_cast" => true}),
        ("bf16", transformers::keys::BF16, keys::BF16_ENABLED, map! {"enabled" => true}),
    ];
    for (name, argument, flag, section) in added {
        let requested = match settings.host() {
            Host::Transformers => settings.script().trainer_argument(argument).is_some_and(Value::is_truthy),
            Host::Accelerate => accelerate_value(flag, settings, facts).is_ok_and(|on| on.is_truthy()),
            _ => false,
        };
        if requested && settings.is_under_accelerate() && config.get(name).is_none() {
            config = config.with(name, Some(section.into()));
        }
    }
    config
}

fn complete_batch(config: &Map, target: &Target) -> Result<Map> {
    let settings = Settings::new(config, target.clone());
    let ids = [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION];
    let name = |id| settings.schema.key(id).path;
    match settings.batch() {
        BatchState::Solved(batch) => {
            let numbers = [batch.global_batch, batch.micro_batch, batch.accumulation];
            Ok(config.merge(&ids.into_iter().map(name).zip(numbers).collect()))
        }
        BatchState::Broken(given, ranks) => {
            Err(Error::config(name(keys::GLOBAL_BATCH), given.refusal(ranks)))
        }
        BatchState::Open(_) => Err(match ids.into_iter().find(|id| settings.get(*id).is_none()) {
            Some(bad) => {
                Error::config(name(bad), format!("must be {}", settings.schema.key(bad).expectation()))
            }
            None if target.world_size.is_none() => {
                Error::config("world_size", "the number of processes is needed to complete the batch numbers")
            }
            None => Error::config(name(keys::SEQUENCE_PARALLEL), "this size must divide the world size"),
        }),
    }
}
