//! Cuts the text of a map or a list into entries, each with its comments, and notes the style they share.

use foldhash::HashMap;

use super::spell::SectionStyle;
use crate::read::{Children, Document, Format, Member, Node, Reader, Span, trivia};

/// Where one entry is written. The offsets rise in the order of the fields.
pub(super) struct EntrySpans<'a> {
    /// The start of the blank lines and comments before the entry that belong to no entry.
    pub gap: usize,
    /// The start of the line break before the entry, the comments right above it, and its indentation.
    pub lead: usize,
    /// The key, a block list's dash, or nothing.
    pub key: Span,
    /// The value. A YAML block starts at the end of the key's line.
    pub value: Span,
    pub comma: Option<usize>,
    /// The end of the comment that follows on the same line.
    pub end: usize,
    /// The index of the entry or item in the value.
    pub index: usize,
    /// A later occurrence of the key overrides this one.
    pub overridden: bool,
    pub node: &'a Node,
}

/// Where a map or a list is written, and each of its entries.
pub(super) struct SectionLayout<'a> {
    pub node: &'a Node,
    pub whole: Span,
    /// The text between the brackets.
    pub inner: Span,
    /// The entries, in the order of the text.
    pub places: Vec<EntrySpans<'a>>,
    /// For each index in the value, its place. A key that a YAML merge brings in has none.
    pub place_of: Vec<Option<usize>>,
    pub style: SectionStyle,
}

/// A text with its syntax tree, from which the layout of each section is worked out.
pub(super) struct Page<'a> {
    pub text: &'a str,
    pub format: Format,
    pub root: &'a Node,
    /// YAML's brackets and strict JSON need every comma.
    needs_commas: bool,
    /// For the start of a repeated key, the occurrence before it.
    overrides: HashMap<usize, &'a Member>,
}

impl<'a> Page<'a> {
    pub fn new(text: &'a str, reader: Reader, document: &'a Document) -> Self {
        Self {
            text,
            format: reader.format(),
            root: &document.root,
            needs_commas: !matches!(reader, Reader::MeantJson | Reader::Hjson),
            overrides: document.duplicates.iter().map(|twice| (twice.later.start, &twice.earlier)).collect(),
        }
    }

    /// Text between offsets. Exotic YAML can put them out of order; the check of the result then refuses it.
    pub fn cut(&self, span: Span) -> &'a str {
        self.text.get(span).unwrap_or_default()
    }

    pub fn rest(&self, at: usize) -> &'a str {
        self.cut(at..self.text.len())
    }

    pub fn has_brackets(&self, node: &Node) -> bool {
        self.cut(node.span.clone()).starts_with(['{', '['])
    }

    /// The style of a file that has no entry to imitate.
    pub fn plain_style(&self) -> SectionStyle {
        let block = self.format == Format::Yaml;
        let quote = (!block).then_some('"');
        SectionStyle { block, multiline: true, indent: String::new(), quote, commas: !block, tight: false }
    }

    /// The layout of a node whose text is `whole`, inside a section of the style `outer`.
    pub fn layout(
        &self,
        node: &'a Node,
        whole: Span,
        outer: &SectionStyle,
        unit: &str,
    ) -> Option<SectionLayout<'a>> {
        let bracketed = self.has_brackets(node);
        let block = self.format == Format::Yaml && !bracketed;
        if block && !outer.block {
            return None;
        }
        let margin = usize::from(bracketed);
        let inner = whole.start + margin..whole.end - margin;
        let mut places: Vec<EntrySpans> = Vec::new();
        let mut place_of = Vec::new();
        for (index, overridden, key, node) in self.written(node, &mut place_of)? {
            if !overridden {
                place_of[index] = Some(places.len());
            }
            let gap = places.last().map_or(inner.start, |last| last.end);
            let key = key.unwrap_or_else(|| match block {
                true => {
                    let dash = trivia::skip(self.text, gap, self.format);
                    dash..dash + 1
                }
                false => node.span.start..node.span.start,
            });
            let (value, comma, end) = self.ending(node, key.end, block);
            let lead = self.lead(gap, key.start);
            places.push(EntrySpans { gap, lead, key, value, comma, end, index, overridden, node });
        }
        let style = self.style(node, &places, block, outer, unit);
        Some(SectionLayout { node, whole, inner, places, place_of, style })
    }

    /// The index, whether it is overridden, the key and the node of each entry, in the order of the text.
    fn written(&self, node: &'a Node, place_of: &mut Vec<Option<usize>>) -> Option<Vec<Written<'a>>> {
        let mut all: Vec<Written> = Vec::new();
        match &node.children {
            Children::None => return None,
            Children::Items(items) => {
                place_of.resize(items.len(), None);
                all.extend(items.iter().enumerate().map(|(index, item)| (index, false, None, item)));
            }
            Children::Members(members) => {
                place_of.resize(members.len(), None);
                for (index, last) in members.iter().enumerate().filter(|(_, member)| !member.inherited) {
                    let earlier = |member: &&'a Member| self.overrides.get(&member.key_span.start).copied();
                    let occurrences =
                        std::iter::successors(Some(last), earlier).take(self.overrides.len() + 1);
                    all.extend(
                        occurrences.enumerate().map(|(age, member)| {
                            (index, age > 0, Some(member.key_span.clone()), &member.node)
                        }),
                    );
                }
                all.sort_by_key(|(_, _, key, _)| key.as_ref().map(|key| key.start));
            }
        }
        Some(all)
    }

    /// The value's text, its comma, and the end of the entry.
    fn ending(&self, node: &Node, key_end: usize, block: bool) -> (Span, Option<usize>, usize) {
        let next = trivia::skip(self.text, node.span.end, self.format);
        let comma = (!block && self.rest(next).starts_with(',')).then_some(next);
        let end = self.trail_end(comma.map_or(node.span.end, |comma| comma + 1));
        if block && !matches!(node.children, Children::None) && !self.has_brackets(node) {
            return (trivia::line_end(self.text, key_end).min(node.span.start)..end, None, end);
        }
        (node.span.clone(), comma, end)
    }

    /// The end of the line, if only comments are left on it, and otherwise `from`.
    pub fn trail_end(&self, from: usize) -> usize {
        let mut at = trivia::blanks_end(self.text, from);
        while let Some(end) = trivia::comment_end(self.text, at, self.format) {
            at = trivia::blanks_end(self.text, end);
        }
        if at == self.text.len() || trivia::break_end(self.text, at).is_some() { at } else { from }
    }

    /// Where the entry whose key is at `start` begins: at the line break before the comments right above it, or,
    /// if the key does not start a line, at the space before it.
    fn lead(&self, gap: usize, start: usize) -> usize {
        let own = self.indent_at(start);
        let Some(own) = own else { return gap + self.cut(gap..start).trim_end_matches([' ', '\t']).len() };
        let (mut at, mut lead, mut is_comment) = (gap, None, false);
        while at < start {
            if let Some(next) = trivia::break_end(self.text, at) {
                lead = lead.filter(|_| is_comment).or(Some(at));
                at = trivia::blanks_end(self.text, next);
                // In YAML a deeper comment is about the section above.
                is_comment = trivia::comment_end(self.text, at, self.format).is_some()
                    && (self.format == Format::Json || at - next <= own.len());
            } else {
                at = trivia::comment_end(self.text, at, self.format).unwrap_or(at + 1);
            }
        }
        lead.unwrap_or(start)
    }

    /// The indentation before an offset, if nothing else stands before it on its line.
    pub fn indent_at(&self, at: usize) -> Option<&'a str> {
        let before = self.cut(0..at).trim_end_matches([' ', '\t']);
        before.ends_with(['\n', '\r']).then(|| self.cut(before.len()..at))
    }

    fn style(
        &self,
        node: &Node,
        places: &[EntrySpans],
        block: bool,
        outer: &SectionStyle,
        unit: &str,
    ) -> SectionStyle {
        let mut style = SectionStyle { block, ..outer.clone() };
        let own_line = places.iter().rev().find_map(|place| self.indent_at(place.key.start));
        let last = places.last();
        style.multiline = block
            || last.map_or(self.cut(node.span.clone()).contains('\n'), |last| {
                self.indent_at(last.key.start).is_some() || !self.has_brackets(node) && places.len() == 1
            });
        if block {
            let before = self.cut(0..node.span.start);
            style.indent =
                " ".repeat(before.bytes().rev().take_while(|byte| !b"\r\n".contains(byte)).count());
        } else if let Some(indent) = own_line {
            style.indent = indent.to_owned();
        } else if style.multiline && self.has_brackets(node) {
            style.indent.push_str(unit);
        }
        if let Some(last) = last.filter(|_| node.value.as_map().is_some()) {
            style.quote = self.quote_at(last.key.start);
            style.tight = style.quote.is_some() && self.cut(last.key.end..last.value.start) == ":";
        }
        style.commas = !block
            && (self.needs_commas
                || places.iter().any(|place| place.comma.is_some())
                || outer.commas && style.quote.is_some() && places.len() < 2
                || places.iter().any(|place| self.cut(place.value.clone()).ends_with(',')));
        style
    }

    pub fn quote_at(&self, at: usize) -> Option<char> {
        self.rest(at).chars().next().filter(|first| matches!(first, '"' | '\''))
    }

    /// Whether the value is Hjson text without quotes, which runs to the end of its line.
    pub fn is_quoteless(&self, node: &Node) -> bool {
        self.format == Format::Json
            && node.value.as_text().is_some()
            && self.quote_at(node.span.start).is_none()
    }
}

type Written<'a> = (usize, bool, Option<Span>, &'a Node);

impl EntrySpans<'_> {
    /// The comment after the entry on its line, with the space before it.
    pub fn trail(&self) -> Span {
        self.comma.map_or(self.value.end, |comma| comma + 1)..self.end
    }
}
