//! The config files of a launch, and the words and keys that name them.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use super::slot::Role;
use crate::finding::Holder;
use crate::launch::{FileKind, Launch};
use crate::path::KeyPath;
use crate::shell::{Command, Word};
use crate::source::Source;
use crate::system::normalised;
use crate::value::{Map, Value};

/// The keys under which a recipe or a launcher file names another config.
const NAMING_KEYS: [&str; 4] =
    ["deepspeed", "fsdp_config", "deepspeed_config.deepspeed_config_file", "deepspeed_config_file"];

/// The configs that a launch reads from files, its entry aside.
pub(super) fn config_files<'a>(launch: &'a Launch, entry: &Source) -> Vec<&'a Arc<Source>> {
    let parsed = launch.files.iter().filter(|file| matches!(file.holder, Holder::File(_)));
    let fsdp = launch.trainer_files.fsdp_config.as_ref().and_then(|(_, origin)| origin.source());
    parsed.map(|file| &file.source).chain(fsdp).filter(|source| source.path != entry.path).collect()
}

/// The text of the launch's file in a role, and what its author means by it.
pub(super) fn file_of(launch: &Launch, role: Role) -> Option<(Arc<Source>, Map)> {
    let file =
        launch.files.iter().filter(|file| matches!(file.holder, Holder::File(_))).find(
            |file| match role {
                Role::Recipe => matches!(file.kind, FileKind::Recipe(_)),
                Role::Launcher => file.kind == FileKind::Launcher,
                Role::DeepSpeed => file.kind == FileKind::DeepSpeed,
            },
        )?;
    Some((Arc::clone(&file.source), file.meant.as_ref().ok()?.config.clone()))
}

/// The keys of a config that name a file, each with the name.
pub(super) fn keys_naming(config: &Map, file: &Source) -> Vec<(KeyPath, PathBuf)> {
    let name_under = |key: &str| {
        let name = PathBuf::from(config.at(key).and_then(Value::as_text).filter(|name| !name.is_empty())?);
        let name: PathBuf = name.components().filter(|part| *part != Component::CurDir).collect();
        file.path.ends_with(&name).then(|| (key.into(), name))
    };
    NAMING_KEYS.into_iter().filter_map(name_under).collect()
}

/// What stands before a file's name in a word that ends with it: nothing, or a flag and `=`.
pub(super) fn before_name<'w>(word: &'w Word, command: &Command, file: &Source) -> Option<&'w str> {
    let (text, cwd) = word.known().zip(command.cwd.as_deref())?;
    let starts = [0].into_iter().chain(text.find('=').map(|at| at + 1));
    let mut found = starts.filter(|start| normalised(&cwd.join(&text[*start..])) == normalised(&file.path));
    found.next().map(|start| &text[..start])
}
