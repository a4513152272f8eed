//! Builds a document from YAML events, with anchors, merge keys and limits on their expansion.

use std::borrow::Cow;

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, StructureStyle, Tag};

use super::{
    Children, Document, Duplicate, Format, Member, Node, Reader, Span, SyntaxError, pasted, pyyaml, trivia,
    yaml_scalar,
};
use crate::limits::{self, Size};
use crate::path::KeyPath;
use crate::text::brief;
use crate::value::{Text, Value};

type Parsed<T> = Result<T, SyntaxError>;

/// Each comment that touches a closing quote or bracket costs another pass over the text.
const TOUCHING_COMMENTS: usize = 32;

pub(super) fn parse(text: &str, reader: Reader) -> Parsed<Document> {
    let mut text = Cow::Borrowed(text);
    // PyYAML takes `'no'# why`, which YAML does not. Blanking the comment keeps every offset.
    for _ in 0..TOUCHING_COMMENTS {
        match build(&text, reader) {
            Err(error) if error.unsupported && text[error.offset..].starts_with('#') => {
                let comment = error.offset..trivia::line_end(&text, error.offset);
                text.to_mut().replace_range(comment.clone(), &" ".repeat(comment.len()));
            }
            built => return built,
        }
    }
    build(&text, reader)
}

fn build(text: &str, reader: Reader) -> Parsed<Document> {
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let mut builder = Builder {
        text,
        events: Parser::new_from_str_with_options(text, options),
        reader,
        path: KeyPath::root(),
        anchors: HashMap::default(),
        duplicates: Vec::new(),
        size: Size::default(),
        offset: 0,
    };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => break,
            (event, span) if event.is_node() && root.is_none() => root = Some(builder.node(event, span)?),
            // A closing `---` starts an empty document, which only PyYAML minds.
            (Event::Scalar { .. }, span) if span.is_empty() && reader == Reader::MeantYaml => {}
            (event, _) if event.is_node() => {
                return Err(builder.error("the file holds a second YAML document; a config is one"));
            }
            _ => {}
        }
    }
    if reader == Reader::PyYaml {
        pyyaml::accept(text)?;
    }
    match root {
        Some(root) if !root.value.is_null() => Document::new(root, builder.duplicates),
        _ => Ok(Document::blank()),
    }
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    reader: Reader,
    path: KeyPath,
    /// Finished anchors, with the size and the depth that each use adds.
    anchors: HashMap<usize, (Value, Size, usize)>,
    duplicates: Vec<Duplicate>,
    size: Size,
    /// The start of the latest event.
    offset: usize,
}

impl<'a> Builder<'a> {
    fn error(&self, cause: impl Into<String>) -> SyntaxError {
        SyntaxError { offset: self.offset, path: self.path.clone(), cause: cause.into(), unsupported: false }
    }

    fn unsupported(&self, cause: String) -> SyntaxError {
        SyntaxError { unsupported: true, ..self.error(cause) }
    }

    fn next(&mut self) -> Parsed<(Event<'a>, Span)> {
        match self.events.next_event() {
            Some(Ok((event, span))) => {
                let span = span.byte_range().filter(|span| self.text.get(span.clone()).is_some());
                let span = span.unwrap_or(self.offset..self.offset);
                self.offset = span.start;
                Ok((event, span))
            }
            Some(Err(error)) => {
                let offset = error.marker().byte_offset().filter(|at| self.text.is_char_boundary(*at));
                self.offset = offset.unwrap_or(self.offset);
                Err(match error.kind() {
                    ErrorKind::TabInBlockIndentation
                    | ErrorKind::TabInIndentation
                    | ErrorKind::TabNotAllowed => {
                        self.error("YAML is indented with spaces, and this line has a tab")
                    }
                    // PyYAML reads these, so they are no fault of the file.
                    kind @ (ErrorKind::CommentNotSeparated
                    | ErrorKind::PlainScalarStartsWithDashFlowIndicator) => {
                        self.unsupported(kind.to_string())
                    }
                    ErrorKind::FlowMappingValueAdjacentCollection => {
                        self.unsupported("put a space between the colon and the bracket".into())
                    }
                    ErrorKind::RecursionLimitExceeded => self.unsupported(limits::too_deep()),
                    kind => self.error(format!("invalid YAML: {kind}")),
                })
            }
            None => Err(self.error("the file ends too soon; it may be cut short")),
        }
    }

    fn grow(&mut self, by: Size, depth: usize) -> Parsed<()> {
        if self.path.steps().len() + depth > limits::DEPTH {
            return Err(self.unsupported(limits::too_deep()));
        }
        self.size.add(by.values, by.text_bytes).map_err(|cause| self.unsupported(cause))
    }

    fn node(&mut self, event: Event<'a>, span: Span) -> Parsed<Node> {
        let (anchor, before) = (event.anchor_id(), self.size);
        let tag = self.core_tag(event.tag())?;
        let text_bytes = event.scalar().map_or(0, |(text, _)| text.len());
        let opens = matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. });
        self.grow(Size { values: 1, text_bytes }, usize::from(opens))?;
        if let Some(tag) = tag.as_deref().filter(|tag| opens != matches!(*tag, "map" | "seq")) {
            return Err(self.error(format!("the value does not fit its tag !!{tag}")));
        }
        let node = match event {
            Event::Scalar { value, style, .. } => {
                Node::leaf(span, self.scalar(&value, style, tag.as_deref())?)
            }
            Event::SequenceStart { style, .. } => self.list(span.start, style)?,
            Event::MappingStart { style, .. } => self.map(span.start, style)?,
            Event::Alias { anchor_id, .. } => {
                let Some((value, size, depth)) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(
                        self.unsupported("this alias is inside its own anchor, which is a cycle".into())
                    );
                };
                self.grow(size, depth)?;
                Node::leaf(span, value)
            }
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            let size = Size {
                values: self.size.values - before.values,
                text_bytes: self.size.text_bytes - before.text_bytes,
            };
            self.anchors.insert(anchor, (node.value.clone(), size, node.value.depth()));
        }
        Ok(node)
    }

    /// The whole text of a value that follows `from` and its `:` or `-`. The parser's own spans leave out
    /// the first dash of some lists and the header of a block scalar, and put an empty value before its colon.
    fn written_span(&self, event: &Event<'a>, span: Span, from: usize, mark: char) -> Span {
        let text = self.text;
        let skip = |at| trivia::skip(text, at, Format::Yaml);
        let mark_at = skip(from);
        if !text.get(mark_at..).is_some_and(|rest| rest.starts_with(mark)) {
            return span;
        }
        let mut opener_end = mark_at + 1;
        while let Some(end) = trivia::property_end(text, skip(opener_end)).filter(|end| *end <= span.start) {
            opener_end = end;
        }
        let start = skip(opener_end).min(span.start);
        match event {
            Event::Scalar { style: ScalarStyle::Plain { .. }, .. } if span.is_empty() => {
                opener_end..opener_end
            }
            Event::Scalar { style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, .. } => {
                let content = text[start..span.end].trim_end_matches([' ', '\t', '\r', '\n']);
                start..trivia::blanks_end(text, start + content.len())
            }
            Event::SequenceStart { style: StructureStyle::Block, .. } => start..start,
            _ => span,
        }
    }

    fn core_tag(&self, tag: Option<&Tag>) -> Parsed<Option<String>> {
        let Some(tag) = tag else { return Ok(None) };
        match tag.core_suffix() {
            Some(name @ ("str" | "int" | "float" | "bool" | "null" | "map" | "seq")) => {
                Ok(Some(name.to_owned()))
            }
            _ => {
                let tag = tag.original();
                let pyyaml_knows =
                    ["!", "!!binary", "!!timestamp", "!!set", "!!omap", "!!pairs"].contains(&&*tag);
                let error = self.error(format!("the tag {} is not plain data", brief(&tag)));
                Err(SyntaxError { unsupported: pyyaml_knows, ..error })
            }
        }
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&str>) -> Parsed<Value> {
        let read = match tag {
            Some("str") => return Ok(text.into()),
            None if !matches!(style, ScalarStyle::Plain { .. }) => return Ok(text.into()),
            None | Some("bool") if self.reader == Reader::PyYaml => yaml_scalar::pyyaml,
            _ => yaml_scalar::meant,
        };
        match (tag, read(text).map_err(|cause| self.unsupported(cause))?) {
            (Some("float"), Value::Int(number)) => Ok(Value::Float(number as f64)),
            (None, value)
            | (Some("float"), value @ Value::Float(_))
            | (Some("int"), value @ Value::Int(_))
            | (Some("bool"), value @ Value::Bool(_))
            | (Some("null"), value @ Value::Null) => Ok(value),
            (Some(tag), value) => Err(self.error(format!("{value} does not fit its tag !!{tag}"))),
        }
    }

    fn list(&mut self, start: usize, style: StructureStyle) -> Parsed<Node> {
        let mut items: Vec<Node> = Vec::new();
        loop {
            let (event, mut span) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok(Node::list(extent(start, style, items.last(), span), items));
            }
            if style == StructureStyle::Block {
                span = self.written_span(&event, span, items.last().map_or(start, |last| last.span.end), '-');
            }
            self.path.push(items.len().to_string());
            items.push(self.node(event, span)?);
            self.path.pop();
        }
    }

    fn map(&mut self, start: usize, style: StructureStyle) -> Parsed<Node> {
        let (mut inherited, mut own): (Vec<Member>, Vec<Member>) = Default::default();
        let mut last: Option<Node> = None;
        loop {
            let (event, key_span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                let span = extent(start, style, last.as_ref(), key_span);
                inherited.append(&mut own);
                return Ok(Node::map(span, inherited, &self.path, &mut self.duplicates));
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, key_span.clone())?;
            self.path.push(key.clone());
            let (event, span) = self.next()?;
            let span = self.written_span(&event, span, key_span.end, ':');
            let node = self.node(event, span)?;
            last = Some(Node::leaf(node.span.start..node.span.end.max(key_span.end), Value::Null));
            if merges {
                self.inherit(&node.value, &key_span, &mut inherited)?;
            } else {
                own.push(Member { key, key_span, node, inherited: false });
            }
            self.path.pop();
        }
    }

    fn key(&mut self, event: Event<'a>, span: Span) -> Parsed<Text> {
        let spelling = event.scalar().map(|(text, _)| Text::from(text));
        if event.is_node() && spelling.is_none() && !event.is_alias() {
            return Err(self.error("a key must be text, not a map or a list"));
        }
        let first = self.text[span.clone()].chars().next();
        if first.is_none() {
            return Err(self.error("a key is missing before `:`"));
        }
        if let Some(found) = first.and_then(pasted::lookalike).filter(|_| self.reader == Reader::MeantYaml) {
            return Err(self.unsupported(format!("the key starts with {found}")));
        }
        match (self.node(event, span)?.value, spelling) {
            (Value::Text(key), _) => Ok(key),
            // PyYAML makes a boolean of `on`, but the file loads, and no library knows such a key.
            (_, Some(spelling)) if self.reader == Reader::PyYaml => Ok(spelling),
            (other, _) => Err(self.unsupported(format!("a key must be text, not {other}; put it in quotes"))),
        }
    }

    /// Of several merged maps the first wins, so they are added last to first.
    fn inherit(&self, merged: &Value, span: &Span, members: &mut Vec<Member>) -> Parsed<()> {
        for source in merged.as_list().unwrap_or(std::slice::from_ref(merged)).iter().rev() {
            let source = source.as_map().ok_or_else(|| self.error("`<<` needs a map or a list of maps"))?;
            members.extend(source.iter().map(|(key, value)| Member {
                key: key.clone(),
                key_span: span.clone(),
                node: Node { span: span.clone(), value: value.clone(), children: Children::None },
                inherited: true,
            }));
        }
        Ok(())
    }
}

/// A block ends with its last value; its closing event lies at whatever comes next.
fn extent(start: usize, style: StructureStyle, last: Option<&Node>, closer: Span) -> Span {
    let end = last.filter(|_| style == StructureStyle::Block).map_or(closer.end, |last| last.span.end);
    start..end.max(start)
}
