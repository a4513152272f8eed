//! Prints an edited config, copying the text of whatever no edit touched.

use std::rc::Rc;

use foldhash::HashMap;

use super::layout::{EntrySpans, Page, SectionLayout};
use super::lines::{EntryText, Lines};
use super::spell::{self, SectionStyle};
use super::tree::{Content, Section, Slot};
use crate::path::KeyPath;
use crate::read::{Document, Format, Reader, trivia};
use crate::value::Value;

pub(super) struct Printer<'a> {
    page: Page<'a>,
    newline: &'static str,
    unit: &'a str,
    drops_duplicates: bool,
    /// The layouts found so far, by the section's path before any edit.
    layouts: HashMap<KeyPath, Option<Rc<SectionLayout<'a>>>>,
}

/// The text of a value that has none to copy.
enum NewText {
    Inline(String),
    /// A YAML block, which starts with a line break.
    Block(String),
}

impl<'a> Printer<'a> {
    pub fn new(text: &'a str, reader: Reader, document: &'a Document, drops_duplicates: bool) -> Self {
        Self {
            page: Page::new(text, reader, document),
            newline: spell::newline_of(text),
            unit: spell::unit_of(text, reader.format()),
            drops_duplicates,
            layouts: HashMap::default(),
        }
    }

    pub fn document(&mut self, root: &Section) -> String {
        let (text, node, newline) = (self.page.text, self.page.root, self.newline);
        if root.slots.is_empty() {
            return text.to_owned();
        }
        if let Some(layout) = self.layout(&KeyPath::root()) {
            let printed = self.section(root, &layout, "");
            let empty = if root.is_empty() && !self.page.has_brackets(node) { "{}" } else { "" };
            let gap = if empty.is_empty() { "" } else { newline };
            return [
                self.page.cut(0..layout.whole.start),
                &printed,
                gap,
                empty,
                self.page.rest(layout.whole.end),
            ]
            .concat();
        }
        let mut style = self.page.plain_style();
        if !style.block {
            style.indent.push_str(self.unit);
        }
        let (NewText::Inline(printed) | NewText::Block(printed)) = self.fresh_section(root, &style, "");
        let (before, after) = match node.span.is_empty() {
            true => (text.trim_end(), newline),
            false => (self.page.cut(0..node.span.start).trim_end(), self.page.rest(node.span.end)),
        };
        [before, newline, printed.trim_start(), after].concat()
    }

    /// The layout of the section that had this path. `None` if it holds neither an entry nor a comment to keep.
    fn layout(&mut self, path: &KeyPath) -> Option<Rc<SectionLayout<'a>>> {
        if let Some(known) = self.layouts.get(path) {
            return known.clone();
        }
        let layout = if path.steps().is_empty() {
            let (page, node) = (&self.page, self.page.root);
            let whole =
                if page.has_brackets(node) { node.span.clone() } else { 0..page.trail_end(node.span.end) };
            page.layout(node, whole, &page.plain_style(), self.unit)
        } else {
            self.home(path).and_then(|(home, at)| {
                let place = &home.places[at];
                self.page.layout(place.node, place.value.clone(), &home.style, self.unit)
            })
        };
        let layout = layout.filter(|layout| {
            let only_merges = layout.node.value.is_truthy() && !layout.style.block;
            !layout.places.is_empty()
                || !only_merges && !self.page.cut(layout.inner.clone()).trim().is_empty()
        });
        self.layouts.entry(path.clone()).or_insert(layout.map(Rc::new)).clone()
    }

    /// The layout in which the entry with this path is written, and its place there.
    fn home(&mut self, path: &KeyPath) -> Option<(Rc<SectionLayout<'a>>, usize)> {
        let layout = self.layout(&path.parent())?;
        let index = match &layout.node.value {
            Value::Map(map) => map.position(path.name())?,
            _ => path.name().parse().ok()?,
        };
        let at = (*layout.place_of.get(index)?)?;
        Some((layout, at))
    }

    /// The text of a section that keeps the layout it was read with. `margin` is the indentation of its closing bracket.
    fn section(&mut self, section: &Section, layout: &SectionLayout<'a>, margin: &str) -> String {
        let style = &layout.style;
        let mut lines = Lines::new(style, self.newline, margin);
        for place in &layout.places {
            let slot = &section.slots[place.index];
            let renamed =
                !section.is_list() && slot.origin.as_ref().is_some_and(|old| old.name() != slot.key);
            let lead = self.page.cut(place.lead..place.key.start);
            lines.gap(self.page.cut(place.gap..place.lead));
            if !slot.content.is_live() || place.overridden && (renamed || self.drops_duplicates) {
                lines.skip(lead, place.overridden || matches!(slot.content, Content::Removed));
                continue;
            }
            let mut entry = match place.overridden {
                true => self.copied(place),
                false => self.entry(slot, place, style, renamed),
            };
            entry.lead = lead.to_owned();
            entry.in_place = true;
            entry.comma = place.comma.map(|comma| self.page.cut(place.value.end..comma).to_owned());
            entry.keeps_comma_choice &= place.end != layout.places.last().map_or(0, |last| last.end);
            lines.push(entry);
        }
        let mut tail =
            self.page.cut(layout.places.last().map_or(layout.inner.start, |last| last.end)..layout.inner.end);
        if style.block {
            lines.gap(std::mem::take(&mut tail));
        }
        for (index, slot) in section.slots.iter().enumerate().filter(|(_, slot)| slot.content.is_live()) {
            let is_placed = layout.place_of.get(index).is_some_and(Option::is_some);
            let is_inherited = index < layout.place_of.len()
                && matches!(slot.content, Content::Kept(_))
                && slot.origin.as_ref().is_some_and(|old| old.name() == slot.key);
            if !is_placed && !is_inherited {
                lines.push(self.added(slot, style, false));
            }
        }
        let trailing_comma = layout.places.last().is_some_and(|last| last.comma.is_some());
        let inner = lines.finish(trailing_comma, tail);
        let (whole, page) = (&layout.whole, &self.page);
        [page.cut(whole.start..layout.inner.start), &inner, page.cut(layout.inner.end..whole.end)].concat()
    }

    fn copied(&self, place: &EntrySpans) -> EntryText {
        EntryText {
            body: self.page.cut(place.key.start..place.value.end).to_owned(),
            trail: self.page.cut(place.trail()).to_owned(),
            quoteless: self.page.is_quoteless(place.node),
            keeps_comma_choice: true,
            ..EntryText::default()
        }
    }

    /// The text of an entry that was read, after its edits, indented as where it was read.
    fn entry(&mut self, slot: &Slot, place: &EntrySpans, style: &SectionStyle, renamed: bool) -> EntryText {
        let mut entry = self.copied(place);
        if !matches!(slot.content, Content::Kept(_)) {
            let opener = self.page.cut(place.key.start..place.value.start);
            match (&slot.content, self.kept_layout(slot)) {
                (Content::Open(section), Some(layout)) if section.is_empty() && layout.style.block => {
                    let comments = self.section(section, &layout, "");
                    self.replace(&mut entry, slot, place, style);
                    entry.trail.push_str(&comments);
                }
                (Content::Open(section), Some(layout)) => {
                    entry.body = opener.to_owned() + &self.section(section, &layout, &style.indent);
                }
                _ => self.replace(&mut entry, slot, place, style),
            }
        }
        if renamed {
            let key = spell::text(&slot.key, self.page.quote_at(place.key.start));
            entry.body = key + entry.body.get(place.key.len()..).unwrap_or_default();
        }
        entry
    }

    fn kept_layout(&mut self, slot: &Slot) -> Option<Rc<SectionLayout<'a>>> {
        let Content::Open(section) = &slot.content else { return None };
        section.read.and(slot.origin.as_ref()).and_then(|origin| self.layout(origin))
    }

    /// Gives an entry a value written anew.
    fn replace(&mut self, entry: &mut EntryText, slot: &Slot, place: &EntrySpans, style: &SectionStyle) {
        let page = &self.page;
        let key_quote = page.quote_at(place.key.start).filter(|_| !place.key.is_empty()).or(style.quote);
        let is_hjson_text =
            entry.quoteless && style.multiline && key_quote.is_none() && place.comma.is_none();
        let quote = match place.node.value {
            Value::Text(_) if page.format == Format::Yaml || is_hjson_text => {
                page.quote_at(place.value.start)
            }
            Value::Text(_) => page.quote_at(place.value.start).or(self.new_quote(key_quote)),
            _ => self.new_quote(key_quote),
        };
        let opener = page.cut(place.key.start..place.value.start);
        let is_item = page.cut(place.key.clone()) == "-" && slot.key.is_empty();
        let fresh = self.fresh(slot, style, quote, is_item);
        entry.keeps_comma_choice &= !entry.quoteless;
        entry.quoteless = false;
        if self.page.format == Format::Json {
            let (NewText::Inline(value) | NewText::Block(value)) = fresh;
            entry.quoteless = quote.is_none() && is_text(&slot.content) && !value.starts_with('"');
            entry.body = opener.to_owned() + &value;
            return;
        }
        let (head, comments) = self.yaml_opener(place, is_item);
        let is_bare = comments.is_empty() && !place.value.is_empty() && !opener.contains(['\r', '\n', '!']);
        entry.trail.insert_str(0, &comments);
        entry.body = match fresh {
            NewText::Inline(value) if is_bare && opener.ends_with(' ') => opener.to_owned() + &value,
            NewText::Inline(value) if head.is_empty() => value,
            NewText::Inline(value) => format!("{head} {value}"),
            NewText::Block(block) if head == "-" && entry.trail.is_empty() => {
                format!("- {}", block.trim_start())
            }
            NewText::Block(block) => head + &std::mem::take(&mut entry.trail) + &block,
        };
    }

    /// The key with its colon and anchor, and the comments before the value. The old value's tag is dropped.
    fn yaml_opener(&self, place: &EntrySpans, is_item: bool) -> (String, String) {
        let page = &self.page;
        let (mut head, mut comments) = (page.cut(place.key.clone()).to_owned(), String::new());
        if !is_item && !place.key.is_empty() {
            head.push(':');
        }
        let mut at = place.key.end;
        while at < place.value.start {
            let next = trivia::blanks_end(page.text, at);
            if let Some(end) = trivia::comment_end(page.text, next, page.format) {
                comments.extend([if next > at { page.cut(at..next) } else { " " }, page.cut(next..end)]);
                at = end;
            } else if let Some(end) = trivia::property_end(page.text, next) {
                if page.rest(next).starts_with('&') {
                    head.extend([" ", page.cut(next..end)]);
                }
                at = end;
            } else {
                at = next + 1;
            }
        }
        (head, comments)
    }

    /// The quote for new text under a key with the given quote. Only YAML goes without.
    fn new_quote(&self, key_quote: Option<char>) -> Option<char> {
        key_quote.or((self.page.format == Format::Json).then_some('"'))
    }

    /// An entry that is new to its section. If it was moved here, its old text and comments come along.
    fn added(&mut self, slot: &Slot, style: &SectionStyle, is_item: bool) -> EntryText {
        let Some((home, at)) = slot.origin.as_ref().and_then(|origin| self.home(origin)) else {
            return self.fresh_entry(slot, style, is_item, String::new());
        };
        let (place, old) = (&home.places[at], &home.style);
        let shift = |text: String| spell::reindent(text, &old.indent, &style.indent);
        let mut entry = if old.block == style.block && home.node.value.as_list().is_some() == is_item {
            let renamed = !is_item && slot.origin.as_ref().is_some_and(|old| old.name() != slot.key);
            let entry = self.entry(slot, place, old, renamed);
            EntryText {
                body: shift(entry.body),
                trail: shift(entry.trail),
                keeps_comma_choice: false,
                ..entry
            }
        } else {
            let comments = if old.block { self.yaml_opener(place, false).1 } else { String::new() };
            self.fresh_entry(slot, style, is_item, comments + self.page.cut(place.trail()))
        };
        let lead = self.page.cut(place.lead..place.key.start);
        if !lead.trim().is_empty() {
            entry.lead = shift(lead.to_owned());
        }
        entry
    }

    fn fresh_entry(
        &mut self,
        slot: &Slot,
        style: &SectionStyle,
        is_item: bool,
        mut trail: String,
    ) -> EntryText {
        let body = match (self.fresh(slot, style, self.new_quote(style.quote), is_item), is_item) {
            (NewText::Inline(value), true) if !style.block => value,
            (NewText::Inline(value) | NewText::Block(value), true) => format!("- {}", value.trim_start()),
            (NewText::Inline(value), false) => {
                format!("{}:{}{value}", spell::text(&slot.key, style.quote), self.after_colon(style))
            }
            (NewText::Block(block), false) => {
                format!("{}:{}{block}", spell::text(&slot.key, style.quote), std::mem::take(&mut trail))
            }
        };
        EntryText { body, trail, ..EntryText::default() }
    }

    fn after_colon(&self, style: &SectionStyle) -> &'static str {
        if self.page.format == Format::Yaml { " " } else { style.space() }
    }

    /// The value of a slot written anew, inside a section of the style `outer`.
    fn fresh(&mut self, slot: &Slot, outer: &SectionStyle, quote: Option<char>, is_item: bool) -> NewText {
        let unpacked = slot.unpacked();
        let section = match (&slot.content, &unpacked) {
            (Content::Open(section), _) => section,
            (_, Some(section)) => section,
            (Content::Kept(value) | Content::New(value), None) => {
                return NewText::Inline(spell::scalar(value, self.page.format, quote));
            }
            (Content::Removed | Content::MovedAway, None) => return NewText::Inline(String::new()),
        };
        let mut style = outer.clone();
        if section.is_list() && section.slots.iter().all(|slot| !has_parts(&slot.content)) {
            (style.block, style.multiline) = (false, false);
        }
        if style.multiline {
            style.indent.push_str(if is_item && style.block { "  " } else { self.unit });
        } else if outer.block {
            // The lines of a YAML value must be indented more than its key.
            style.indent.push_str(self.unit);
        }
        style.commas = !style.block && (outer.commas || !style.multiline);
        self.fresh_section(section, &style, &outer.indent)
    }

    fn fresh_section(&mut self, section: &Section, style: &SectionStyle, margin: &str) -> NewText {
        let [open, close] = if section.is_list() { ["[", "]"] } else { ["{", "}"] };
        if section.is_empty() {
            return NewText::Inline([open, close].concat());
        }
        let mut lines = Lines::new(style, self.newline, margin);
        for slot in section.slots.iter().filter(|slot| slot.content.is_live()) {
            lines.push(self.added(slot, style, section.is_list()));
        }
        if style.block {
            return NewText::Block(lines.finish(false, ""));
        }
        let tail = if style.multiline { [self.newline, margin].concat() } else { String::new() };
        NewText::Inline([open, &lines.finish(false, &tail), close].concat())
    }
}

fn is_text(content: &Content) -> bool {
    matches!(content, Content::Kept(Value::Text(_)) | Content::New(Value::Text(_)))
}

fn has_parts(content: &Content) -> bool {
    match content {
        Content::Kept(value) | Content::New(value) => matches!(value, Value::Map(_) | Value::List(_)),
        Content::Open(_) => true,
        Content::Removed | Content::MovedAway => false,
    }
}
