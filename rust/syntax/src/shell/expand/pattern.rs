//! Shell patterns, matched as regular expressions so that the time stays in step with the text.

use regex_lite::Regex;

use super::{Chunk, Mode};
use crate::limits::{SCRIPT_EXPRESSION_BYTES, SCRIPT_VALUE_BYTES};
use crate::shell::parse::tree::Part;
use crate::shell::run::Shell;
use crate::shell::text::{HoleKind, Text};

pub enum Pattern {
    /// Plain text, which most patterns are.
    Plain(String),
    Regex(String),
    Unknown(Text),
}

impl Shell<'_> {
    pub(super) fn pattern(&mut self, parts: &[Part]) -> Pattern {
        match self.marked_characters(parts) {
            Err(unknown) => Pattern::Unknown(unknown),
            Ok(all) if all.iter().all(|(c, is_quoted)| *is_quoted || !"*?[(\\".contains(*c)) => {
                Pattern::Plain(all.iter().map(|(c, _)| c).collect())
            }
            Ok(all) => translated(&all).map_or_else(|| Pattern::Unknown(unfollowed()), Pattern::Regex),
        }
    }

    /// Each character after expansion, and whether it is quoted.
    fn marked_characters(&mut self, parts: &[Part]) -> Result<Vec<(char, bool)>, Text> {
        let mut all = Vec::new();
        for chunk in self.chunks(parts, Mode::Bare) {
            match chunk {
                Chunk::Break => all.push((' ', true)),
                Chunk::Text(field, mode) => {
                    let known = field.text.known().ok_or_else(|| field.text.clone())?;
                    all.extend(
                        known.chars().take(SCRIPT_EXPRESSION_BYTES + 1).map(|c| (c, mode == Mode::Quoted)),
                    );
                }
            }
        }
        if all.len() > SCRIPT_EXPRESSION_BYTES { Err(unfollowed()) } else { Ok(all) }
    }

    /// Compiles a regular expression, and pays for running it over `bytes` of text.
    pub fn regex(&mut self, source: &str, bytes: usize) -> Option<Regex> {
        self.spend(20 + source.len() + source.len().saturating_mul(bytes) / 64).then_some(())?;
        let most_bytes = 1024 + source.len() * 256;
        regex_lite::RegexBuilder::new(source).dot_matches_new_line(true).size_limit(most_bytes).build().ok()
    }

    /// The regular expression after `=~`, in which quoted text stands for itself.
    pub fn written_regex(&mut self, parts: &[Part], bytes: usize) -> Option<Regex> {
        let spell = |(c, is_quoted): (char, bool)| if is_quoted { escaped(c) } else { c.into() };
        let source: String = self.marked_characters(parts).ok()?.into_iter().map(spell).collect();
        self.regex(&source, bytes)
    }

    pub fn matches_pattern(&mut self, subject: &Text, parts: &[Part]) -> Option<bool> {
        match (self.pattern(parts), subject.known()) {
            (Pattern::Regex(source), _) if source == ".*" => Some(true),
            (Pattern::Regex(source), Some(known)) => {
                Some(self.regex(&format!("^(?:{source})$"), known.len())?.is_match(known))
            }
            (Pattern::Regex(_), None) => {
                let rest = self.as_without_arguments(subject);
                rest.known().and_then(|_| self.matches_pattern(&rest, parts))
            }
            (Pattern::Plain(plain), _) => self.are_equal(subject, &Text::computed(plain)),
            (Pattern::Unknown(_), _) => None,
        }
    }

    pub(super) fn strip(
        &mut self,
        text: &Text,
        pattern: &Pattern,
        is_suffix: bool,
        is_longest: bool,
    ) -> Text {
        let whole = text.as_str();
        let source = match pattern {
            Pattern::Unknown(unknown) => return unknown.blurred(HoleKind::Any),
            Pattern::Plain(plain) => {
                let rest = if is_suffix {
                    whole.strip_suffix(plain.as_str())
                } else {
                    whole.strip_prefix(plain.as_str())
                };
                let edge = if is_suffix { whole.rsplit('\0').next() } else { whole.split('\0').next() };
                let is_settled = text.hole().is_none() || edge.is_some_and(|edge| edge.len() >= plain.len());
                return if is_settled { text.part(rest.unwrap_or(whole)) } else { blurred(text) };
            }
            Pattern::Regex(source) => source,
        };
        // The last part of a path is known even if its folder is not.
        if let Some((_, name)) = whole.rsplit_once('/').filter(|(_, name)| !name.contains('\0'))
            && (source.as_str(), is_suffix, is_longest) == (".*/", false, true)
        {
            return text.part(name);
        }
        let work = whole.len().saturating_mul(whole.len()) / 8;
        let Some(regex) = text.known().and_then(|_| self.regex(&format!("^(?:{source})$"), work)) else {
            return blurred(text);
        };
        let mut cuts: Vec<usize> = whole.char_indices().map(|(at, _)| at).chain([whole.len()]).collect();
        if is_suffix != is_longest {
            cuts.reverse();
        }
        let sides = cuts.into_iter().map(|at| whole.split_at(at));
        let mut sides = sides.map(|(start, end)| if is_suffix { (end, start) } else { (start, end) });
        text.part(sides.find(|(removed, _)| regex.is_match(removed)).map_or(whole, |(_, kept)| kept))
    }

    pub(super) fn replace(&mut self, text: &Text, pattern: &Pattern, mode: Option<u8>, with: &Text) -> Text {
        let source = match pattern {
            Pattern::Unknown(unknown) => return unknown.blurred(HoleKind::Any),
            Pattern::Plain(plain) if plain.is_empty() && matches!(mode, None | Some(b'/')) => {
                return text.clone();
            }
            Pattern::Plain(plain) => &regex_lite::escape(plain),
            Pattern::Regex(source) => source,
        };
        let (start, end) =
            (if mode == Some(b'#') { "^" } else { "" }, if mode == Some(b'%') { "$" } else { "" });
        let Some(regex) =
            text.known().and_then(|_| self.regex(&format!("{start}(?:{source}){end}"), text.len()))
        else {
            return blurred(text);
        };
        let (mut replaced, mut done) = (Text::default(), 0);
        for found in regex.find_iter(text.as_str()).take(if mode == Some(b'/') { usize::MAX } else { 1 }) {
            if replaced.len() > SCRIPT_VALUE_BYTES || !self.spend(1 + text.len() / 256) {
                break;
            }
            replaced.push_slice(text, done..found.start());
            replaced.push(with);
            done = found.end();
        }
        replaced.push_slice(text, done..text.len());
        self.bounded(replaced)
    }
}

/// What is cut from nothing is nothing, so a value that is left to the caller stays so.
fn blurred(text: &Text) -> Text {
    text.blurred(text.left_to_caller().map_or(HoleKind::Any, |hole| hole.kind))
}

fn unfollowed() -> Text {
    Text::unknown("the pattern is too long, or of a form that is not followed", HoleKind::Any)
}

fn escaped(c: char) -> String {
    regex_lite::escape(c.encode_utf8(&mut [0; 4]))
}

fn translated(mut rest: &[(char, bool)]) -> Option<String> {
    let (mut source, mut group_signs) = (String::new(), Vec::new());
    while let [(c, is_quoted), after @ ..] = rest {
        rest = after;
        match (c, is_quoted, after) {
            (_, true, _) => source.push_str(&escaped(*c)),
            ('!', _, [('(', false), ..]) => return None,
            ('?' | '*' | '+' | '@', _, [('(', false), inside @ ..]) => {
                group_signs.push(*c);
                source.push_str("(?:");
                rest = inside;
            }
            ('|', ..) if !group_signs.is_empty() => source.push('|'),
            (')', ..) if !group_signs.is_empty() => {
                source.push(')');
                source.extend(group_signs.pop().filter(|sign| *sign != '@'));
            }
            ('*', ..) => source.push_str(".*"),
            ('?', ..) => source.push('.'),
            ('\\', _, [(next, _), later @ ..]) => {
                source.push_str(&escaped(*next));
                rest = later;
            }
            ('[', ..) => match character_class(after) {
                Some((class, later)) => {
                    source.push_str(&class);
                    rest = later;
                }
                None => source.push_str("\\["),
            },
            _ => source.push_str(&escaped(*c)),
        }
    }
    Some(source)
}

/// The class that a `[` has opened, and what follows it.
fn character_class(all: &[(char, bool)]) -> Option<(String, &[(char, bool)])> {
    let is_negated = matches!(all.first(), Some(('!' | '^', false)));
    let all = &all[usize::from(is_negated)..];
    let (mut class, mut is_in_name) = (String::from(if is_negated { "[^" } else { "[" }), false);
    for (index, (c, is_quoted)) in all.iter().enumerate() {
        match (c, is_quoted) {
            ('[', false) if all.get(index + 1) == Some(&(':', false)) => is_in_name = true,
            (']', false) if is_in_name => is_in_name = false,
            (']', false) if index > 0 => return Some((class + "]", &all[index + 1..])),
            ('-' | ':', false) => {}
            _ => {
                class.push_str(&escaped(*c));
                continue;
            }
        }
        class.push(*c);
    }
    None
}
