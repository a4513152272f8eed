//! Reads JSON, Hjson and YAML, as each library does or as the author meant them, and TOML.

mod document;
mod hjson;
mod pasted;
mod pyyaml;
pub(crate) mod trivia;
mod yaml;
pub mod yaml_scalar;

pub use document::{Children, Document, Duplicate, Member, Node, Span, SyntaxError};

use toml::Spanned;
use toml::de::DeTable;

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::source::Source;

/// The family of syntax that a file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// JSON, or on reading its superset Hjson.
    Json,
    /// YAML.
    Yaml,
}

impl Format {
    /// The format of that name.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "json" => Ok(Self::Json),
            "yaml" => Ok(Self::Yaml),
            _ => Err(Error::config("format", format!("must be \"json\" or \"yaml\", not {name:?}"))),
        }
    }

    /// The ending of a file name, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Yaml => "yaml",
        }
    }
}

/// Whose reading of a text to reproduce. The same file can mean different things to each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Hjson as its author meant it: `1.0` stays a float, and `"key": True` is a boolean.
    MeantJson,
    /// Python's `hjson`, which DeepSpeed uses.
    Hjson,
    /// Python's `json`, which Transformers and Accelerate use.
    StrictJson,
    /// YAML 1.2, with `_` allowed in numbers.
    MeantYaml,
    /// PyYAML's `safe_load`, which follows YAML 1.1.
    PyYaml,
}

impl Reader {
    /// The family of syntax that it reads.
    pub fn format(self) -> Format {
        match self {
            Self::MeantJson | Self::Hjson | Self::StrictJson => Format::Json,
            Self::MeantYaml | Self::PyYaml => Format::Yaml,
        }
    }
}

/// Parses text whose top level must be a map.
pub fn parse(text: &str, reader: Reader) -> Result<Document, SyntaxError> {
    let parsed = match reader.format() {
        Format::Json => hjson::parse(text, reader),
        Format::Yaml => yaml::parse(text, reader),
    };
    parsed.map_err(|error| pasted::explained(text, error))
}

/// Parses a TOML file.
pub fn parse_toml(source: &Source) -> Result<Spanned<DeTable<'_>>> {
    DeTable::parse(&source.text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let bare =
            SyntaxError { offset, path: KeyPath::root(), cause: error.message().into(), unsupported: false };
        let SyntaxError { offset, path, cause, .. } = pasted::explained(&source.text, bare);
        source.error_at(offset, &path, &cause)
    })
}
