//! Config files that are named after their content. Users store the names, so the naming never changes.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::identity::fingerprint::fingerprint;
use crate::libraries::integers;
use crate::limits;
use crate::read::Format;
use crate::system::{atomic, output};
use crate::value::Map;
use crate::write;

/// Whether a config is saved as Accelerate's. This is not how the checker tells files apart, which may change.
pub(super) fn is_named_as_launcher(config: &Map) -> bool {
    let has_any = |keys: &[&str]| keys.iter().any(|key| config.get(key).is_some());
    has_any(&["compute_environment", "distributed_type"])
        || has_any(&["deepspeed_config", "fsdp_config", "num_processes", "num_machines"])
            && !has_any(&["train_batch_size", "train_micro_batch_size_per_gpu", "zero_optimization"])
}

/// The name that [`save`] gives a config, and the format it implies.
pub fn saved_name(config: &Map, format: Option<Format>) -> (String, Format) {
    let (prefix, usual) =
        if is_named_as_launcher(config) { ("accelerate", Format::Yaml) } else { ("deepspeed", Format::Json) };
    let format = format.unwrap_or(usual);
    (format!("{prefix}.{}.{}", fingerprint(config), format.extension()), format)
}

/// The text that [`save`] writes.
pub fn saved_text(config: &Map, format: Format) -> Result<String> {
    write::document(&integers::for_writing(config), format)
}

/// Writes a config into a folder, atomically, under a name made from its content.
///
/// Without a format, a launcher config is written as YAML and a DeepSpeed config as JSON. Equal configs may differ in
/// key order or in `0` against `0.0`. They share the name, and the file holds the one that was saved last.
pub fn save(config: &Map, folder: impl AsRef<Path>, format: Option<Format>) -> Result<PathBuf> {
    let (name, format) = saved_name(config, format);
    let text = saved_text(config, format)?;
    if text.len() > limits::FILE_BYTES {
        return Err(Error::config("", limits::too_large()));
    }
    let path = folder.as_ref().join(name);
    // Replacing an equal file could hand a stale handle to a rank that is reading it over NFS.
    if !output::holds(&path, text.as_bytes()) {
        atomic::write(&path, text.as_bytes())?;
    }
    Ok(path)
}
