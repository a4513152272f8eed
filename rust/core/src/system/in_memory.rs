//! Files held in memory, above those of another system.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::{PythonProgram, System, canonical};
use crate::error::Result;
use crate::source::Source;
use crate::value::Map;

/// A system in which some files have other text than below. Fixes are tried in one before anything is written.
#[derive(Clone, Debug)]
pub struct InMemory {
    below: Arc<dyn System>,
    /// By canonical path, since one launch may reach a file under two names.
    files: HashMap<PathBuf, Arc<Source>>,
}

impl InMemory {
    pub fn above(below: Arc<dyn System>) -> Self {
        Self { below, files: HashMap::default() }
    }

    pub fn put(&mut self, source: Source) {
        self.files.insert(canonical(&source.path), Arc::new(source));
    }

    /// The files that are held in memory, by path.
    pub fn files(&self) -> Vec<&Arc<Source>> {
        let mut files: Vec<_> = self.files.values().collect();
        files.sort_by_key(|source| &source.path);
        files
    }
}

impl System for InMemory {
    fn read(&self, path: &Path) -> Result<Arc<Source>> {
        match self.files.get(&canonical(path)) {
            Some(source) => Ok(Arc::clone(source)),
            None => self.below.read(path),
        }
    }

    fn is_file(&self, path: &Path) -> bool {
        self.below.is_file(path) || self.files.contains_key(&canonical(path))
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.below.is_folder(path)
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        self.below.names_in(folder)
    }

    fn read_program(&self, program: &PythonProgram) -> Option<Map> {
        self.below.read_program(program)
    }

    fn installed(&self, package: &str) -> Option<String> {
        self.below.installed(package)
    }
}
