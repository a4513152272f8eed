//! Marks that come into a file from web pages, word processors, templates and unfinished merges.

use super::{SyntaxError, trivia};

/// What the character is, if it passes for a space or a quote without being one.
pub(super) fn lookalike(c: char) -> Option<String> {
    let (name, cure) = match c {
        '\u{a0}' | '\u{202f}' => ("a no-break space", "type a plain space"),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => ("a typographic space", "type a plain space"),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => ("an invisible character", "delete it"),
        '\u{2018}' | '\u{2019}' | '\u{201c}'..='\u{201e}' => ("a curly quote", "type a straight one"),
        '\u{ff0c}' | '\u{ff1a}' => ("full-width punctuation", "type the plain mark"),
        _ => return None,
    };
    Some(format!("{name} (U+{:04X}); {cure}", u32::from(c)))
}

/// The error with its likely cause, which the parser sees only as the wrong token.
pub(super) fn explained(text: &str, mut error: SyntaxError) -> SyntaxError {
    if error.unsupported {
        return error;
    }
    let mut start = 0;
    for line in text.split_inclusive(['\r', '\n']) {
        let cause = match line.as_bytes() {
            [b'`', b'`', b'`', ..] => Some("this is a Markdown code fence; delete the line"),
            _ if line.starts_with("<<<<<<< ") => Some("the file holds an unresolved merge conflict"),
            _ if line.starts_with("version https://git-lfs") => {
                Some("this is a Git LFS pointer, not the file")
            }
            _ => None,
        };
        if let Some(cause) = cause {
            return SyntaxError { offset: start, path: Default::default(), cause: cause.to_owned(), ..error };
        }
        start += line.len();
    }
    // A parser often stops one line after the fault.
    let before = text.get(..error.offset).unwrap_or_default();
    let line_start = |text: &str| text.rfind(['\r', '\n']).map_or(0, |at| at + 1);
    let from = line_start(before[..line_start(before)].trim_end_matches(['\r', '\n']));
    let nearby = text.get(from..trivia::line_end(text, error.offset)).unwrap_or_default();
    if let Some(found) = nearby.chars().rev().find_map(lookalike) {
        error.cause = format!("{}. This line or the one above holds {found}", error.cause);
    }
    error
}
