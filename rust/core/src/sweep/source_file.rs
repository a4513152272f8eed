//! A parsed sweep file, which gives errors their line.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::read::Document;
use crate::source::Source;
use crate::value::Map;
use crate::{system, typed};

pub(super) struct SourceFile {
    source: Source,
    document: Document,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::of(system::read(path)?)
    }

    pub fn of(source: Source) -> Result<Self> {
        Ok(Self { document: source.load()?, source })
    }

    pub fn content(&self) -> &Map {
        &self.document.config
    }

    /// The value under a key, as a type.
    pub fn get<T: DeserializeOwned>(&self, key: impl Into<KeyPath>) -> Result<T> {
        typed::from_file(&self.source, &self.document, key)
    }

    pub fn error(&self, key: &KeyPath, cause: impl AsRef<str>) -> Error {
        self.source.error_at(self.offset(key), key, cause.as_ref())
    }

    /// Gives an error from elsewhere the line of a key.
    pub fn locate<T>(&self, key: &KeyPath, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.in_file(&self.source.path, Some(self.source.position(self.offset(key)))))
    }

    fn offset(&self, key: &KeyPath) -> usize {
        self.document.span_of(key, false).start
    }
}
