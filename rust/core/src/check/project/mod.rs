//! The `[tool.trainconf]` table of a `pyproject.toml`, and how it combines with a command's flags.

mod flags;
mod patterns;
mod table;

pub use flags::{Flags, Target, incomplete_budget};
pub use patterns::{Patterns, PerFileIgnores};

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::CheckOptions;
use crate::error::Result;
use crate::launch::Versions;
use crate::system::{self, System};
use crate::value::Map;

/// What a project has set for its checks.
#[derive(Debug, Default)]
pub struct Project {
    /// The `pyproject.toml`. It is empty where there is none.
    file: PathBuf,
    /// All but the versions and the budget.
    options: CheckOptions,
    versions: Option<Versions>,
    /// The budget's keywords, which flags may complete.
    budget: Map,
    exclude: Patterns,
}

/// The projects that files belong to. Each `pyproject.toml` is read once.
#[derive(Debug)]
pub struct Projects<'a> {
    flags: &'a Flags,
    /// The table of each folder itself. A broken one is not kept, since it ends the run.
    tables: HashMap<PathBuf, Option<Arc<Project>>>,
    /// By the project's file.
    targets: HashMap<PathBuf, Arc<Target>>,
}

impl<'a> Projects<'a> {
    pub fn new(flags: &'a Flags) -> Self {
        Self { flags, tables: HashMap::default(), targets: HashMap::default() }
    }

    /// What a file is checked against: the flags, over the nearest table in its folder or above.
    pub fn target_of(&mut self, file: &Path) -> Result<Arc<Target>> {
        let file = system::normalised(file);
        let nearest = file.ancestors().skip(1).find_map(|folder| self.table_in(folder).transpose());
        let project = nearest.transpose()?.unwrap_or_default();
        if !self.targets.contains_key(&project.file) {
            self.targets.insert(project.file.clone(), Arc::new(self.flags.over(&project)?));
        }
        Ok(Arc::clone(&self.targets[&project.file]))
    }

    /// Whether any project that holds the file excludes it, so that a project can leave out another inside it.
    pub fn excludes(&mut self, file: &Path) -> bool {
        let file = system::normalised(file);
        let mut folders: Vec<_> = file.ancestors().skip(1).collect();
        folders.reverse();
        folders.into_iter().any(|folder| {
            self.table_in(folder)
                .is_ok_and(|table| table.is_some_and(|project| project.exclude.matches(&file)))
        })
    }

    fn table_in(&mut self, folder: &Path) -> Result<Option<Arc<Project>>> {
        if let Some(table) = self.tables.get(folder) {
            return Ok(table.clone());
        }
        let (file, system): (_, &dyn System) =
            (folder.join("pyproject.toml"), &*self.flags.options.launch.system);
        let table = if system.is_file(&file) { table::read(&*system.read(&file)?, system)? } else { None };
        Ok(self.tables.entry(folder.to_owned()).or_insert(table.map(Arc::new)).clone())
    }
}
