//! `setup.py` and `setup.cfg`, as text.

use super::{Requirements, Wanted, lines, pip};

/// Takes each string in a list that is a requirement with a version. Its group is the name or key that the list is given.
pub(super) fn read_script(text: &str, found: &mut Requirements) {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    // The name of each open bracket, and the last word or string, which names the next bracket if `=` or `:` follows.
    let (mut open, mut word, mut named) = (Vec::<Option<&str>>::new(), "", None);
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let mut length = first.len_utf8();
        match first {
            '#' => length = rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => {
                (word, length) = string_at(rest);
                if let Some(group) = open.last().filter(|_| word.contains(['=', '<', '>', '@'])) {
                    pip::add(word, *group, at..at + length, found);
                }
            }
            '=' | ':' => named = Some(word),
            ',' | '\n' => named = None,
            '[' | '(' | '{' => open.push(named.take().or(open.last().copied().flatten())),
            ']' | ')' | '}' => named = open.pop().flatten(),
            _ if is_in_name(first) => {
                length = rest.find(|c| !is_in_name(c)).unwrap_or(rest.len());
                word = &rest[..length];
            }
            _ => {}
        }
        at += length;
    }
    // An e-mail address reads like a requirement with a source.
    found.listed.retain(|each| each.wanted != Wanted::Source || text[each.span.clone()].contains("://"));
}

/// The content of the Python string that a text starts with, and the string's whole length.
fn string_at(text: &str) -> (&str, usize) {
    let quote = &text[..if text.starts_with("\"\"\"") || text.starts_with("'''") { 3 } else { 1 }];
    let body = &text[quote.len()..];
    let mut characters = body.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if body[at..].starts_with(quote) {
            return (&body[..at], at + 2 * quote.len());
        }
    }
    ("", text.len())
}

pub(super) fn read_config(text: &str, found: &mut Requirements) {
    let (mut section, mut key) = ("", "");
    for (start, line) in lines(text) {
        let line = pip::without_comment(line);
        let value = if line.starts_with('[') {
            (section, key) = (line, "");
            continue;
        } else if line.starts_with(char::is_whitespace) {
            line.trim_start()
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            key = name.trim();
            value.trim_start()
        } else {
            continue;
        };
        let group = match (section, key) {
            ("[options]", "install_requires") => None,
            ("[options.extras_require]", extra) => Some(extra),
            _ => continue,
        };
        if !value.is_empty() && !value.starts_with("file:") && !value.starts_with('%') {
            pip::add_or_note(value, group, start + line.len() - value.len()..start + line.len(), found);
        }
    }
}
