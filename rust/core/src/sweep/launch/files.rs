//! A launch's files in memory, and what `check` reads from them.

use std::sync::Arc;

use super::copy::file_names;
use crate::edit::{self, Edit};
use crate::error::{Error, Result};
use crate::finding::{Change, TextEdit};
use crate::launch::{FileKind, Input, Launch, LaunchOptions};
use crate::source::Source;
use crate::system::{self, InMemory};
use crate::value::Map;

/// A launch's files, and how they are read.
#[derive(Clone, Debug)]
pub(in crate::sweep) struct Files {
    pub(super) entry: Arc<Source>,
    /// The other files whose text differs from the disk's.
    pub(super) edited: Vec<Source>,
    /// Which of the entry's launches is swept.
    pub(super) launch: usize,
    pub(super) options: LaunchOptions,
}

/// A launch's files as `check` reads them.
pub(in crate::sweep) struct Reading {
    pub input: Input,
    pub options: LaunchOptions,
    pub launch: usize,
}

impl Reading {
    pub fn launch(&self) -> &Launch {
        &self.input.launches[self.launch]
    }

    /// The content of a launcher file or a recipe, and for a script that of its DeepSpeed config.
    pub fn config(&self) -> Map {
        let launch = self.launch();
        let config = match self.input.kind {
            FileKind::Script => launch.deepspeed.as_ref().map(|deepspeed| deepspeed.config.clone()),
            _ => launch.files.first().and_then(|file| Some(file.meant.as_ref().ok()?.config.clone())),
        };
        config.unwrap_or_default()
    }
}

impl Files {
    pub fn read(&self) -> Result<Reading> {
        let reading = self.read_any()?;
        if self.launch >= reading.input.launches.len() {
            let error = Error::config("", "with some of the swept values it starts no training");
            return Err(error.in_file(&self.entry.path, None));
        }
        Ok(reading)
    }

    /// Their names in a run's folder, the entry first.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(file_names(self.read()?.launch(), &self.entry))
    }

    pub(super) fn read_any(&self) -> Result<Reading> {
        let mut system = InMemory::above(Arc::clone(&self.options.system));
        self.edited.iter().chain([&*self.entry]).for_each(|source| system.put(source.clone()));
        let options = LaunchOptions { system: Arc::new(system), ..self.options.clone() };
        Ok(Reading {
            input: Input::of_source(Arc::clone(&self.entry), &options)?,
            options,
            launch: self.launch,
        })
    }

    /// Gives one of the files another text.
    pub(super) fn put(&mut self, mut source: Source) {
        source.path = system::absolute(&source.path).unwrap_or(source.path);
        if source.path == self.entry.path {
            self.entry = Arc::new(source);
        } else {
            self.edited.push(source);
        }
    }

    pub(super) fn edit_script(&mut self, edits: Vec<TextEdit>) {
        if let Some(edited) = Change::Text(edits).applied_to(&self.entry) {
            self.put(edited);
        }
    }
}

pub(super) fn with_edits(source: &Source, edits: &[Edit]) -> Result<Source> {
    let text = edit::rewrite(&source.text, source.meant_reader(), edits);
    Ok(source.with_text(text.map_err(|error| error.in_file(&source.path, None))?))
}
