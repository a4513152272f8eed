//! A system that asks each question once.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

use super::{PythonProgram, System};
use crate::error::Result;
use crate::source::Source;
use crate::value::Map;

/// Keeps the answers of another system. A sweep reads one launch many times, and each point must see the same files.
#[derive(Debug)]
pub struct Remembered {
    below: Arc<dyn System>,
    sources: Answers<PathBuf, Option<Arc<Source>>>,
    files: Answers<PathBuf, bool>,
    folders: Answers<PathBuf, bool>,
    names: Answers<PathBuf, Vec<String>>,
    packages: Answers<String, Option<String>>,
    programs: Answers<String, Option<Map>>,
}

#[derive(Debug)]
struct Answers<K, V>(RwLock<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Answers<K, V> {
    fn new() -> Self {
        Self(RwLock::default())
    }

    /// No lock is held while asking, since the system below may wait for Python's.
    fn get(&self, question: K, ask: impl FnOnce() -> V) -> V {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&question).cloned();
        known.unwrap_or_else(|| {
            let answer = ask();
            self.0.write().unwrap_or_else(PoisonError::into_inner).entry(question).or_insert(answer).clone()
        })
    }
}

impl Remembered {
    pub fn above(below: Arc<dyn System>) -> Self {
        Self {
            below,
            sources: Answers::new(),
            files: Answers::new(),
            folders: Answers::new(),
            names: Answers::new(),
            packages: Answers::new(),
            programs: Answers::new(),
        }
    }
}

impl System for Remembered {
    fn read(&self, path: &Path) -> Result<Arc<Source>> {
        // An error cannot be kept, so a file that fails is asked for again.
        self.sources.get(path.into(), || self.below.read(path).ok()).map_or_else(|| self.below.read(path), Ok)
    }

    fn is_file(&self, path: &Path) -> bool {
        self.files.get(path.into(), || self.below.is_file(path))
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.folders.get(path.into(), || self.below.is_folder(path))
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        self.names.get(folder.into(), || self.below.names_in(folder))
    }

    fn installed(&self, package: &str) -> Option<String> {
        self.packages.get(package.into(), || self.below.installed(package))
    }

    fn read_program(&self, program: &PythonProgram) -> Option<Map> {
        self.programs.get(format!("{program:?}"), || self.below.read_program(program))
    }
}
