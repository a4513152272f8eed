//! Finds the secrets that are written in a script or a config.

use super::names::{SHORTEST, is_placeholder, is_secret, is_secret_name};
use super::shapes::{run_of, shapes};
use crate::read::Span;
use crate::shell::{Trace, Word};

/// No service issues a longer secret.
const LONGEST: usize = 4096;

#[derive(Clone, Debug)]
pub struct Secret {
    /// The variable, key or flag that holds it. It is empty if the secret is known by its look.
    pub name: String,
    pub span: Span,
}

/// The secrets of a file's text, comments included, in order.
pub fn in_text(text: &str) -> Vec<Secret> {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let (mut found, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let length = run_of(&text.as_bytes()[at..], is_in_name);
        match (length > 0).then(|| after_name(text, at..at + length)).flatten() {
            Some(secret) => {
                at = secret.span.end;
                found.push(secret);
            }
            None => at += length.max(1),
        }
    }
    found.extend(by_look(text).map(|span| Secret { name: String::new(), span }));
    found.sort_by_key(|secret| secret.span.start);
    found.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    found
}

pub(super) fn by_look(text: &str) -> impl Iterator<Item = Span> {
    shapes(text).into_iter().filter(|span| {
        let value = &text[span.clone()];
        // A run may be named `sk-learn-baseline-second-try`, but a key has a long stretch without a dash.
        let is_words = value.starts_with("sk-") && value.split(['-', '_']).all(|part| part.len() < 12);
        value.len() >= SHORTEST && !is_words && !is_placeholder(value)
    })
}

/// The secret that follows a name, as in `NAME=x`, `${NAME:-x}`, `--name x`, `name: x` or `wandb login x`.
fn after_name(text: &str, name: Span) -> Option<Secret> {
    let (before, written, after) = (&text[..name.start], &text[name.clone()], &text[name.end..]);
    let is_quoted = after.starts_with(['"', '\'']) && before.ends_with(&after[..1]);
    let next = after[usize::from(is_quoted)..].trim_start_matches([' ', '\t']);
    let starts_line =
        || before.trim_end_matches([' ', '\t', '-', '#']).chars().next_back().is_none_or(|c| c == '\n');
    let (meaning, rest) = if let Some(rest) = next.strip_prefix(":-").or(next.strip_prefix(":=")) {
        (written, rest)
    } else if let Some(rest) = next.strip_prefix('=') {
        // After `NAME= ` comes a command, not the value.
        (written, if after.starts_with('=') { rest } else { rest.trim_start_matches(' ') })
    } else if let Some(rest) = next.strip_prefix(':').filter(|_| is_quoted || starts_line()) {
        (written, rest.trim_start_matches([' ', '\t']))
    } else if !after.starts_with([' ', '\t']) {
        return None;
    } else if written.starts_with("--") {
        (written, next.strip_prefix('\\').map_or(next, str::trim_start))
    } else if written == "Bearer" || written == "login" && before.ends_with("wandb ") {
        ("token", next.strip_prefix("--relogin ").unwrap_or(next))
    } else {
        return None;
    };
    // Most values are too short for a secret, and that is quicker to see than what a name means.
    if rest.as_bytes().get(..SHORTEST)?.contains(&b'\n') || !is_secret_name(meaning) {
        return None;
    }
    let span = literal_at(text, text.len() - rest.len())?;
    let name = if meaning == written { written } else { "" };
    is_secret(meaning, &text[span.clone()]).then(|| Secret { name: name.to_owned(), span })
}

/// The value that starts here, without its quotes, unless the shell builds it or it is the next flag.
fn literal_at(text: &str, at: usize) -> Option<Span> {
    let quote = text.as_bytes().get(at).copied().filter(|byte| matches!(byte, b'"' | b'\''));
    let start = at + usize::from(quote.is_some());
    let rest = &text.as_bytes()[start..text.len().min(start + LONGEST)];
    let length = match quote {
        Some(quote) => run_of(rest, |byte| byte != quote && !matches!(byte, b'\n' | b'\r')),
        None => run_of(rest, |byte| !byte.is_ascii_whitespace() && !b"\"';,()}&|\\=".contains(&byte)),
    };
    let value = text.get(start..start + length)?;
    let is_built = value.contains('$') && quote != Some(b'\'');
    (!is_built && !value.starts_with("--")).then_some(start..start + length)
}

/// The secrets that reach a flag or an exported variable by any way, each with that name and its word.
pub fn in_trace(trace: &Trace) -> Vec<(String, Word)> {
    let mut found = Vec::new();
    let mut consider = |name: &str, word: &Word| {
        if word.known().is_some_and(|value| !value.starts_with("--") && is_secret(name, value)) {
            found.push((name.to_owned(), word.clone()));
        }
    };
    let mut seen: foldhash::HashSet<(&str, &str)> = foldhash::HashSet::default();
    for command in &trace.commands {
        for (index, word) in command.words.iter().enumerate() {
            let Some(flag) = word.known().filter(|text| text.starts_with("--")) else { continue };
            match (flag.split_once('='), command.words.get(index + 1)) {
                (Some((name, value)), _) if is_secret(name, value) => {
                    consider(name, &word.after(name.len() + 1))
                }
                (None, Some(value)) => consider(flag, value),
                _ => {}
            }
        }
        for name in command.exported_names() {
            let Some(word) = command.exported(name) else { continue };
            if word.known().is_some_and(|value| value.len() >= SHORTEST && seen.insert((name, value))) {
                consider(name, word);
            }
        }
    }
    found
}
