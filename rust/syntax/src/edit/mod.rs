//! Changes to a config, as data, and the same changes made in a file's text with its layout kept.

mod layout;
mod lines;
mod print;
mod spell;
mod strict;
mod tree;

pub use strict::{has_comments, strict_json};

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::read;
use crate::read::{Document, Reader};
use crate::value::{Map, Value};
use print::Printer;
use tree::Section;

/// One change to a config.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Replaces the value at a path in its place, or adds it last in its section, creating sections on the way.
    Set(KeyPath, Value),
    /// Deletes a key with its value.
    Remove(KeyPath),
    /// Moves a key with its value to a path that is free. Within one section it is renamed in its place.
    Move(KeyPath, KeyPath),
}

/// The config with the edits made, in turn.
pub fn apply(config: &Map, edits: &[Edit]) -> Result<Map> {
    Ok(Section::edited(config, edits)?.to_map())
}

/// The text with the edits made, keeping its comments, order, indentation, quoting and line endings.
///
/// A moved key takes its comments along. A removed key takes only those on its own lines. The result is
/// read again and refused unless it equals what [`apply`] gives, as when an edit lies in a shared anchor.
pub fn rewrite(text: &str, reader: Reader, edits: &[Edit]) -> Result<String> {
    reprint(text, reader, false, |document| Section::edited(&document.config, edits))
}

/// The text without the occurrences of a repeated key that a later one overrides.
pub fn drop_duplicates(text: &str, reader: Reader) -> Result<String> {
    reprint(text, reader, true, |document| {
        let mut root = Section::edited(&document.config, &[])?;
        for duplicate in &document.duplicates {
            // Only opened sections are printed anew. One that cannot be found lies inside a value that is dropped.
            root.existing(duplicate.path.parent().steps());
        }
        Ok(root)
    })
}

fn reprint(
    text: &str,
    reader: Reader,
    drops_duplicates: bool,
    edit: impl FnOnce(&Document) -> Result<Section>,
) -> Result<String> {
    // An entry owns the line break before it, so the first one needs one too.
    let newline = spell::newline_of(text);
    let padded = format!("{newline}{text}");
    let document = parse(&padded, reader)?;
    let root = edit(&document)?;
    let printed = Printer::new(&padded, reader, &document, drops_duplicates).document(&root);
    let printed = printed.strip_prefix(newline).unwrap_or(&printed);
    let reread = verify(printed, reader, &root.to_map())?;
    match reread.duplicates.first() {
        Some(duplicate) if drops_duplicates => Err(cannot_edit(&duplicate.path)),
        _ => Ok(printed.to_owned()),
    }
}

fn parse(text: &str, reader: Reader) -> Result<Document> {
    read::parse(text, reader).map_err(|error| Error::config(error.path, error.cause))
}

fn verify(text: &str, reader: Reader, expected: &Map) -> Result<Document> {
    let document = read::parse(text, reader).map_err(|error| cannot_edit(&error.path))?;
    match first_difference(&document.config, expected) {
        Some(path) => Err(cannot_edit(&path)),
        None => Ok(document),
    }
}

fn first_difference(found: &Map, expected: &Map) -> Option<KeyPath> {
    let (key, _) = expected.iter().chain(found).find(|(key, _)| found.get(key) != expected.get(key))?;
    let inner = match (found.get(key), expected.get(key)) {
        (Some(Value::Map(found)), Some(Value::Map(expected))) => first_difference(found, expected),
        _ => None,
    };
    Some([key].into_iter().chain(inner.unwrap_or_default().steps()).cloned().collect())
}

fn cannot_edit(path: &KeyPath) -> Error {
    Error::config(
        path,
        "editing the text in place would leave a wrong value here, as happens when a YAML anchor is shared; \
         edit the file by hand",
    )
}
