//! Finds what can be checked in a folder.

use std::path::{Path, PathBuf};

use super::kind::{CONFIG_ENDINGS, DEEPSPEED_KEYS, LAUNCHER_KEYS, SCRIPT_ENDINGS, has_ending, is_script};
use super::{FileKind, Input, template};
use crate::error::Error;
use crate::libraries::recipes::Framework;
use crate::limits;
use crate::read::{Format, parse};
use crate::source::Source;
use crate::system;
use crate::value::Map;

/// Endings that say nothing of a file's syntax, and that people also give to configs.
const NEUTRAL_ENDINGS: [&str; 3] = ["conf", "config", "cfg"];

/// Endings of a file from which a script makes the real config.
const TEMPLATE_ENDINGS: [&str; 6] = ["template", "tmpl", "tpl", "j2", "jinja", "in"];

/// Top-level keys by which a DeepSpeed config without a batch size or ZeRO is known.
const ENGINE_KEYS: [&str; 3] = ["steps_per_print", "gradient_clipping", "wall_clock_breakdown"];

/// Words in a file's name that say what it is when its content cannot.
const NAME_HINTS: [&str; 7] = ["deepspeed", "accelerate", "zero", "fsdp", "ds_config", "ds_z", "ds_stage"];

/// Keys from the first lines of a DeepSpeed config, by which one that was cut short is known.
const EARLY_KEYS: [&str; 4] =
    ["train_batch_size", "loss_scale_window", "initial_scale_power", "\"loss_scale\""];

/// Endings of job files, which are scripts if their first lines say so.
const JOB_ENDINGS: [&str; 7] = ["job", "sub", "submit", "batch", "srun", "lsf", "zsh"];
/// Holds a script's first line and its scheduler's header.
const HEAD_BYTES: usize = 2048;

/// What a search makes of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Check,
    /// Only following it tells whether it [`is_about_training`].
    Script,
    /// It holds training settings but is of a kind that is not checked, which must not happen in silence. The
    /// words follow "this looks like".
    PassOver(&'static str),
    Unrelated,
}

/// The files under a folder whose names allow them to be checked, sorted, and the folders that cannot be listed.
pub fn candidates_under(folder: &Path) -> (Vec<PathBuf>, Vec<Error>) {
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    let endings = [&CONFIG_ENDINGS[..], &NEUTRAL_ENDINGS, &TEMPLATE_ENDINGS, &SCRIPT_ENDINGS].concat();
    for file in system::files_under(folder) {
        match file {
            Ok(path) if has_ending(&path, &endings) || may_be_job(&path) => {
                files.push(path.strip_prefix(".").unwrap_or(&path).to_owned())
            }
            Ok(_) => {}
            Err(error) => errors.push(error),
        }
    }
    files.sort();
    (files, errors)
}

fn may_be_job(path: &Path) -> bool {
    path.extension().is_none() || has_ending(path, &JOB_ENDINGS)
}

/// What a file looks like, even if it is broken.
pub fn judge(path: &Path) -> Verdict {
    if has_ending(path, &SCRIPT_ENDINGS) || may_be_job(path) {
        judge_script(path)
    } else if has_ending(path, &CONFIG_ENDINGS) || has_ending(path, &NEUTRAL_ENDINGS) {
        judge_config(path)
    } else if has_ending(path, &TEMPLATE_ENDINGS) && is_config_template(path) {
        Verdict::PassOver("a template")
    } else {
        Verdict::Unrelated
    }
}

/// As [`judge`], for a file that the user names. If it is a sound config, its ending does not matter.
pub fn judge_named(path: &Path) -> Verdict {
    match judge(path) {
        Verdict::Unrelated if !matches!(system::load(path), Err(Error::Config(_))) => judge_config(path),
        verdict => verdict,
    }
}

fn is_config_template(path: &Path) -> bool {
    let mentions_telltale =
        |source: Source| DEEPSPEED_KEYS.iter().chain(&LAUNCHER_KEYS).any(|key| source.text.contains(key));
    has_ending(&path.with_extension(""), &CONFIG_ENDINGS) && system::read(path).is_ok_and(mentions_telltale)
}

fn judge_script(path: &Path) -> Verdict {
    let lossy = |count| {
        system::first_bytes(path, count).map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', ""))
    };
    let head = || lossy(HEAD_BYTES).and_then(|text| Source::decode(path, text.as_bytes()));
    if !has_ending(path, &SCRIPT_ENDINGS) && !head().is_ok_and(|head| is_script(&head)) {
        return Verdict::Unrelated;
    }
    match system::read(path) {
        Ok(_) => Verdict::Script,
        // Checking a file that cannot be read reports why.
        Err(Error::Io { .. }) => Verdict::Check,
        Err(_) if lossy(limits::FILE_BYTES).is_ok_and(|text| mentions_launch(&text)) => Verdict::Check,
        Err(_) => Verdict::Unrelated,
    }
}

/// Whether a script starts training, or has a fault that may hide a launch which it evidently means to start.
pub fn is_about_training(script: &Input) -> bool {
    !script.launches.is_empty()
        || script.trace.as_ref().is_some_and(|trace| !trace.faults.is_empty())
            && script.origin.source().is_some_and(|source| mentions_launch(&source.text))
}

fn mentions_launch(text: &str) -> bool {
    text.lines().filter(|line| !line.trim_start().starts_with('#')).any(|line| {
        let words: Vec<&str> =
            line.split([' ', '\t', '"', '\'', '=', '\r']).filter(|word| !word.is_empty()).collect();
        let next_words = words.iter().skip(1).copied().chain([""]);
        !words.contains(&"install")
            && words.iter().zip(next_words).any(|(word, next)| {
                match word.rsplit('/').next().unwrap_or(word) {
                    "torchrun" | "torch.distributed.run" | "torch.distributed.launch" => true,
                    "--deepspeed" | "--per_device_train_batch_size" => true,
                    "deepspeed" => next.starts_with(['-', '\\', '$']) || next.ends_with(".py"),
                    "accelerate" => next == "launch",
                    "llamafactory-cli" | "axolotl" => next == "train",
                    "swift" | "trl" => matches!(next, "sft" | "pt" | "rlhf" | "dpo" | "grpo" | "kto"),
                    _ => false,
                }
            })
    })
}

fn judge_config(path: &Path) -> Verdict {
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
    if !(has_telltale
        || may_be_recipe
        || mentions(&EARLY_KEYS)
        || mentions(&ENGINE_KEYS)
        || is_named_as_config(path))
    {
        return Verdict::Unrelated;
    }
    let parsed = parse(&source.text, source.meant_reader());
    let has_placeholder = || match &parsed {
        Ok(document) => {
            template::holds_placeholder(&document.root, &source.text, source.format == Format::Json)
        }
        Err(_) => template::has_placeholder(&source.text),
    };
    // A working config may hold a `$HOME` too, so the name must say it as well.
    if has_telltale && is_named_as_template(path) && has_placeholder() {
        return Verdict::PassOver("a template");
    }
    match parsed {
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
        || has_section && (has(&ENGINE_KEYS) || is_named_as_config(&source.path));
    match FileKind::of_file(config, false) {
        FileKind::Launcher if has(&LAUNCHER_KEYS) || is_named_as_config(&source.path) => Verdict::Check,
        FileKind::DeepSpeed if is_deepspeed => Verdict::Check,
        FileKind::Recipe(_) if source.format == Format::Yaml => Verdict::Check,
        FileKind::Other if has(&DEEPSPEED_KEYS) => Verdict::PassOver(FileKind::Other.in_words()),
        _ => Verdict::Unrelated,
    }
}

fn is_named_as_template(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    stem.split(['_', '-', '.']).any(|word| matches!(word, "template" | "temp" | "tmpl" | "tpl"))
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
