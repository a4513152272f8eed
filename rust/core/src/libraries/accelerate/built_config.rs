//! The DeepSpeed config that Accelerate builds when the launcher names no file.
//!
//! Upstream: `DeepSpeedPlugin.__post_init__` in utils/dataclasses.py.

use super::fill::AUTO_STAGE;
use super::{ACCELERATE, Launcher, changes, keys, when};
use crate::finding::{Holder, Origin};
use crate::libraries::deepspeed::{self, Target};
use crate::libraries::transformers;
use crate::map;
use crate::schema::{KeyId, exported};
use crate::value::{Map, Value};

/// The launcher's arguments, each with the DeepSpeed key that it becomes.
pub const CARRIED: [(KeyId, KeyId); 6] = [
    (keys::ZERO_STAGE, deepspeed::keys::STAGE),
    (keys::GRADIENT_ACCUMULATION_STEPS, deepspeed::keys::ACCUMULATION),
    (keys::GRADIENT_CLIPPING, deepspeed::keys::CLIPPING),
    (keys::OFFLOAD_OPTIMIZER_DEVICE, deepspeed::keys::OPTIMIZER_DEVICE),
    (keys::OFFLOAD_PARAM_DEVICE, deepspeed::keys::PARAM_DEVICE),
    (keys::ZERO3_SAVE_16BIT_MODEL, deepspeed::keys::GATHER_ON_SAVE),
];

/// The config, with the origins of the values that come from the launcher.
pub struct BuiltConfig {
    pub config: Map,
    origins: Vec<(KeyId, Origin)>,
}

/// The ZeRO stage, if Accelerate builds the config and the stage is a number.
pub fn stage(launcher: &Launcher) -> Option<i64> {
    let stage =
        if launcher.lacks(keys::ZERO_STAGE) { Some(AUTO_STAGE) } else { launcher.int(keys::ZERO_STAGE) };
    stage.filter(|_| launcher.holds(when::DEEPSPEED_WITHOUT_FILE))
}

/// Whether the config that this release builds has no clipping, so that DeepSpeed's default applies.
pub fn leaves_out_clipping(launcher: &Launcher) -> bool {
    match launcher.value(keys::GRADIENT_CLIPPING) {
        Some(limit) if limit.as_number() == Some(0.0) => !launcher.since(changes::NO_CLIPPING_KEPT),
        Some(limit) => limit.as_text() == Some("none"),
        None => launcher.lacks(keys::GRADIENT_CLIPPING) && !launcher.since(changes::CLIPPING_LEFT_OPEN),
    }
}

impl BuiltConfig {
    /// `None` if the launcher names a file, runs no DeepSpeed, or has no usable stage.
    pub fn of(launcher: &Launcher, target: &Target) -> Option<Self> {
        let accumulation: Value = if launcher.since(changes::ACCUMULATION_LEFT_OPEN)
            || !launcher.lacks(keys::GRADIENT_ACCUMULATION_STEPS)
        {
            "auto".into()
        } else {
            1.into()
        };
        let mut config = map! {
            "train_batch_size" => "auto",
            "train_micro_batch_size_per_gpu" => "auto",
            "gradient_accumulation_steps" => accumulation,
            "gradient_clipping" => "auto",
            "zero_optimization" => map! {"stage" => stage(launcher)?},
        };
        let schema = target.release.schema;
        let mut origins = Vec::new();
        for (id, value, origin) in carried_values(launcher, target) {
            let key = schema.key(id);
            config = config.set(&key.path.into(), value).ok()?;
            if key.name == "device" {
                // The launcher passes no NVMe folder on. Its own rule says so, and the placeholder keeps DeepSpeed's quiet.
                let folder = format!("{}.nvme_path", schema.key(key.parent).path);
                config = config.set(&folder.as_str().into(), "auto".into()).ok()?;
                origins.push((key.parent, origin.clone()));
            }
            origins.push((id, origin));
        }
        if leaves_out_clipping(launcher) {
            config = config.with("gradient_clipping", None);
            origins.retain(|(id, _)| *id != deepspeed::keys::CLIPPING);
        }
        Some(Self { config, origins })
    }

    pub fn bind(&self, target: Target) -> deepspeed::Settings {
        let mut settings =
            deepspeed::Settings::held_by(Holder::Library(ACCELERATE.title), &self.config, target);
        for (id, origin) in &self.origins {
            settings.set_origin(*id, origin.clone());
        }
        settings
    }
}

/// The arguments that ask for something, as DeepSpeed's keys and values.
fn carried_values(launcher: &Launcher, target: &Target) -> Vec<(KeyId, Value, Origin)> {
    let carry = |(argument, id): (KeyId, KeyId)| {
        let value = match (argument, launcher.value(argument)?) {
            (keys::OFFLOAD_OPTIMIZER_DEVICE | keys::OFFLOAD_PARAM_DEVICE, device) => {
                Some(exported::text(device).to_lowercase()).filter(|device| device != "none")?.into()
            }
            (_, Value::Bool(false)) => return None,
            (_, value) => value.clone(),
        };
        Some((id, value, launcher.origin(argument)))
    };
    // The Trainer's own precision, if it has one, wins over the launcher's.
    let trainer_decides = [transformers::keys::FP16, transformers::keys::BF16]
        .into_iter()
        .any(|id| target.script.trainer_argument(id).is_some_and(Value::is_truthy));
    let precision = match launcher.choice(keys::MIXED_PRECISION).filter(|_| !trainer_decides) {
        Some("fp16") => Some(deepspeed::keys::FP16_ENABLED),
        Some("bf16") => Some(deepspeed::keys::BF16_ENABLED),
        _ => None,
    };
    let switched_on = precision.map(|id| (id, true.into(), launcher.origin(keys::MIXED_PRECISION).derived()));
    CARRIED.into_iter().filter_map(carry).chain(switched_on).collect()
}
