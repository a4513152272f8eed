//! Reading and writing config files.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::identity::fingerprint::fingerprint;
use crate::launch::FileKind;
use crate::limits;
use crate::read::Format;
use crate::system::atomic;
use crate::value::Map;
use crate::write;

/// The name that [`save`] gives a config, and the format it implies.
pub fn saved_name(config: &Map, format: Option<Format>) -> (String, Format) {
    let kind = FileKind::of(config);
    let format = format.unwrap_or(if kind == FileKind::Launcher { Format::Yaml } else { Format::Json });
    (format!("{}.{}.{}", kind.name(), fingerprint(config), format.extension()), format)
}

/// Writes a config into a folder, atomically, under a name made from its content.
///
/// Without a format, a launcher config is written as YAML and a DeepSpeed config as JSON.
pub fn save(config: &Map, folder: impl AsRef<Path>, format: Option<Format>) -> Result<PathBuf> {
    let (name, format) = saved_name(config, format);
    let text = write::document(config, format)?;
    if text.len() > limits::FILE_BYTES {
        return Err(Error::config("", limits::too_large()));
    }
    let path = folder.as_ref().join(name);
    // Replacing an equal file could hand a stale handle to a rank that is reading it over NFS.
    if !(path.is_file() && std::fs::read(&path).is_ok_and(|old| old == text.as_bytes())) {
        atomic::write(&path, text.as_bytes())?;
    }
    Ok(path)
}
