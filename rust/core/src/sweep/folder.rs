//! Folders that appear whole or not at all.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Runs, Watch};
use crate::error::{Error, Result};
use crate::read::Format;
use crate::system::atomic;
use crate::write;

pub(super) const MANIFEST: &str = "manifest.jsonl";

/// Refuses a folder that cannot be made or written to, and leaves nothing behind.
pub fn probe_folder(folder: &Path) -> Result<()> {
    let full = std::path::absolute(folder).map_err(|error| Error::io(folder, error))?;
    let existing = full.ancestors().find(|up| up.symlink_metadata().is_ok()).unwrap_or(&full);
    hidden_in(existing, folder).map(drop)
}

/// A hidden folder that deletes itself. Errors name `target`.
fn hidden_in(parent: &Path, target: &Path) -> Result<TempDir> {
    let made = tempfile::Builder::new().prefix(".trainconf-").suffix(".tmp").tempdir_in(parent);
    made.map_err(|error| {
        // tempfile hides the system's error code, which asking again brings out.
        let probe = parent.join(format!(".trainconf-{}.tmp", std::process::id()));
        Error::io(target, fs::create_dir(&probe).and_then(|()| fs::remove_dir(&probe)).err().unwrap_or(error))
    })
}

/// Fills a hidden folder and then puts it in place.
///
/// A new folder appears in one step. One that exists keeps its other files, and gains the new ones only when all
/// are ready, with those named in `last` at the end.
pub(super) fn write_folder(
    folder: &Path,
    last: &[&str],
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    probe_folder(folder)?;
    let failed = |error| Error::io(folder, error);
    let full = std::path::absolute(folder).map_err(failed)?;
    let home = if full.is_dir() { &full } else { full.parent().unwrap_or(&full) };
    atomic::in_folder(home, || {
        let hidden = hidden_in(home, folder)?;
        let draft = hidden.path().join("draft");
        fs::create_dir(&draft).map_err(failed)?;
        fill(&draft)?;
        move_into(&draft, &full, last).map_err(failed)
    })
}

fn move_into(from: &Path, to: &Path, last: &[&str]) -> io::Result<()> {
    if !from.is_dir() {
        // Replacing an equal file could hand a stale handle to a rank that is reading it over NFS.
        let is_equal = fs::read(to).is_ok_and(|old| fs::read(from).is_ok_and(|new| old == new));
        return if is_equal { Ok(()) } else { fs::rename(from, to) };
    }
    if !to.is_dir() {
        match fs::rename(from, to) {
            // Another process has just made the folder.
            Err(_) if to.is_dir() => {}
            outcome => return outcome,
        }
    }
    let mut names =
        fs::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| last.iter().position(|late| name == late));
    names.iter().try_for_each(|name| move_into(&from.join(name), &to.join(name), &[]))
}

impl Runs {
    /// Writes each run's config as `ID.json` into a folder, beside `manifest.jsonl`. Returns the manifest's path.
    pub fn write_configs(&self, folder: &Path, watch: &mut Watch) -> Result<PathBuf> {
        write_folder(folder, &[MANIFEST], |draft| {
            self.fill_with_configs(draft, watch)?;
            self.write_manifest(&draft.join(MANIFEST), watch)
        })?;
        Ok(folder.join(MANIFEST))
    }

    pub(super) fn fill_with_configs(&self, draft: &Path, watch: &mut Watch) -> Result<()> {
        (0..).zip(self.list()).try_for_each(|(done, run)| {
            watch.tick(done, self.list().len() as u64)?;
            let text = write::document(&self.sweep().point(run.index)?.config, Format::Json)?;
            let path = draft.join(format!("{}.json", run.id));
            fs::write(&path, text).map_err(|error| Error::io(&path, error))
        })
    }
}
