//! Applies the fixes that findings offer, and decides which of them are safe.

mod round;
mod safety;
mod settle;

use std::path::Path;
use std::sync::Arc;

pub(super) use safety::mark_unsafe_fixes;
use settle::Fixer;

use super::{CheckOptions, Report, check, check_file};
use crate::edit;
use crate::error::{Error, Result};
use crate::finding::{Change, Finding};
use crate::launch::{FileKind, Input};
use crate::source::Source;
use crate::system::{InMemory, System, atomic};
use crate::value::Map;

#[derive(Clone, Debug)]
pub struct Fixed<T> {
    pub result: T,
    /// The findings whose fixes were applied.
    pub applied: Vec<Finding>,
    /// The check of the result.
    pub report: Report,
}

#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub before: Arc<Source>,
    pub after: Arc<Source>,
}

impl Fixed<Vec<ChangedFile>> {
    /// Writes the changed files, each in one step.
    pub fn write(&self) -> Result<()> {
        self.result.iter().try_for_each(|file| atomic::write(&file.after.path, &file.after.to_bytes()))
    }
}

/// The config with the safe fixes applied, and with `unsafe_too` the others that add no error.
/// Files that it names are left alone.
pub fn fix(config: &Map, options: &CheckOptions, unsafe_too: bool) -> Result<Fixed<Map>> {
    let apply = |config: &Map, file: Option<&Path>, change: &Change| match (file, change) {
        (None, Change::Edits(edits)) => edit::apply(config, edits).ok(),
        _ => None,
    };
    Fixer { check: &|config| Ok(check(config, options)), apply: &apply }.settle(config.clone(), unsafe_too)
}

/// As [`fix`], for the content of a file. Another program's file is given back as it is.
pub fn fix_content(path: &Path, options: &CheckOptions, unsafe_too: bool) -> Result<Map> {
    let source = options.launch.system.read(path)?;
    let kind = Input::of_source(Arc::clone(&source), &options.launch)?.kind;
    if kind == FileKind::Script {
        let cause = "a script is no config; `trainconf check --fix` edits one in place";
        return Err(Error::config("", cause).in_file(path, None));
    }
    let config = source.load()?.config;
    if kind == FileKind::Other { Ok(config) } else { Ok(fix(&config, options, unsafe_too)?.result) }
}

/// As [`fix`], for a file and every file that it names. They keep their comments and layout. Nothing is written.
pub fn fix_file(path: &Path, options: &CheckOptions, unsafe_too: bool) -> Result<Fixed<Vec<ChangedFile>>> {
    let apply = |files: &InMemory, file: Option<&Path>, change: &Change| {
        let mut changed = files.clone();
        changed.put(change.applied_to(&*files.read(file?).ok()?)?);
        Some(changed)
    };
    let check = |files: &InMemory| {
        let mut options = options.clone();
        options.launch.system = Arc::new(files.clone());
        check_file(path, &options)
    };
    let unchanged = &options.launch.system;
    let Fixed { result, applied, report } =
        Fixer { check: &check, apply: &apply }.settle(InMemory::above(Arc::clone(unchanged)), unsafe_too)?;
    let changed = |after: &Arc<Source>| {
        Ok(ChangedFile { before: unchanged.read(&after.path)?, after: Arc::clone(after) })
    };
    Ok(Fixed { result: result.files().into_iter().map(changed).collect::<Result<_>>()?, applied, report })
}
