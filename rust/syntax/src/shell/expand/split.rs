//! Word splitting.

use super::{Chunk, Mode};
use crate::shell::text::{Field, HoleKind, Text};

#[derive(Default)]
struct Splitter {
    /// The word so far, if one has begun.
    word: Option<Field>,
    has_wildcard: bool,
    /// A blank has just ended a word, so a separator such as `,` after it adds no empty word.
    is_after_blank: bool,
}

/// Adds the words that the chunks make.
pub fn split(chunks: Vec<Chunk>, separators: &str, keeps_wildcards: bool, fields: &mut Vec<Field>) {
    let mut splitter = Splitter::default();
    let mut finish = |splitter: &mut Splitter| {
        let has_wildcard = std::mem::take(&mut splitter.has_wildcard) && !keeps_wildcards;
        fields.extend(splitter.word.take().map(|word| if has_wildcard { matched_files(word) } else { word }));
    };
    for chunk in chunks {
        match chunk {
            Chunk::Break => finish(&mut splitter),
            Chunk::Text(field, Mode::Split) => {
                let mut start = 0;
                for (at, separator) in field.text.as_str().match_indices(|c| separators.contains(c)) {
                    splitter.add(field.text.slice(start..at).into(), Mode::Split);
                    start = at + separator.len();
                    let is_blank = matches!(separator, " " | "\t" | "\n");
                    if !is_blank && !splitter.is_after_blank {
                        splitter.word.get_or_insert_default();
                    }
                    splitter.is_after_blank =
                        is_blank && (splitter.is_after_blank || splitter.word.is_some());
                    finish(&mut splitter);
                }
                splitter.add(
                    if start == 0 { field } else { field.text.slice(start..field.text.len()).into() },
                    Mode::Split,
                );
            }
            Chunk::Text(field, mode) => splitter.add(field, mode),
        }
    }
    finish(&mut splitter);
}

impl Splitter {
    fn add(&mut self, mut field: Field, mode: Mode) {
        if mode != Mode::Quoted {
            if field.text.is_empty() {
                return;
            }
            self.has_wildcard |= field.text.as_str().contains(['*', '?']);
            field.may_split |= field.text.holes().any(|hole| hole.kind != HoleKind::Number);
        }
        self.is_after_blank = false;
        match &mut self.word {
            None => self.word = Some(field),
            Some(word) => {
                word.text.push(&field.text);
                word.may_split |= field.may_split;
            }
        }
    }
}

/// A pattern that matches no file stays as it is, and no file is named like a flag, a setting or an address.
fn matched_files(word: Field) -> Field {
    let text = word.text.as_str();
    if word.text.hole().is_some() || text.starts_with('-') || text.contains(['=', ':', '(', '{']) {
        return word;
    }
    Field {
        text: Text::unknown(format!("{text} stands for the files that match it"), HoleKind::NotEmpty),
        may_split: true,
    }
}

/// Splits a line as `read` does. The last of `most` words holds all that is left.
pub fn split_line<'a>(line: &'a str, separators: &str, most: usize) -> Vec<&'a str> {
    let is_blank = |c: char| matches!(c, ' ' | '\t' | '\n') && separators.contains(c);
    let mut rest = line.trim_matches(is_blank);
    let mut words = Vec::new();
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find(|c| separators.contains(c)).unwrap_or(rest.len()));
        let after = after.trim_start_matches(is_blank);
        let after =
            after.strip_prefix(|c| separators.contains(c)).unwrap_or(after).trim_start_matches(is_blank);
        if words.len() + 1 == most && !after.is_empty() {
            words.push(rest);
            break;
        }
        words.push(word);
        rest = after;
    }
    words
}
