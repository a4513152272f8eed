//! Files and folders that trainconf writes, and may read again later.

use std::fs;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::atomic;
use crate::error::{Error, Result};
use crate::limits;

/// As long as `submit.sh` waits for a folder's lock.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Whether anything has this name.
pub fn exists(path: &Path) -> bool {
    path.exists()
}

/// Whether it is a regular file.
pub fn is_file(path: &Path) -> bool {
    path.is_file()
}

/// The text of a regular file, if there is one that can be read.
pub fn text_of(path: &Path) -> Option<String> {
    path.is_file().then(|| fs::read_to_string(path).ok())?
}

/// The first line of a regular file, or the start of one that is very long.
pub fn first_line(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| fs::File::open(path).ok())??;
    io::BufReader::new(file.take(limits::TEXT_BYTES as u64)).lines().next()?.ok()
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
pub fn add_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, content).map_err(|error| Error::io(path, error))
}

/// As [`add_file`], to the end of a file that is there.
pub fn append(path: &Path, text: &str) -> Result<()> {
    let file = fs::OpenOptions::new().append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| Error::io(path, error))
}

/// As [`add_file`], with the content of another file.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).map(drop).map_err(|error| Error::io(to, error))
}

/// Gives a file another name, in one step.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(|error| Error::io(to, error))
}

/// As [`add_file`], for a file that can be executed.
pub fn add_script(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o777);
    let file = options.write(true).create_new(true).open(path);
    file.and_then(|mut file| file.write_all(content.as_ref())).map_err(|error| Error::io(path, error))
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
/// are ready, those whose names end as in `last` at the end and in that order. Just before, `join` can adapt the
/// draft to what the folder holds, which no other writer changes meanwhile.
pub fn write_folder(
    folder: &Path,
    last: &[&str],
    fill: impl FnOnce(&Path) -> Result<()>,
    join: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    probe_folder(folder)?;
    let failed = |error| Error::io(folder, error);
    let full = std::path::absolute(folder).map_err(failed)?;
    let home = if full.is_dir() { &full } else { full.parent().unwrap_or(&full) };
    atomic::in_folder(home, || {
        let hidden = hidden_in(home, folder)?;
        let draft = hidden.path().join("draft");
        // The draft will be gone by the time that the user reads the message.
        let of_folder = |error| match error {
            Error::Io { path, source } if path.starts_with(&draft) => failed(source),
            other => other,
        };
        fs::create_dir(&draft).map_err(failed)?;
        fill(&draft).map_err(of_folder)?;
        if !full.is_dir() {
            match fs::rename(&draft, &full) {
                // Another process has just made the folder.
                Err(_) if full.is_dir() => {}
                outcome => return outcome.map_err(failed),
            }
        }
        let _held = lock(&full).map_err(failed)?;
        join(&draft).map_err(of_folder)?;
        move_into(&draft, &full, last).map_err(failed)
    })
}

/// Waits for the lock that writers of a folder and its `submit.sh` share. It ends with the file or the process.
fn lock(folder: &Path) -> io::Result<Option<fs::File>> {
    let Ok(file) = fs::File::open(folder) else { return Ok(None) };
    let start = Instant::now();
    // Any other error comes from a file system without locks.
    while matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        if start.elapsed() > LONGEST_WAIT {
            return Err(io::Error::other("another process is writing or submitting this folder"));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(Some(file))
}

fn move_into(from: &Path, to: &Path, last: &[&str]) -> io::Result<()> {
    if !from.is_dir() {
        // Replacing an equal file could hand a stale handle to a rank that is reading it over NFS.
        let is_equal = fs::read(to).is_ok_and(|old| fs::read(from).is_ok_and(|new| old == new));
        return if is_equal { Ok(()) } else { fs::rename(from, to) };
    }
    if !to.is_dir() {
        match fs::rename(from, to) {
            // A running task has just made the folder.
            Err(_) if to.is_dir() => {}
            outcome => return outcome,
        }
    }
    let mut names =
        fs::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| last.iter().position(|late| name.as_encoded_bytes().ends_with(late.as_bytes())));
    names.iter().try_for_each(|name| move_into(&from.join(name), &to.join(name), &[]))
}
