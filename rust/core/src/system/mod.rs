//! The one door to the disk and to the installed packages.

pub mod atomic;
pub mod hub;
mod in_memory;
pub mod output;
pub mod queue;
pub mod quote;
mod remembered;
mod walk;

pub use in_memory::InMemory;
pub use remembered::Remembered;
pub use walk::files_under;

use std::fmt::Debug;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;
use crate::source::Source;
use crate::value::Map;

/// What reading a launch can see. A relative path starts at the current folder.
pub trait System: Debug + Send + Sync {
    fn read(&self, path: &Path) -> Result<Arc<Source>>;

    /// Whether it is a regular file. Opening anything else, such as a pipe, could block.
    fn is_file(&self, path: &Path) -> bool;

    fn is_folder(&self, path: &Path) -> bool;

    /// The names in a folder, sorted. One that cannot be listed has none.
    fn names_in(&self, folder: &Path) -> Vec<String>;

    /// The version of a package in the environment that trainconf runs in.
    fn installed(&self, _package: &str) -> Option<String> {
        None
    }

    /// What a Python program takes on its command line, as python/trainconf/_program describes it. It is never run.
    fn read_program(&self, _program: &PythonProgram) -> Option<Map> {
        None
    }
}

/// A Python program as a command starts it.
#[derive(Clone, Debug)]
pub struct PythonProgram<'a> {
    /// Its path, or its dotted name if it is a module.
    pub name: &'a str,
    pub is_module: bool,
    pub cwd: &'a Path,
    /// The folders of `PYTHONPATH`.
    pub python_path: Vec<&'a str>,
}

/// The real files, with no packages.
#[derive(Clone, Copy, Debug)]
pub struct Disk;

impl System for Disk {
    fn read(&self, path: &Path) -> Result<Arc<Source>> {
        read(path).map(Arc::new)
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }
}

/// The one name of a file that may be reached by several, or the path itself if there is no such file.
pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The path from the file system's root, without following links.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    std::path::absolute(path).map_err(|error| Error::io(path, error))
}

/// The path from the file system's root, without `..` and without following links.
pub fn normalised(path: &Path) -> PathBuf {
    let mut out = PathBuf::new();
    for part in absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        if part == Component::ParentDir { _ = out.pop() } else { out.push(part) }
    }
    out
}

/// The path without `.` parts and a closing slash, as messages show it.
pub fn tidy(path: &Path) -> PathBuf {
    let parts: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if parts.as_os_str().is_empty() { ".".into() } else { parts }
}

/// The name to show for a file that a script reaches by a detour, such as `../x/../y` or `$(pwd)/y`.
pub fn direct_name(path: &Path) -> PathBuf {
    if path.is_relative() && !path.components().any(|part| part == Component::ParentDir) {
        return tidy(path);
    }
    let full = normalised(path);
    let direct = full.strip_prefix(normalised(Path::new(""))).unwrap_or(&full);
    // Behind a link, `..` leads elsewhere than it reads.
    let is_better = direct.is_relative() || path.is_absolute();
    if is_better && canonical(direct) == canonical(path) { direct.to_owned() } else { tidy(path) }
}

/// Up to so many bytes from the start of a file.
pub fn first_bytes(path: &Path, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| {
            bytes.reserve(usize::try_from(file.metadata()?.len()).map_or(count, |size| size.min(count)) + 1);
            file.take(count as u64).read_to_end(&mut bytes)
        })
        .map_err(|error| Error::io(path, error))?;
    Ok(bytes)
}

/// Reads and decodes a file, refusing one past the size limit.
pub fn read(path: &Path) -> Result<Source> {
    let bytes = first_bytes(path, limits::FILE_BYTES + 1)?;
    if bytes.len() > limits::FILE_BYTES {
        return Err(Error::config("", limits::too_large()).in_file(path, None));
    }
    Source::decode(path, &bytes)
}

/// Reads a JSON, Hjson or YAML file as its author meant it.
pub fn load(path: impl AsRef<Path>) -> Result<Map> {
    Ok(read(path.as_ref())?.load()?.config)
}
