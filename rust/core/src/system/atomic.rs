//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// As many as Linux follows.
const LONGEST_LINK_CHAIN: usize = 40;

/// Writes a file in one step, making its folders. An old file keeps its permissions and any link to it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |out| out.write_all(bytes).map_err(|error| Error::io(path, error)))
}

/// As [`write`], with the content streamed by `fill`. If that fails, nothing changes.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let target = followed(path)?;
    in_folder(folder_of(&target), || {
        let draft = draft(&target, fill)?;
        draft.persist(&target).map(drop).map_err(|failure| Error::io(path, failure.error))
    })
}

/// As [`write`], but leaves an existing file alone. Returns whether it wrote.
pub fn write_new(path: &Path, bytes: &[u8]) -> Result<bool> {
    in_folder(folder_of(path), || {
        let draft = draft(path, |out| out.write_all(bytes).map_err(|error| Error::io(path, error)))?;
        match draft.persist_noclobber(path) {
            Ok(_) => Ok(true),
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(failure) => Err(Error::io(path, failure.error)),
        }
    })
}

/// Makes a folder and runs `work`. If that fails, the folders made here are removed again, if empty.
pub fn in_folder<T>(folder: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let missing: Vec<PathBuf> =
        folder.ancestors().take_while(|up| !up.exists()).map(Path::to_owned).collect();
    let outcome = fs::create_dir_all(folder).map_err(|error| Error::io(folder, error)).and_then(|()| work());
    if outcome.is_err() {
        for made in missing {
            let _ = fs::remove_dir(made);
        }
    }
    outcome
}

/// The file that a chain of symbolic links ends at, whether or not it exists yet.
fn followed(path: &Path) -> Result<PathBuf> {
    let mut target = path.to_owned();
    for _ in 0..LONGEST_LINK_CHAIN {
        let Ok(next) = fs::read_link(&target) else { return Ok(target) };
        target = folder_of(&target).join(next);
    }
    Err(Error::io(path, io::Error::other("its symbolic links form a loop")))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A finished hidden file beside `target`, which deletes itself unless it is renamed.
fn draft(target: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<NamedTempFile> {
    let failed = |error| Error::io(target, error);
    // Opened by hand to get the umask's permissions and the system's own error code.
    let draft = tempfile::Builder::new()
        .prefix(".trainconf-")
        .suffix(".tmp")
        .make_in(folder_of(target), |path| File::create_new(path))
        .map_err(failed)?;
    if let Ok(old) = fs::metadata(target) {
        if !old.is_file() {
            return Err(failed(io::Error::other("the path exists and is not a regular file")));
        }
        keep_owner(draft.as_file(), &old);
        draft.as_file().set_permissions(old.permissions()).map_err(failed)?;
    }
    let mut out = BufWriter::new(draft.as_file());
    fill(&mut out)?;
    out.flush().map_err(failed)?;
    drop(out);
    draft.as_file().sync_all().map_err(failed)?;
    Ok(draft)
}

#[cfg(unix)]
fn keep_owner(file: &File, old: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    // Only root may give a file away; anyone else can at most keep its group.
    let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
}

#[cfg(not(unix))]
fn keep_owner(_: &File, _: &fs::Metadata) {}
