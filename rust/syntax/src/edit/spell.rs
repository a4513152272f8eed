//! How new text is written so that it looks like the text around it.

use crate::read::Format;
use crate::value::Value;
use crate::write;

/// What the entries of one section have in common.
#[derive(Clone)]
pub(super) struct SectionStyle {
    /// YAML without brackets.
    pub block: bool,
    /// Each entry starts a line.
    pub multiline: bool,
    /// The indentation of the entries' lines.
    pub indent: String,
    /// The quote around keys.
    pub quote: Option<char>,
    /// Commas part the entries, even at the end of a line.
    pub commas: bool,
    /// No space follows a colon or a comma.
    pub tight: bool,
}

impl SectionStyle {
    pub fn space(&self) -> &'static str {
        if self.tight { "" } else { " " }
    }
}

pub(super) fn newline_of(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text.as_bytes()[at..]) {
        Some([b'\r', b'\n', ..]) => "\r\n",
        Some([b'\r', ..]) => "\r",
        _ => "\n",
    }
}

/// One level of indentation: that of the first indented line that is not a comment.
pub(super) fn unit_of(text: &str, format: Format) -> &str {
    let blanks: &[char] = if format == Format::Yaml { &[' '] } else { &[' ', '\t'] };
    let unit = text.split(['\r', '\n']).find_map(|line| {
        let (indent, rest) = line.split_at(line.len() - line.trim_start_matches(blanks).len());
        (!indent.is_empty() && rest.starts_with(|c| !"#/*\t".contains(c))).then_some(indent)
    });
    unit.filter(|unit| unit.len() <= 8).unwrap_or("  ")
}

/// Text in the given quote, or in none, where that is safe, and otherwise in double quotes.
pub(super) fn text(text: &str, quote: Option<char>) -> String {
    let is_simple = |byte: u8| (b' '..=b'~').contains(&byte) && !b"'\\".contains(&byte);
    match quote {
        None if write::is_plain(text) && !matches!(text, "None" | "NaN" | "Infinity") => text.to_owned(),
        Some('\'') if text.bytes().all(is_simple) => format!("'{text}'"),
        _ => write::json_line(&text.into()),
    }
}

/// A value that has no parts.
pub(super) fn scalar(value: &Value, format: Format, quote: Option<char>) -> String {
    match (value, format) {
        (Value::Text(content), _) => text(content, quote),
        (_, Format::Json) => write::json_line(value),
        (_, Format::Yaml) => write::yaml_line(value),
    }
}

/// The text with the indentation `old` exchanged for `new` on each line but the first.
pub(super) fn reindent(text: String, old: &str, new: &str) -> String {
    if old == new {
        return text;
    }
    let mut lines = text.split_inclusive(['\r', '\n']);
    let mut out = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        if line.starts_with(['\r', '\n']) {
            out.push_str(line);
        } else {
            let margin = line.bytes().take(old.len()).take_while(|byte| b" \t".contains(byte)).count();
            out.extend([new, &line[margin..]]);
        }
    }
    if text.ends_with(['\r', '\n']) {
        out.push_str(new);
    }
    out
}
