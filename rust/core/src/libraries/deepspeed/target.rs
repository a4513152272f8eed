//! The run that a config is meant for.

use std::fmt;

use crate::error::{Error, Result};
use crate::schema::{FilledBy, Key, Release, Schema};
use crate::text::brief;
use crate::value::{Map, Value};

/// The library that reads the file and calls `deepspeed.initialize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// The script itself.
    DeepSpeed,
    /// The Transformers Trainer, which goes on through Accelerate.
    Transformers,
    /// Accelerate, without the Trainer.
    Accelerate,
}

impl Host {
    /// The host of that name.
    pub fn named(name: &str) -> Result<Self> {
        [Self::DeepSpeed, Self::Transformers, Self::Accelerate]
            .into_iter()
            .find(|host| host.name() == name)
            .ok_or_else(|| {
                let cause = format!(
                    "must be \"deepspeed\", \"transformers\" or \"accelerate\", not \"{}\"",
                    brief(name)
                );
                Error::config("host", cause)
            })
    }

    /// Its name in arguments and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::DeepSpeed => "deepspeed",
            Self::Transformers => "transformers",
            Self::Accelerate => "accelerate",
        }
    }

    /// Whether it fills an `"auto"` under this key.
    pub fn fills(self, key: &Key) -> bool {
        match key.hosts.filled_by {
            FilledBy::Nobody => false,
            FilledBy::Transformers => self == Self::Transformers,
            FilledBy::Both => self != Self::DeepSpeed,
        }
    }

    /// The hosts that a config's placeholders allow, the likeliest first.
    pub fn inferred(config: &Map, schema: &Schema) -> &'static [Self] {
        fn autos(map: &Map, section: &Key, schema: &Schema, found: &mut impl FnMut(FilledBy)) {
            for (name, value) in map {
                if !matches!(value, Value::Map(_)) && !value.is_auto() {
                    continue;
                }
                match (section.child(name), value) {
                    (Some((id, _)), Value::Map(inner)) => autos(inner, schema.key(id), schema, found),
                    (Some((id, _)), _) => found(schema.key(id).hosts.filled_by),
                    (None, _) => {}
                }
            }
        }
        let (mut trainer_only, mut either) = (false, false);
        autos(config, schema.key(crate::libraries::deepspeed::keys::ROOT), schema, &mut |filled_by| {
            trainer_only |= filled_by == FilledBy::Transformers;
            either |= filled_by == FilledBy::Both;
        });
        match (trainer_only, either) {
            (true, _) => &[Self::Transformers],
            (false, true) => &[Self::Transformers, Self::Accelerate],
            (false, false) => &[Self::DeepSpeed],
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DeepSpeed => "DeepSpeed",
            Self::Transformers => "the Transformers Trainer",
            Self::Accelerate => "Accelerate",
        })
    }
}

/// A kind of model that not every config suits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelKind {
    /// A `PipelineModule`.
    Pipeline,
    /// A model with DeepSpeed's own `MoE` layer.
    Moe,
}

impl ModelKind {
    /// The kind of that name.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "pipeline" => Ok(Self::Pipeline),
            "moe" => Ok(Self::Moe),
            _ => Err(Error::config(
                "model_kind",
                format!("must be \"pipeline\" or \"moe\", not \"{}\"", brief(name)),
            )),
        }
    }
}

/// What is known about the training script.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The Trainer's arguments by name. One that is absent is unknown.
    pub training_arguments: Option<Map>,
    /// Whether the script passes a plain torch optimizer of its own.
    pub client_optimizer: Option<bool>,
    /// The kind of model, if it is a special one.
    pub model_kind: Option<ModelKind>,
}

/// The run that a config is meant for.
#[derive(Clone, Debug)]
pub struct Target {
    /// The DeepSpeed release.
    pub release: Release,
    /// The library that reads the config.
    pub host: Host,
    /// The number of processes, if known.
    pub world_size: Option<i64>,
    /// DeepSpeed is given the file's path, not a dict.
    pub by_path: bool,
    /// What is known about the script.
    pub script: Script,
}

impl Target {
    /// A run of a script about which nothing is known, and which passes the config as a dict.
    pub fn new(release: Release, host: Host, world_size: Option<i64>) -> Self {
        Self { release, host, world_size, by_path: false, script: Script::default() }
    }
}
