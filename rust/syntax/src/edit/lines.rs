//! Joins the entries of a section with the commas and line breaks that their new neighbours need.

use super::spell::SectionStyle;

const BLANKS: [char; 2] = [' ', '\t'];
const BREAKS: [char; 2] = ['\r', '\n'];

/// An entry cut into the parts that [`Lines`] joins.
#[derive(Default)]
pub(super) struct EntryText {
    /// The space and comments before it. Empty for an entry that has none of its own.
    pub lead: String,
    pub body: String,
    /// If it had a comma, the text between the value and that comma.
    pub comma: Option<String>,
    /// The comment after it on its line.
    pub trail: String,
    /// It ends in Hjson text without quotes, which would swallow a comma.
    pub quoteless: bool,
    /// Another entry already followed it, so if it has no comma the author chose that, and none is added.
    pub keeps_comma_choice: bool,
    /// It stands where it was read.
    pub in_place: bool,
}

/// The entries of one section, collected in order.
pub(super) struct Lines<'a> {
    style: &'a SectionStyle,
    newline: &'a str,
    /// The indentation of the closing bracket.
    margin: &'a str,
    entries: Vec<EntryText>,
    /// Text that belongs to no entry, since the last one.
    loose: String,
    /// The space before an entry that was left out. The next entry takes it, unless it starts a line of its own.
    vacated: Option<String>,
}

impl<'a> Lines<'a> {
    pub fn new(style: &'a SectionStyle, newline: &'a str, margin: &'a str) -> Self {
        Self { style, newline, margin, entries: Vec::new(), loose: String::new(), vacated: None }
    }

    /// Adds blank lines or comments that belong to no entry.
    pub fn gap(&mut self, text: &str) {
        // An entry that is left out may have blank lines on both sides. Only those before it are kept.
        let doubles = self.vacated.is_some() && (self.entries.is_empty() || !self.loose.is_empty());
        if !(doubles && self.loose.trim().is_empty() && text.trim().is_empty()) {
            self.loose.push_str(text);
        }
    }

    /// Leaves an entry out.
    pub fn skip(&mut self, lead: &str, keeps_comments: bool) {
        if keeps_comments {
            self.loose.push_str(lead.trim_end());
        }
        let space = match lead.contains(BREAKS) {
            true => [self.newline, &lead[lead.trim_end_matches(BLANKS).len()..]].concat(),
            false => lead.to_owned(),
        };
        if self.vacated.is_none() || lead.contains(BREAKS) && self.loose.contains(BREAKS) {
            self.vacated = Some(space);
        }
    }

    pub fn push(&mut self, mut entry: EntryText) {
        let vacated = self.vacated.take();
        let is_first = self.entries.is_empty() && self.loose.is_empty();
        if !entry.in_place && entry.lead.is_empty() {
            entry.lead = match self.style.multiline {
                true => self.line_start(),
                false => if is_first { "" } else { self.style.space() }.to_owned(),
            };
        }
        match vacated {
            // The first key of a YAML list item shares the line of its dash.
            Some(space) if self.style.block && is_first && !space.contains(BREAKS) => {
                entry.lead = entry.lead.trim_start().to_owned();
            }
            Some(space) if !entry.lead.contains(BREAKS) => entry.lead = space,
            _ => {}
        }
        entry.lead.insert_str(0, &std::mem::take(&mut self.loose));
        self.entries.push(entry);
    }

    fn line_start(&self) -> String {
        [self.newline, &self.style.indent].concat()
    }

    /// The joined text, up to the closing bracket.
    pub fn finish(self, trailing_comma: bool, tail: &str) -> String {
        let mut out = String::new();
        let mut line_is_full = false;
        for (index, entry) in self.entries.iter().enumerate() {
            if line_is_full && !starts_line(&entry.lead) {
                out.extend([&self.line_start(), entry.lead.trim_start()]);
            } else {
                out.push_str(&entry.lead);
            }
            out.push_str(&entry.body);
            let wants_comma = match self.entries.get(index + 1) {
                None => trailing_comma,
                Some(next) => {
                    entry.comma.is_some()
                        || self.style.commas && !entry.keeps_comma_choice
                        || !starts_line(&next.lead)
                }
            };
            let pad = entry.comma.as_deref().unwrap_or_default();
            let has_comma = wants_comma && !self.style.block && (entry.comma.is_some() || !entry.quoteless);
            out.extend(if has_comma { [pad, ","] } else { [pad.trim_end(), ""] });
            out.push_str(&entry.trail);
            line_is_full =
                !entry.trail.trim().is_empty() || !has_comma && (entry.quoteless || !pad.trim().is_empty());
        }
        if !self.loose.trim().is_empty() {
            out.push_str(self.loose.trim_end());
            line_is_full = true;
        }
        if line_is_full && !self.style.block && !starts_line(tail) {
            out.extend([self.newline, self.margin, tail.trim_start()]);
        } else if !(out.is_empty() && tail.trim().is_empty()) {
            out.push_str(tail);
        }
        out
    }
}

fn starts_line(text: &str) -> bool {
    text.trim_start_matches(BLANKS).starts_with(BREAKS)
}
