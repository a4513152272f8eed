//! Files and folders that trainconf writes, and may read again later.

use std::fs;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::atomic;
use crate::error::{Error, Result};
use crate::limits;

/// Whether anything has this name.
pub fn exists(path: &Path) -> bool {
    path.exists()
}

/// Whether a regular file holds exactly these bytes.
pub fn holds(path: &Path, content: &[u8]) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|old| old == content)
}

/// The names in a folder, or `None` if the path is no folder.
pub fn names_in(folder: &Path) -> Result<Option<Vec<String>>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names = fs::read_dir(folder).and_then(|entries| entries.map(name).collect());
    names.map(Some).map_err(|error| Error::io(folder, error))
}

/// Passes on each line of a file of any size, with its number from 1. An endless line comes in pieces.
pub fn for_each_line(path: &Path, mut visit: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
    let failed = |error| Error::io(path, error);
    let (mut file, mut line) = (io::BufReader::new(fs::File::open(path).map_err(failed)?), Vec::new());
    for number in 1.. {
        line.clear();
        if file.by_ref().take(4 * limits::TEXT_BYTES as u64).read_until(b'\n', &mut line).map_err(failed)?
            == 0
        {
            break;
        }
        visit(number, &String::from_utf8_lossy(&line))?;
    }
    Ok(())
}

/// The absolute path as text, without `.` parts, for a script to hold.
pub fn absolute_text(path: &Path) -> Result<String> {
    let full = std::path::absolute(path).map_err(|error| Error::io(path, error))?;
    let text = full.components().collect::<PathBuf>().into_os_string().into_string();
    text.map_err(|_| Error::config("", "the path is not valid text").in_file(&full, None))
}

/// Makes a folder inside the draft that [`write_folder`] gives.
pub fn add_folder(path: &Path) -> Result<()> {
    fs::create_dir(path).map_err(|error| Error::io(path, error))
}

/// Writes a file inside such a draft, which nobody reads until it is whole.
pub fn add_file(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(|error| Error::io(path, error))
}

/// As [`add_file`], for a file that can be executed.
pub fn add_script(path: &Path, text: &str) -> Result<()> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o777);
    let file = options.write(true).create_new(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| Error::io(path, error))
}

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
pub fn write_folder(folder: &Path, last: &[&str], fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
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
