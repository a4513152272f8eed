//! Tells the two kinds of config apart.

use crate::value::Map;

/// What a config is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// The config that `deepspeed.initialize` reads.
    DeepSpeed,
    /// The file that `accelerate launch` reads.
    Launcher,
}

// Saved names depend on these two lists, so they do not change.
const LAUNCHER_KEYS: [&str; 6] = [
    "compute_environment",
    "distributed_type",
    "deepspeed_config",
    "fsdp_config",
    "num_processes",
    "num_machines",
];
const DEEPSPEED_KEYS: [&str; 3] = ["train_batch_size", "train_micro_batch_size_per_gpu", "zero_optimization"];

impl FileKind {
    /// Recognises a launcher file by its keys. Anything else is a DeepSpeed config.
    pub fn of(config: &Map) -> Self {
        let has_any = |keys: &[&str]| keys.iter().any(|key| config.get(key).is_some());
        if has_any(&LAUNCHER_KEYS[..2]) || !has_any(&DEEPSPEED_KEYS) && has_any(&LAUNCHER_KEYS) {
            Self::Launcher
        } else {
            Self::DeepSpeed
        }
    }

    /// The word that starts a saved file's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::DeepSpeed => "deepspeed",
            Self::Launcher => "accelerate",
        }
    }
}
