//! A lone config with nothing left open.

use super::{ConfigOrFile, FileKind, Launch, LaunchOptions};
use crate::error::{Error, Result};
use crate::libraries::accelerate::{Launcher, effective};
use crate::libraries::deepspeed::{self, HostFacts};
use crate::value::Map;

/// The DeepSpeed config that will run, with every `"auto"` filled and the batch complete. For a launcher config
/// without DeepSpeed, the arguments that its launch reads, with their defaults.
pub fn resolve(config: &ConfigOrFile, options: &LaunchOptions, facts: &HostFacts) -> Result<Map> {
    let launch = Launch::of_lone_config(config, options, FileKind::of)?;
    launch.require_named_files()?;
    match (&launch.deepspeed, &launch.accelerate) {
        (Some(config), launcher) => {
            let facts = launcher.as_ref().map_or_else(|| facts.clone(), |launcher| facts.under(launcher));
            deepspeed::resolve(&config.config, &config.under_hosts[0].target(), &facts)
        }
        (None, Some(launcher)) => {
            let config = with_defaults(launcher)?;
            Ok(options
                .world_size
                .map_or(config.clone(), |size| config.with("num_processes", Some(size.into()))))
        }
        (None, None) => Err(Error::config("", "the config cannot be read")),
    }
}

fn with_defaults(launcher: &Launcher) -> Result<Map> {
    if let Some(bad) =
        launcher.arguments().find(|argument| argument.read.is_none() && launcher.is_read(argument.key))
    {
        return Err(Error::config(
            &bad.origin,
            format!("must be {}, not {}", bad.key.expectation(), bad.written),
        ));
    }
    let mut arguments =
        effective::arguments(launcher).into_iter().filter(|argument| !argument.value.is_null());
    arguments.try_fold(Map::default(), |config, argument| {
        let path = if launcher.has(argument.key.id) {
            launcher.origin(argument.key.id).path
        } else {
            Launcher::usual_path(argument.key)
        };
        config.set(&path, argument.value)
    })
}
