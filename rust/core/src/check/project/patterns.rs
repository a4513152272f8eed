//! Sets of files, written as in a `.gitignore`.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::check::Rule;
use crate::error::{Error, Result};
use crate::system;

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// The folder that they count from.
    folder: PathBuf,
    matcher: Option<Gitignore>,
}

/// Rules that are silenced in some files.
#[derive(Debug, Default)]
pub struct PerFileIgnores(pub(super) Vec<(Patterns, Vec<&'static Rule>)>);

impl Patterns {
    /// `key` is named in the error.
    pub fn new(key: &str, folder: &Path, patterns: &[String]) -> Result<Self> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let refuse = |error: ignore::Error| Error::config(key, error.to_string());
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            // A shell completes a path with `./`, where git writes `/`.
            let pattern = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
            builder.add_line(None, pattern).map_err(refuse)?;
        }
        Ok(Self { folder: system::normalised(folder), matcher: Some(builder.build().map_err(refuse)?) })
    }

    /// Whether the file or a folder above it is in the set. One outside their folder counts from where the two paths part.
    pub fn matches(&self, file: &Path) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| {
            let file = system::normalised(file);
            let below = self.folder.ancestors().find_map(|folder| file.strip_prefix(folder).ok());
            below.is_some_and(|path| matcher.matched_path_or_any_parents(path, false).is_ignore())
        })
    }
}

impl PerFileIgnores {
    pub fn rules_for(&self, file: &Path) -> Vec<&'static Rule> {
        let matching = self.0.iter().filter(|(patterns, _)| patterns.matches(file));
        matching.flat_map(|(_, rules)| rules.iter().copied()).collect()
    }
}
