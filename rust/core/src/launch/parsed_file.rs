//! A config file as its author meant it, beside the same file as its host will read it.

use std::sync::Arc;

use super::FileKind;
use crate::error::Result;
use crate::finding::{Holder, KeyedFile, Origin};
use crate::libraries::deepspeed::Host;
use crate::path::KeyPath;
use crate::read::{Document, Format, Reader, SyntaxError, parse};
use crate::schema::{self, Schema};
use crate::source::Source;
use crate::value::{Map, Value};

pub(super) type Parsed = Result<Arc<Document>, SyntaxError>;

#[derive(Debug)]
pub struct ParsedFile {
    pub source: Arc<Source>,
    pub kind: FileKind,
    /// The library that reads it.
    pub host: Host,
    /// The parser that the host uses.
    pub reader: Reader,
    /// The host's reading.
    pub hosted: Parsed,
    /// The author's meaning.
    pub meant: Parsed,
    /// The config that the rules go on with: the host's, else the author's.
    pub config: Option<Map>,
    /// The values of a DeepSpeed config in YAML that PyYAML misreads: where, what is meant, and what it reads.
    pub misread: Vec<(KeyPath, Value, Value)>,
    /// The parser that refuses a repeated key, if the one in use does.
    pub refuses_repeats: Option<&'static str>,
    pub holder: Holder,
}

/// Parses a file as its author meant it.
pub(super) fn parse_as_meant(source: &Source) -> Parsed {
    parse(&source.text, source.meant_reader()).map(Arc::new)
}

impl ParsedFile {
    /// Parses a file as its host does. `meant` comes from [`parse_as_meant`], and `schema` is DeepSpeed's.
    pub(super) fn new(
        source: Arc<Source>,
        meant: Parsed,
        kind: FileKind,
        host: Host,
        schema: &'static Schema,
    ) -> Result<Self> {
        let reader = match (source.format, host) {
            (Format::Yaml, _) => Reader::PyYaml,
            (Format::Json, Host::DeepSpeed) => Reader::Hjson,
            (Format::Json, _) => Reader::StrictJson,
        };
        let hosted = parse(&source.text, reader).map(Arc::new);
        // The host might take what no config here can hold, so there is no verdict.
        if let Some(error) = hosted.as_ref().err().filter(|error| error.unsupported) {
            return Err(source.syntax_error(error));
        }
        let mut misread = Vec::new();
        let config = match (&hosted, &meant) {
            (_, Ok(meant)) if meant.blank => None,
            (Ok(hosted), Ok(meant)) if reader == Reader::PyYaml && kind == FileKind::DeepSpeed => {
                let mut comparison = Comparison { schema, path: KeyPath::root(), misread: &mut misread };
                comparison
                    .intended(&meant.config.clone().into(), &hosted.config.clone().into())
                    .as_map()
                    .cloned()
            }
            (Ok(document), _) | (_, Ok(document)) => Some(document.config.clone()),
            _ => None,
        };
        let document = hosted.as_ref().or(meant.as_ref()).ok().cloned();
        let holder = Holder::File(Arc::new(KeyedFile { source: Arc::clone(&source), document }));
        let refuses_repeats = (reader == Reader::Hjson).then_some("DeepSpeed");
        Ok(Self { source, kind, host, reader, hosted, meant, config, misread, refuses_repeats, holder })
    }

    /// Whether the file is JSON or Hjson.
    pub fn is_json(&self) -> bool {
        self.source.format == Format::Json
    }

    /// Where the parts of the config are written.
    pub fn document(&self) -> Option<&Document> {
        self.hosted.as_deref().or(self.meant.as_deref()).ok()
    }

    /// A key of the file; the root for the whole of it.
    pub fn origin(&self, path: KeyPath) -> Origin {
        Origin::new(self.holder.clone(), path)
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
