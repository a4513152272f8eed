//! Finds what can be checked in a folder.

use std::path::{Path, PathBuf};

use super::FileKind;
use super::kind::{CONFIG_ENDINGS, DEEPSPEED_KEYS, LAUNCHER_KEYS, has_ending};
use crate::error::Error;
use crate::libraries::recipes::Framework;
use crate::read::{Format, parse};
use crate::source::Source;
use crate::system;
use crate::value::Map;

/// Endings that say nothing of a file's syntax, and that people also give to configs.
const NEUTRAL_ENDINGS: [&str; 3] = ["conf", "config", "cfg"];

/// Words in a file's name that say what it is when its content cannot.
const NAME_HINTS: [&str; 7] = ["deepspeed", "accelerate", "zero", "fsdp", "ds_config", "ds_z", "ds_stage"];

/// Keys from the first lines of a DeepSpeed config, by which one that was cut short is known.
const EARLY_KEYS: [&str; 4] =
    ["train_batch_size", "loss_scale_window", "initial_scale_power", "\"loss_scale\""];

/// What a search of a folder has found.
#[derive(Debug, Default)]
pub struct Search {
    /// The files to check, sorted.
    pub files: Vec<PathBuf>,
    /// The files that hold training settings but are of a kind that is not checked, so that none is skipped in silence.
    pub passed_over: Vec<(PathBuf, FileKind)>,
    /// The folders that could not be listed.
    pub errors: Vec<Error>,
}

enum Verdict {
    Check,
    PassOver(FileKind),
    Unrelated,
}

pub fn search(folder: &Path) -> Search {
    let mut found = Search::default();
    for file in system::files_under(folder) {
        match file {
            Ok(path) if has_ending(&path, &CONFIG_ENDINGS) || has_ending(&path, &NEUTRAL_ENDINGS) => {
                match judge(&path) {
                    Verdict::Check => found.files.push(path),
                    Verdict::PassOver(kind) => found.passed_over.push((path, kind)),
                    Verdict::Unrelated => {}
                }
            }
            Ok(_) => {}
            Err(error) => found.errors.push(error),
        }
    }
    found.files.sort();
    found
}

/// Whether a file looks like something that can be checked, even if it is broken.
pub fn is_checkable(path: &Path) -> bool {
    matches!(judge(path), Verdict::Check)
}

fn judge(path: &Path) -> Verdict {
    let source = match system::read(path) {
        Ok(source) => source,
        // Checking a file that cannot be opened reports why.
        Err(Error::Io { .. }) => return Verdict::Check,
        Err(_) if is_named_as_config(path) => return Verdict::Check,
        Err(_) => return Verdict::Unrelated,
    };
    let mentions = |keys: &[&str]| keys.iter().any(|key| source.text.contains(key));
    let has_telltale = mentions(&DEEPSPEED_KEYS) || mentions(&LAUNCHER_KEYS);
    let may_be_recipe = mentions(&Framework::TELLTALES);
    if !(has_telltale || may_be_recipe || mentions(&EARLY_KEYS) || is_named_as_config(path)) {
        return Verdict::Unrelated;
    }
    match parse(&source.text, source.meant_reader()) {
        Ok(document) if !document.blank => judge_content(&document.config, &source),
        Err(error) if error.unsupported && !has_telltale => Verdict::Unrelated,
        // Other programs have a train_batch_size too, so that alone does not make a broken file DeepSpeed's.
        _ if has_telltale || mentions(&EARLY_KEYS[1..]) => Verdict::Check,
        _ if is_named_as_config(path) && !may_be_recipe && !holds_other_json(&source) => Verdict::Check,
        _ => Verdict::Unrelated,
    }
}

fn judge_content(config: &Map, source: &Source) -> Verdict {
    let has = |keys: &[&str]| keys.iter().any(|key| config.get(key).is_some());
    // Other trainers have a train_batch_size too, but not beside DeepSpeed's sections.
    let has_section = ["optimizer", "fp16", "bf16"]
        .iter()
        .any(|name| config.get(name).is_some_and(|value| value.as_map().is_some()));
    let is_deepspeed = has(&DEEPSPEED_KEYS)
        || has(&["train_batch_size"]) && (has_section || config.len() <= 3)
        || has_section && is_named_as_config(&source.path);
    match FileKind::of_file(config, false) {
        FileKind::Launcher if has(&LAUNCHER_KEYS) || is_named_as_config(&source.path) => Verdict::Check,
        FileKind::DeepSpeed if is_deepspeed => Verdict::Check,
        FileKind::Recipe(_) if source.format == Format::Yaml => Verdict::Check,
        FileKind::Other if has(&DEEPSPEED_KEYS) => Verdict::PassOver(FileKind::Other),
        _ => Verdict::Unrelated,
    }
}

fn is_named_as_config(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    // The word also starts "zero-shot", which names data sets.
    NAME_HINTS.iter().any(|hint| name.contains(hint)) && !name.contains("shot")
}

/// Whether the text is a list or a series of records, as data sets are, and so no config that was cut short.
fn holds_other_json(source: &Source) -> bool {
    source.text.trim_start().starts_with('[') || source.text.contains("}\n{")
}
