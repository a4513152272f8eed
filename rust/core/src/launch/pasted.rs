//! Text that comes from the command line or from standard input, not from a file.

use std::path::Path;

use crate::error::{Error, Result};
use crate::limits;
use crate::source::Source;

/// The names that stand for a file's.
const COMMAND: &str = "<command>";
const STANDARD_INPUT: &str = "<stdin>";

/// A command, perhaps with the prompt that it was copied with.
pub fn command(text: &[u8]) -> Result<Source> {
    named(COMMAND, text.strip_prefix(b"$ ").unwrap_or(text))
}

/// A script or a config, which only its text tells apart.
pub fn standard_input(text: &[u8]) -> Result<Source> {
    named(STANDARD_INPUT, text)
}

fn named(name: &str, text: &[u8]) -> Result<Source> {
    if text.len() > limits::FILE_BYTES {
        return Err(Error::config("", limits::too_large()).in_file(Path::new(name), None));
    }
    Source::decode(Path::new(name), text)
}

/// Whether it is pasted text, and a script.
pub(super) fn is_script(source: &Source) -> bool {
    source.path.ends_with(COMMAND) || source.path.ends_with(STANDARD_INPUT) && !starts_as_config(&source.text)
}

fn starts_as_config(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let Some(first) = lines.next() else { return true };
    let is_key = |key: &str| key.trim_end().chars().all(|c| c.is_alphanumeric() || "_-.$\"'".contains(c));
    ["{", "[{", "//", "/*", "---", "%YAML"].iter().any(|start| first.starts_with(start))
        || first.split_once(':').is_some_and(|(key, _)| !key.is_empty() && is_key(key))
}
