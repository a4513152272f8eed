//! Space and comments: the text between values, which parsers skip and the editor keeps.

use super::Format;

/// The bytes from `at` on. Nothing, if `at` is past the end.
fn tail(text: &str, at: usize) -> &[u8] {
    text.as_bytes().get(at..).unwrap_or_default()
}

/// The end of the line that holds `at`, before its line break.
pub(crate) fn line_end(text: &str, at: usize) -> usize {
    at + tail(text, at).iter().take_while(|byte| !b"\r\n".contains(byte)).count()
}

/// The end of the spaces and tabs that start at `at`.
pub(crate) fn blanks_end(text: &str, at: usize) -> usize {
    at + tail(text, at).iter().take_while(|byte| b" \t".contains(byte)).count()
}

/// The end of the line break that starts at `at`, if one does.
pub(crate) fn break_end(text: &str, at: usize) -> Option<usize> {
    match tail(text, at) {
        [b'\r', b'\n', ..] => Some(at + 2),
        [b'\r' | b'\n', ..] => Some(at + 1),
        _ => None,
    }
}

/// The end of the comment that starts at `at`, if one does.
pub(crate) fn comment_end(text: &str, at: usize, format: Format) -> Option<usize> {
    match (tail(text, at), format) {
        ([b'#', ..], _) | ([b'/', b'/', ..], Format::Json) => Some(line_end(text, at)),
        ([b'/', b'*', ..], Format::Json) => text[at + 2..].find("*/").map(|length| at + length + 4),
        _ => None,
    }
}

/// The first byte from `at` on that is neither space nor comment.
pub(crate) fn skip(text: &str, mut at: usize, format: Format) -> usize {
    loop {
        at = blanks_end(text, at);
        match break_end(text, at).or_else(|| comment_end(text, at, format)) {
            Some(end) => at = end,
            None => return at,
        }
    }
}

/// The end of the YAML anchor or tag that starts at `at`, if one does.
pub(crate) fn property_end(text: &str, at: usize) -> Option<usize> {
    let rest = tail(text, at);
    matches!(rest, [b'&' | b'!', ..])
        .then(|| at + rest.iter().take_while(|byte| !b" \t\r\n,]}".contains(byte)).count())
}
