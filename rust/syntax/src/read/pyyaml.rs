//! What PyYAML refuses in a file that is valid YAML 1.2.

use foldhash::HashSet;
use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::{Format, Span, SyntaxError, trivia};
use crate::path::KeyPath;
use crate::text::brief;

/// Fails where PyYAML would. The text must be one that the YAML builder has read.
pub(super) fn accept(text: &str) -> Result<(), SyntaxError> {
    let is_refused =
        |c: char| c.is_control() && !"\t\n\r\u{85}".contains(c) || "\u{fffe}\u{ffff}".contains(c);
    if let Some(offset) = text.find(is_refused) {
        return Err(refusal(offset, "YAML allows no raw control character"));
    }
    let options = granit_parser::options! { emit_anchor_events: true };
    let mut anchors = HashSet::default();
    let (mut flow_depth, mut searched) = (0usize, 0);
    for (event, span) in Parser::new_from_str_with_options(text, options).map_while(Result::ok) {
        let span = span.byte_range().unwrap_or_default();
        match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                flow_depth += usize::from(style == StructureStyle::Flow);
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => flow_depth = flow_depth.saturating_sub(1),
            Event::Anchor { name, .. } => {
                if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
                    return Err(refusal(
                        span.start,
                        "an anchor's name may hold only letters, digits, `-` and `_`",
                    ));
                }
                if let Some(name) = anchors.replace(name) {
                    return Err(refusal(
                        span.start,
                        format!("the anchor `{}` is defined twice", brief(&name)),
                    ));
                }
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag, .. } => {
                let is_key = text.as_bytes().get(trivia::blanks_end(text, span.end)) == Some(&b':');
                let is_reserved = tag.is_none() && !is_key && matches!(&*value, "=" | "<<");
                if is_reserved || flow_depth > 0 && (value.starts_with(':') || value.contains('?')) {
                    return Err(refusal(span.start, format!("`{}` needs quotes here", brief(&value))));
                }
            }
            Event::Scalar { .. } => {
                no_tabs(text, searched..span.start)?;
                searched = span.end;
            }
            _ => {}
        }
    }
    no_tabs(text, searched..text.len())
}

/// Outside quoted text and block scalars, only a comment may hold a tab.
fn no_tabs(text: &str, span: Span) -> Result<(), SyntaxError> {
    let bytes = text.as_bytes();
    let mut at = span.start;
    while at < span.end.min(bytes.len()) {
        if bytes[at] == b'\t' {
            return Err(refusal(at, "a tab is allowed only in quotes and comments; use spaces"));
        }
        let starts_token = at == span.start || b" \r\n".contains(&bytes[at - 1]);
        at = starts_token.then(|| trivia::comment_end(text, at, Format::Yaml)).flatten().unwrap_or(at + 1);
    }
    Ok(())
}

fn refusal(offset: usize, cause: impl Into<String>) -> SyntaxError {
    SyntaxError { offset, path: KeyPath::root(), cause: cause.into(), unsupported: false }
}
