//! Tells what a file is for. Saved names do not depend on this, so it is free to learn.

use crate::libraries::accelerate::ACCELERATE;
use crate::libraries::deepspeed::DEEPSPEED;
use crate::libraries::recipes::Framework;
use crate::schema::{KeyId, ValueType};
use crate::source::Source;
use crate::text::closest;
use crate::value::{Map, Text, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// The config that `deepspeed.initialize` reads.
    DeepSpeed,
    /// The file that `accelerate launch` reads.
    Launcher,
    /// A shell script.
    Script,
    /// The settings of a whole run, for a training framework.
    Recipe(Framework),
    /// Some other program's file.
    Other,
}

/// Top-level keys that only a DeepSpeed config has, or a program that embeds one in its own.
pub(super) const DEEPSPEED_KEYS: [&str; 2] = ["zero_optimization", "train_micro_batch_size_per_gpu"];
/// Top-level keys that only a launcher file has.
pub(super) const LAUNCHER_KEYS: [&str; 2] = ["compute_environment", "distributed_type"];
/// Keys of a launcher file that recipes have too.
const SHARED_LAUNCHER_KEYS: [&str; 4] = ["deepspeed_config", "fsdp_config", "num_processes", "num_machines"];

/// Scripts keep a few settings of their own in a DeepSpeed config. A file with this many, and more of them than of
/// DeepSpeed's, is the program's own config, from which it builds DeepSpeed's.
const MANY_FOREIGN_KEYS: usize = 10;

impl FileKind {
    /// The kind of a config that a caller passes as a mapping, which is DeepSpeed's unless it shows another.
    pub fn of(config: &Map) -> Self {
        let count = |keys: &[&str]| keys.iter().filter(|key| config.get(key).is_some()).count();
        if count(&LAUNCHER_KEYS) > 0 {
            Self::Launcher
        } else if DEEPSPEED_KEYS.iter().any(|key| config.get(key).is_some()) {
            Self::DeepSpeed
        } else if let Some(framework) = Framework::of(config) {
            Self::Recipe(framework)
        } else if count(&SHARED_LAUNCHER_KEYS) > 0 && config.get("train_batch_size").is_none() {
            let root = ACCELERATE.newest().schema.key(KeyId::ROOT);
            let (own, foreign) = own_and_foreign(config, |name| root.child(name).is_some());
            if own > foreign { Self::Launcher } else { Self::Other }
        } else {
            Self::DeepSpeed
        }
    }

    /// The kind of a file's content, which is DeepSpeed's only if its keys say so. With `is_meant_for_deepspeed`, one
    /// key that nothing else has is enough.
    pub fn of_file(config: &Map, is_meant_for_deepspeed: bool) -> Self {
        let kind = Self::of(config);
        if kind != Self::DeepSpeed {
            return kind;
        }
        let schema = DEEPSPEED.newest().schema;
        let root = schema.key(KeyId::ROOT);
        let names = || root.children().map(|id| schema.key(id).name);
        let (own, foreign) = own_and_foreign(config, |name| {
            root.child(name).is_some()
                || DEEPSPEED.lifetime(name).is_some()
                || closest(name, names()).is_some()
        });
        // Other programs have a switch where DeepSpeed has a section, such as `activation_checkpointing`.
        let is_switch = |(name, value): &&(Text, Value)| {
            let is_section = |(id, _)| schema.key(id).kind == ValueType::Section;
            value.as_bool().is_some() && root.child(name).is_some_and(is_section)
        };
        let own = own.saturating_sub(config.entries().iter().filter(is_switch).count());
        let is_foreign = if DEEPSPEED_KEYS.iter().any(|key| config.get(key).is_some()) {
            foreign > own && foreign >= MANY_FOREIGN_KEYS && !is_meant_for_deepspeed
        } else {
            foreign > own
        };
        if is_foreign { Self::Other } else { Self::DeepSpeed }
    }

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::DeepSpeed => "deepspeed",
            Self::Launcher => "accelerate",
            Self::Script => "script",
            Self::Recipe(Framework::Trl) => "trl",
            Self::Recipe(Framework::LlamaFactory) => "llamafactory",
            Self::Recipe(Framework::Axolotl) => "axolotl",
            Self::Recipe(Framework::Swift) => "swift",
            Self::Other => "other",
        }
    }

    /// What such a file is, as words to follow "this looks like".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::DeepSpeed => "a DeepSpeed config",
            Self::Launcher => "an Accelerate launcher config",
            Self::Script => "a shell script",
            Self::Recipe(_) => "a training recipe",
            Self::Other => "another program's file",
        }
    }
}

/// The numbers of top-level keys that a library has and lacks, comments aside.
fn own_and_foreign(config: &Map, is_own: impl Fn(&str) -> bool) -> (usize, usize) {
    // A verdict needs no more, and comparing each of a million names with every key would take seconds.
    const SAMPLED: usize = 500;
    let names =
        config.iter().map(|(name, _)| name).filter(|name| !name.starts_with(['_', '$'])).take(SAMPLED);
    names.fold(
        (0, 0),
        |(own, foreign), name| if is_own(name) { (own + 1, foreign) } else { (own, foreign + 1) },
    )
}

/// Whether a file is a shell script, by its ending or its first lines.
pub(crate) fn is_script(source: &Source) -> bool {
    let first_line = source.text.lines().next().unwrap_or_default().trim_end();
    let names_shell = first_line.split([' ', '/']).any(|word| matches!(word, "sh" | "bash" | "zsh" | "dash"));
    has_ending(&source.path, &SCRIPT_ENDINGS)
        || super::pasted::is_script(source)
        || !has_ending(&source.path, &CONFIG_ENDINGS)
            && (first_line.starts_with("#!") && names_shell || source.text.contains("\n#SBATCH"))
}

pub(super) const SCRIPT_ENDINGS: [&str; 5] = ["sh", "bash", "slurm", "sbatch", "pbs"];
pub(super) const CONFIG_ENDINGS: [&str; 6] = ["json", "hjson", "jsonc", "json5", "yaml", "yml"];

pub(super) fn has_ending(path: &std::path::Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
