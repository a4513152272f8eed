//! Recognises a file with placeholders, which `sed`, `envsubst` or Jinja fills in before anything reads it.

use super::ParsedFile;
use crate::read::{Children, Member, Node};

/// Whether a key or value of the file looks like a placeholder. Comments do not count.
pub fn is_template(file: &ParsedFile) -> bool {
    let text = &file.source.text;
    match file.meant.as_deref().ok().or(file.document()) {
        Some(document) => holds_placeholder(&document.root, text, file.is_json()),
        None => has_placeholder(text),
    }
}

pub(super) fn holds_placeholder(node: &Node, text: &str, is_json: bool) -> bool {
    let in_member = |member: &Member| {
        // In `"stage": STAGE` the word is likelier a placeholder for `sed` than Hjson's text without quotes.
        let is_word_for_sed =
            is_json && is_quoted(&text[member.key_span.clone()]) && is_bare_text(&member.node, text);
        !member.key.starts_with(['_', '$'])
            && (is_word_for_sed || holds_placeholder(&member.node, text, is_json))
            || member.key != "$schema" && has_placeholder(&member.key)
    };
    match &node.children {
        Children::None => node.value.as_text().is_some_and(has_placeholder),
        Children::Items(items) => items.iter().any(|item| holds_placeholder(item, text, is_json)),
        // YAML reads `{stage}` as a section with one empty key.
        Children::Members(members) => {
            is_wrapped_name(&text[node.span.clone()], "{", "}") || members.iter().any(in_member)
        }
    }
}

/// Whether any value is text without quotes, which only Hjson reads, and passes the test.
pub fn any_bare_text(node: &Node, text: &str, test: &impl Fn(&str) -> bool) -> bool {
    match &node.children {
        Children::None => is_bare_text(node, text) && node.value.as_text().is_some_and(test),
        Children::Items(items) => items.iter().any(|item| any_bare_text(item, text, test)),
        Children::Members(members) => members.iter().any(|member| any_bare_text(&member.node, text, test)),
    }
}

fn is_bare_text(node: &Node, text: &str) -> bool {
    node.value.as_text().is_some() && !is_quoted(&text[node.span.clone()])
}

fn is_quoted(written: &str) -> bool {
    written.starts_with(['"', '\''])
}

/// Whether text holds `$X`, `${X}`, `$(x)`, `{{ x }}`, `{% x %}`, `{x}`, `<X>`, `@X@`, `__X__`, `%s` or `%(x)s`.
pub fn has_placeholder(text: &str) -> bool {
    text.char_indices().any(|(at, mark)| {
        let rest = &text[at..];
        let next_is = |wanted: fn(char) -> bool| rest[mark.len_utf8()..].starts_with(wanted);
        match mark {
            '$' => next_is(|next| next.is_ascii_alphanumeric() || "{(_".contains(next)),
            '%' => next_is(|next| "sdf(".contains(next)),
            '{' => next_is(|next| "{%".contains(next)) || is_wrapped_name(rest, "{", "}"),
            '<' => is_wrapped_name(rest, "<", ">"),
            '@' => is_wrapped_name(rest, "@", "@"),
            '_' => {
                at == 0
                    && text.len() > 4
                    && text.starts_with("__")
                    && text.trim_end_matches(',').ends_with("__")
            }
            _ => false,
        }
    })
}

/// Whether text starts with a name between these two marks.
fn is_wrapped_name(text: &str, opening: &str, closing: &str) -> bool {
    text.strip_prefix(opening).is_some_and(|inner| {
        let after = inner
            .trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || "_-. ".contains(letter));
        inner.trim_start().starts_with(char::is_alphabetic) && after.starts_with(closing)
    })
}
