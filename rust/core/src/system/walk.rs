//! The files of a repository.

use std::io;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::error::{Error, Result};

/// The regular files at any depth under a folder, sorted, and an error for each folder that cannot be listed.
///
/// What git ignores is left out, as are hidden folders, links to folders, and installed packages.
pub fn files_under(folder: &Path) -> Vec<Result<PathBuf>> {
    let is_wanted = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = name.starts_with('.') || matches!(&*name, "node_modules" | "site-packages");
        !(is_foreign && entry.file_type().is_some_and(|kind| kind.is_dir()))
    };
    let walk = WalkBuilder::new(folder)
        .hidden(false)
        .ignore(false)
        .require_git(false)
        .filter_entry(is_wanted)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.filter_map(|entry| match entry {
        Ok(entry) => {
            let kind = entry.file_type()?;
            (kind.is_file() || kind.is_symlink() && entry.path().is_file()).then(|| Ok(entry.into_path()))
        }
        Err(error) => unlistable(folder, error).map(Err),
    })
    .collect()
}

/// A bad pattern in a `.gitignore` is not such an error: git passes over it too.
fn unlistable(folder: &Path, error: ignore::Error) -> Option<Error> {
    let path = match &error {
        ignore::Error::WithPath { path, .. } => path.clone(),
        _ => folder.to_owned(),
    };
    let kind = error.io_error()?.kind();
    Some(Error::io(&path, io::Error::from(kind)))
}
