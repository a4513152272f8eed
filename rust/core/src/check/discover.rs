//! Finds the configs in a folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::launch::FileKind;
use crate::read::parse;

const ENDINGS: [&str; 4] = ["json", "hjson", "yaml", "yml"];

/// Top-level keys that no other kind of file is likely to have.
const TELLTALES: [&str; 4] =
    ["zero_optimization", "train_micro_batch_size_per_gpu", "distributed_type", "compute_environment"];

/// The configs at any depth under a folder, sorted. Hidden folders, links to folders and environments are left out.
pub fn configs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut waiting) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = waiting.pop() {
        let failed = |error| Error::io(&folder, error);
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_ascii_lowercase());
            if !entry.file_type().map_err(failed)?.is_dir() {
                let has_ending = name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending));
                found.extend(Some(path).filter(|path| has_ending && path.is_file() && is_config(path)));
            } else if !(name.starts_with('.') || matches!(&*name, "node_modules" | "site-packages")) {
                waiting.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}

/// Whether a file looks like a DeepSpeed or a launcher config, even a broken one.
///
/// A file that cannot be opened counts as one, so that checking it reports why.
pub fn is_config(path: &Path) -> bool {
    let source = match crate::system::read(path) {
        Ok(source) => source,
        Err(error) => return matches!(error, Error::Io { .. }),
    };
    let mentions = TELLTALES.iter().any(|key| source.text.contains(key));
    if !mentions && !source.text.contains("train_batch_size") {
        return false;
    }
    let Ok(document) = parse(&source.text, source.meant_reader()) else { return mentions };
    let config = document.config;
    // Other trainers have a train_batch_size too, but not beside DeepSpeed's sections.
    let has_section = ["optimizer", "fp16", "bf16"]
        .iter()
        .any(|name| config.get(name).is_some_and(|value| value.as_map().is_some()));
    TELLTALES.iter().any(|key| config.get(key).is_some())
        || FileKind::of(&config) == FileKind::DeepSpeed
            && config.get("train_batch_size").is_some()
            && (has_section || config.len() <= 3)
}
