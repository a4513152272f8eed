//! What the axes of a sweep are laid over.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::edit::{self, Edit};
use crate::error::{Error, Result};
use crate::identity::saved::saved_text;
use crate::launch::{FileKind, is_script};
use crate::read::Format;
use crate::source::Source;
use crate::value::Map;
use crate::{overrides, system};

/// What the axes of a sweep are laid over.
#[derive(Clone, Debug)]
pub enum Base {
    /// A DeepSpeed config, and the file that it was read from.
    Config(Map, Option<PathBuf>),
    /// A script, a recipe or a launcher file, and any files whose text is to count in place of what is on disk.
    Launch(Arc<Source>, Vec<Arc<Source>>),
}

impl Base {
    /// A launcher config or a recipe counts as a file in the current folder.
    pub fn of_config(config: Map) -> Result<Self> {
        let name = match kind_of(&config) {
            FileKind::Launcher => "accelerate.yaml",
            FileKind::Recipe(_) => "recipe.yaml",
            _ => return Ok(config.into()),
        };
        Self::of_launch(Source::decode(Path::new(name), saved_text(&config, Format::Yaml)?.as_bytes())?)
    }

    /// Reads a file of any kind that can be swept.
    pub fn load(path: &Path) -> Result<Self> {
        Self::of_source(system::read(path)?)
    }

    pub(super) fn of_source(source: Source) -> Result<Self> {
        if !is_script(&source) {
            let config = source.load()?.config;
            if kind_of(&config) == FileKind::DeepSpeed {
                return Ok(Self::Config(config, Some(system::canonical(&source.path))));
            }
        }
        Self::of_launch(source)
    }

    fn of_launch(mut source: Source) -> Result<Self> {
        source.path = system::absolute(&source.path)?;
        Ok(Self::Launch(Arc::new(source), Vec::new()))
    }

    /// Its keys, of which a script has none.
    pub(super) fn content(&self) -> Result<Map> {
        match self {
            Self::Config(config, _) => Ok(config.clone()),
            Self::Launch(source, _) if is_script(source) => Ok(Map::default()),
            Self::Launch(source, _) => Ok(source.load()?.config),
        }
    }

    /// The base after an override of the form `~key`.
    pub(super) fn without(self, deletion: &str) -> Result<Self> {
        if matches!(&self, Self::Launch(source, _) if is_script(source)) {
            return Err(Error::config(
                deletion,
                "a script has no keys; leave a flag out with trainer.NAME=null",
            ));
        }
        let rest = self.content()?.with_override(deletion)?;
        let (source, held) = match self {
            Self::Config(_, file) => return Ok(Self::Config(rest, file)),
            Self::Launch(source, held) => (source, held),
        };
        let removal = Edit::Remove(overrides::split(&deletion[1..])?.0);
        let text = edit::rewrite(&source.text, source.meant_reader(), &[removal])?;
        Ok(Self::Launch(Arc::new(source.with_text(text)), held))
    }
}

/// A DeepSpeed config may hold a program's own keys, which would make a recipe of it.
fn kind_of(config: &Map) -> FileKind {
    match FileKind::of(config) {
        FileKind::Recipe(_) if config.get("train_batch_size").is_some() => FileKind::DeepSpeed,
        FileKind::Other => FileKind::DeepSpeed,
        kind => kind,
    }
}

impl From<Map> for Base {
    fn from(config: Map) -> Self {
        Self::Config(config, None)
    }
}
