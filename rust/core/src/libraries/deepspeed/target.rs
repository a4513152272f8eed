//! The run that a config is meant for.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::finding::Origin;
use crate::libraries::transformers::fill::is_left_to_accelerate;
use crate::libraries::transformers::{self, TrainerValues};
use crate::schema::{FilledBy, Key, KeyId, Release, Schema, Version};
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

    /// This host as the only possible one.
    pub fn alone(self) -> &'static [Self] {
        match self {
            Self::DeepSpeed => &[Self::DeepSpeed],
            Self::Transformers => &[Self::Transformers],
            Self::Accelerate => &[Self::Accelerate],
        }
    }

    /// The hosts that a config's placeholders allow, the likeliest first.
    pub fn inferred(config: &Map, schema: &Schema) -> &'static [Self] {
        let (mut trainer_only, mut either, mut hosts_raise, mut deepspeed_copes) =
            (false, false, false, true);
        for_each_auto(config, schema.key(KeyId::ROOT), schema, &mut |key| {
            trainer_only |= key.hosts.filled_by == FilledBy::Transformers;
            either |= key.hosts.filled_by == FilledBy::Both;
            hosts_raise |= key.hosts.filled_by == FilledBy::Nobody && !key.hosts.overwrite;
            deepspeed_copes &= key.conversion.drops_auto || key.read(&"auto".into()).is_ok();
        });
        match (trainer_only, either) {
            // Only a script that calls DeepSpeed itself can run such a config, so that is what its author has.
            _ if hosts_raise && deepspeed_copes => &[Self::DeepSpeed],
            (true, _) => &[Self::Transformers],
            (false, true) => &[Self::Transformers, Self::Accelerate],
            (false, false) => &[Self::DeepSpeed],
        }
    }
}

fn for_each_auto(map: &Map, section: &Key, schema: &Schema, visit: &mut impl FnMut(&Key)) {
    for (name, value) in map {
        if !matches!(value, Value::Map(_)) && !value.is_auto() {
            continue;
        }
        match (section.child(name), value) {
            (Some((id, _)), Value::Map(inner)) => for_each_auto(inner, schema.key(id), schema, visit),
            (Some((id, _)), _) => visit(schema.key(id)),
            (None, _) => {}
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

/// The releases of the hosts. `None` stands for one that behaves as the newest does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HostReleases {
    pub transformers: Option<Version>,
    pub accelerate: Option<Version>,
}

/// What is known about the training script.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The Trainer's arguments, if any are known.
    pub trainer: Option<Arc<TrainerValues>>,
    /// Accelerate's launcher hands the config over, not the Trainer's `deepspeed` argument.
    pub config_comes_from_launcher: bool,
    /// Whether the script passes a plain torch optimizer of its own.
    pub client_optimizer: Option<bool>,
    /// The kind of model, if it is a special one.
    pub model_kind: Option<ModelKind>,
    pub releases: HostReleases,
    /// torch's release, if it is known. It is looked up only for a config whose verdict it decides.
    pub torch: Option<Version>,
}

impl Script {
    /// An argument of the Trainer, if it is known.
    pub fn trainer_argument(&self, id: KeyId) -> Option<&Value> {
        Some(self.trainer.as_ref()?.get(id)?.0)
    }

    /// Whether the Trainer is of this release or a later one. With nothing known, it is the newest.
    pub fn trainer_is_since(&self, first: Version) -> bool {
        match &self.trainer {
            Some(trainer) => trainer.since(first),
            None => self.releases.transformers.is_none_or(|release| release >= first),
        }
    }

    /// Whether Accelerate is of this release or a later one. With nothing known, it is the newest.
    pub fn accelerate_is_since(&self, first: Version) -> bool {
        self.releases.accelerate.is_none_or(|release| release >= first)
    }

    pub fn trainer_origin(&self, id: KeyId) -> Option<&Origin> {
        Some(self.trainer.as_ref()?.get(id)?.1)
    }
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

    /// Whether Accelerate handles the config on its way to DeepSpeed. The oldest Trainers start DeepSpeed themselves.
    #[inline]
    pub fn is_under_accelerate(&self) -> bool {
        match self.host {
            Host::DeepSpeed => false,
            Host::Transformers => {
                self.script.trainer_is_since(transformers::changes::DEEPSPEED_THROUGH_ACCELERATE)
            }
            Host::Accelerate => true,
        }
    }

    /// Whether the host, in its release, fills an `"auto"` under this key.
    pub fn fills(&self, key: &Key) -> bool {
        self.host.fills(key) && (self.is_under_accelerate() || !is_left_to_accelerate(key.id))
    }
}
