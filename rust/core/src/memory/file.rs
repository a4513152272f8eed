//! Gives a fault in a file its place.

use std::path::Path;

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::value::Map;

/// Works on a file's content. A fault gets the file and the line.
pub(super) fn with_content<T>(path: &Path, work: impl FnOnce(&Map) -> Result<T>) -> Result<T> {
    let source = crate::system::read(path)?;
    let document = source.load()?;
    work(&document.config).map_err(|error| match &error {
        Error::Config(fault) => {
            let span = document.span_of(&KeyPath::dotted(&fault.key), true);
            let position = document.config.at(&fault.key).map(|_| source.position(span.start));
            error.in_file(path, position)
        }
        _ => error,
    })
}
