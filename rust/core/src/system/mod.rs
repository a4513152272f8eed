//! The one door to the disk.

pub mod atomic;
pub mod output;

use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::limits;
use crate::source::Source;
use crate::value::Map;

/// Reads and decodes a file, refusing one past the size limit.
pub fn read(path: &Path) -> Result<Source> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::io(path, error))?;
    if bytes.len() > limits::FILE_BYTES {
        return Err(Error::config("", limits::too_large()).in_file(path, None));
    }
    Source::decode(path, &bytes)
}

/// Reads a JSON, Hjson or YAML file as its author meant it.
pub fn load(path: impl AsRef<Path>) -> Result<Map> {
    Ok(read(path.as_ref())?.load()?.config)
}
