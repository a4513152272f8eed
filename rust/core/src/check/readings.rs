//! A file as its author meant it, beside the same file as its host will read it.

use super::CheckOptions;
use crate::error::Result;
use crate::launch::FileKind;
use crate::libraries::deepspeed::Host;
use crate::path::KeyPath;
use crate::read::{Document, Format, Reader, SyntaxError, parse};
use crate::schema::{self, Schema};
use crate::source::Source;
use crate::value::{Map, Value};

/// The two readings of a file.
#[derive(Debug)]
pub struct ParsedFile<'a> {
    /// The file.
    pub source: &'a Source,
    /// What kind of config it is.
    pub kind: FileKind,
    /// The library that reads it.
    pub host: Host,
    /// The parser that the host uses.
    pub reader: Reader,
    /// The host's reading.
    pub hosted: Result<Document, SyntaxError>,
    /// The author's meaning.
    pub meant: Result<Document, SyntaxError>,
    /// The config that the rules go on with: the host's, else the author's.
    pub config: Option<Map>,
    /// The values of a DeepSpeed config in YAML that PyYAML misreads: where, what is meant, and what it reads.
    pub misread: Vec<(KeyPath, Value, Value)>,
}

impl<'a> ParsedFile<'a> {
    pub(super) fn of(source: &'a Source, options: &CheckOptions) -> Result<Self> {
        let meant = parse(&source.text, source.meant_reader());
        // PyYAML accepts a few files whose meaning is refused, and those still have a kind.
        let fallback =
            (meant.is_err() && source.format == Format::Yaml).then(|| parse(&source.text, Reader::PyYaml));
        let (kind, host) = match fallback.as_ref().unwrap_or(&meant) {
            Ok(document) if FileKind::of(&document.config) == FileKind::Launcher => {
                (FileKind::Launcher, Host::Accelerate)
            }
            Ok(document) => (FileKind::DeepSpeed, options.hosts(&document.config)[0]),
            Err(_) => (FileKind::DeepSpeed, options.hosts(&Map::default())[0]),
        };
        let reader = match (source.format, host) {
            (Format::Yaml, _) => Reader::PyYaml,
            (Format::Json, Host::DeepSpeed) => Reader::Hjson,
            (Format::Json, _) => Reader::StrictJson,
        };
        let hosted = parse(&source.text, reader);
        // The host might take what no config here can hold, so there is no verdict.
        if let Some(error) = hosted.as_ref().err().filter(|error| error.unsupported) {
            return Err(source.syntax_error(error));
        }
        let mut misread = Vec::new();
        let config = match (&hosted, &meant) {
            (_, Ok(meant)) if meant.blank => None,
            (Ok(hosted), Ok(meant)) if reader == Reader::PyYaml && kind == FileKind::DeepSpeed => {
                let mut comparison = Comparison {
                    schema: options.release().schema,
                    path: KeyPath::root(),
                    misread: &mut misread,
                };
                comparison
                    .intended(&meant.config.clone().into(), &hosted.config.clone().into())
                    .as_map()
                    .cloned()
            }
            (Ok(document), _) | (_, Ok(document)) => Some(document.config.clone()),
            _ => None,
        };
        Ok(Self { source, kind, host, reader, hosted, meant, config, misread })
    }

    /// Whether the file is JSON or Hjson.
    pub fn is_json(&self) -> bool {
        self.source.format == Format::Json
    }

    /// Where the parts of the config are written.
    pub fn document(&self) -> Option<&Document> {
        self.hosted.as_ref().or(self.meant.as_ref()).ok()
    }
}

struct Comparison<'a> {
    schema: &'static Schema,
    path: KeyPath,
    misread: &'a mut Vec<(KeyPath, Value, Value)>,
}

impl Comparison<'_> {
    /// The author's value, except that `yes` and `no` under a flag are meant as PyYAML reads them.
    fn intended(&mut self, meant: &Value, read: &Value) -> Value {
        let mut descend = |step: &str, meant: &Value| {
            self.path.push(step);
            let value = self.intended(meant, read.child(step).unwrap_or(meant));
            self.path.pop();
            value
        };
        match meant {
            Value::Map(map) => Map::from_distinct(
                map.iter().map(|(key, value)| (key.clone(), descend(key, value))).collect(),
            )
            .into(),
            Value::List(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| descend(&at.to_string(), item))
                .collect::<Vec<_>>()
                .into(),
            _ if meant == read => meant.clone(),
            _ => {
                let is_flag =
                    |key: &schema::Key| matches!(key.kind, schema::ValueType::Bool | schema::ValueType::Any);
                if read.as_bool().is_some() && self.schema.find(&self.path.to_string()).is_none_or(is_flag) {
                    return read.clone();
                }
                self.misread.push((self.path.clone(), meant.clone(), read.clone()));
                meant.clone()
            }
        }
    }
}
