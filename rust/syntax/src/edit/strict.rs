//! Hjson and sloppy JSON as strict JSON, in the same layout.

use super::{parse, spell, verify};
use crate::error::Result;
use crate::read::{Children, Document, Format, Member, Node, Reader, Span, trivia};
use crate::value::Value;

/// The text as strict JSON that means what its author meant. Comments are dropped, and the layout is kept.
pub fn strict_json(text: &str) -> Result<String> {
    let document = parse(text, Reader::MeantJson)?;
    let mut changes = Survey::of(text, &document);
    for comment in comments(text, &changes.tokens) {
        changes.splices.push((with_its_space(text, comment), String::new()));
    }
    changes.splices.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut out, mut at) = (String::with_capacity(text.len()), 0);
    for (span, new) in &changes.splices {
        out.extend([&text[at..span.start.max(at)], new]);
        at = at.max(span.end);
    }
    out.push_str(&text[at..]);
    if !text[document.root.span.clone()].starts_with('{') {
        let newline = spell::newline_of(text);
        let entries = spell::reindent([newline, out.trim()].concat(), "", spell::unit_of(text, Format::Json));
        out = ["{", entries.trim_end(), newline, "}", newline].concat();
    }
    verify(&out, Reader::StrictJson, &document.config)?;
    Ok(out)
}

/// Whether Hjson text holds a comment, which [`strict_json`] would drop. Unreadable text may hold one.
pub fn has_comments(text: &str) -> bool {
    let tokens = parse(text, Reader::MeantJson).map(|document| Survey::of(text, &document).tokens);
    comments(text, &tokens.unwrap_or_default()).next().is_some()
}

/// The keys and scalars of a text, in order, and what must change in them and in the commas.
struct Survey<'a> {
    text: &'a str,
    tokens: Vec<Span>,
    splices: Vec<(Span, String)>,
}

impl<'a> Survey<'a> {
    fn of(text: &'a str, document: &Document) -> Self {
        let mut survey = Self { text, tokens: Vec::new(), splices: Vec::new() };
        survey.node(&document.root);
        document.duplicates.iter().for_each(|twice| survey.member(&twice.earlier));
        survey.tokens.sort_by_key(|token| token.start);
        survey
    }

    fn member(&mut self, member: &Member) {
        self.token(&member.key_span, &member.key.clone().into());
        self.entry(&member.node);
    }

    fn entry(&mut self, node: &Node) {
        self.node(node);
        let skip = |at| trivia::skip(self.text, at, Format::Json);
        let closes = |at: usize| self.text[at..].chars().next().is_none_or(|next| matches!(next, '}' | ']'));
        let next = skip(node.span.end);
        if !self.text[next..].starts_with(',') {
            self.splices.extend((!closes(next)).then(|| (node.span.end..node.span.end, ",".to_owned())));
        } else if closes(skip(next + 1)) {
            self.splices.push((next..next + 1, String::new()));
        }
    }

    fn node(&mut self, node: &Node) {
        match &node.children {
            Children::None => self.token(&node.span, &node.value),
            Children::Items(items) => items.iter().for_each(|item| self.entry(item)),
            Children::Members(members) => members.iter().for_each(|member| self.member(member)),
        }
    }

    fn token(&mut self, span: &Span, value: &Value) {
        self.tokens.push(span.clone());
        let written = &self.text[span.clone()];
        let is_strict = match value {
            Value::Text(_) => written.starts_with('"') && !written.contains("\\'"),
            Value::Int(_) | Value::Float(_) => {
                parse(&format!("{{\"\":{written}}}"), Reader::StrictJson).is_ok()
            }
            _ => false,
        };
        if !is_strict {
            self.splices.push((span.clone(), spell::scalar(value, Format::Json, Some('"'))));
        }
    }
}

fn comments(text: &str, tokens: &[Span]) -> impl Iterator<Item = Span> {
    let mut tokens = tokens.iter().peekable();
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < text.len() {
            if let Some(token) = tokens.next_if(|token| token.start <= at) {
                at = at.max(token.end);
            } else if let Some(end) = trivia::comment_end(text, at, Format::Json) {
                return Some(std::mem::replace(&mut at, end)..end);
            } else {
                at += 1;
            }
        }
        None
    })
}

/// A comment with the space that only it needed: its whole line, if it stands alone.
fn with_its_space(text: &str, comment: Span) -> Span {
    let start = text[..comment.start].trim_end_matches([' ', '\t']).len();
    let end = trivia::blanks_end(text, comment.end);
    let starts_line = start == 0 || text[..start].ends_with(['\r', '\n']);
    match trivia::break_end(text, end) {
        Some(next_line) if starts_line => start..next_line,
        None if end < text.len() => comment.start..end,
        _ => start..end,
    }
}
