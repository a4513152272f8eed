//! The one error type.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::text::{brief, printable};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A config or an argument is wrong.
    #[error("{0}")]
    Config(Box<Fault>),
    /// The file system refused.
    #[error("{}: {source}", printable(&path.to_string_lossy()))]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
}

/// What is wrong, and where.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    /// The dotted key or the argument at fault; empty for the whole config.
    pub key: String,
    /// What stands before the cause in place of the key, if the cause names the key itself. It may be empty.
    pub heading: Option<String>,
    /// What is wrong with it.
    pub cause: String,
    /// The file that holds it.
    pub file: Option<PathBuf>,
    /// Line and column in that file, from 1.
    pub position: Option<(usize, usize)>,
}

impl Error {
    /// A fault in the value of a key or an argument. An empty key means the whole config.
    pub fn config(key: impl fmt::Display, cause: impl Into<String>) -> Self {
        Self::Config(Box::new(Fault { key: key.to_string(), cause: cause.into(), ..Fault::default() }))
    }

    /// A failure of the file system at a path.
    pub fn io(path: &Path, source: std::io::Error) -> Self {
        Self::Io { path: path.to_owned(), source }
    }

    /// The same error, placed in a file unless it already is.
    pub fn in_file(mut self, file: &Path, position: Option<(usize, usize)>) -> Self {
        if let Self::Config(fault) = &mut self
            && fault.file.is_none()
        {
            fault.file = Some(file.to_owned());
            fault.position = position;
        }
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}:", printable(&file.to_string_lossy()))?;
            if let Some((line, column)) = self.position {
                write!(f, "{line}:{column}:")?;
            }
            f.write_str(" ")?;
        }
        let heading = self.heading.as_ref().unwrap_or(&self.key);
        if !heading.is_empty() {
            write!(f, "{}: ", brief(heading))?;
        }
        for (index, line) in self.cause.split('\n').enumerate() {
            write!(f, "{}{}", if index > 0 { "\n" } else { "" }, printable(line))?;
        }
        Ok(())
    }
}
