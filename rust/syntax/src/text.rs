//! Wording that messages share.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Whether a terminal would act on the character, or reorder text around it, instead of showing it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The text with unprintable characters spelt as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| (0x20..0x7f).contains(&byte)) || !text.chars().any(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unprintable(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    Cow::Owned(out)
}

/// The text cut to a length that suits a message, and made [`printable`].
pub fn brief(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(120) {
        Some((end, _)) => Cow::Owned(format!("{}...", printable(&text[..end]))),
        None => printable(text),
    }
}

/// The items as `a, b or c`, with the given last word.
pub fn listing<T: Display>(items: impl IntoIterator<Item = T>, last_word: &str) -> String {
    let mut items = items.into_iter().peekable();
    let Some(first) = items.next() else { return String::new() };
    let mut out = String::with_capacity(32);
    let _ = write!(out, "{first}");
    while let Some(item) = items.next() {
        let _ = match items.peek() {
            Some(_) => write!(out, ", {item}"),
            None => write!(out, " {last_word} {item}"),
        };
    }
    out
}

/// A count with its noun, such as `1 error` or `2 errors`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = match (count.as_str(), noun.ends_with('s')) {
        ("1", _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{ending}")
}

/// A name that a word may misspell. For names that are compared often, it is worth keeping.
#[derive(Clone, Copy, Debug)]
pub struct Spelling<'a> {
    name: &'a str,
    letters: u64,
}

impl<'a> Spelling<'a> {
    pub fn of(name: &'a str) -> Self {
        Self { name, letters: letters(name) }
    }
}

/// The candidate that `word` most likely misspells, if one is close. Case and `-` for `_` count as no distance.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (length, allowed) = (folded(word).len(), allowed_edits(word));
    let of_like_length = candidates.into_iter().filter(|name| name.len().abs_diff(length) <= allowed);
    closest_spelling(word, of_like_length.map(Spelling::of))
}

/// As [`closest`].
pub fn closest_spelling<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = Spelling<'a>>,
) -> Option<&'a str> {
    let allowed = allowed_edits(word);
    let word = folded(word);
    let own = letters(&word);
    // An edit brings at most one new letter and removes at most one, which is quicker to count than the edits.
    let may_be_near = |Spelling { name, letters }: &Spelling| {
        name.len().abs_diff(word.len()) <= allowed
            && (own & !letters).count_ones() as usize <= allowed
            && (letters & !own).count_ones() as usize <= allowed
    };
    candidates
        .into_iter()
        .filter(may_be_near)
        .map(|Spelling { name, .. }| (edit_distance(&word, &folded(name)), name))
        .filter(|(distance, _)| *distance <= allowed && *distance < word.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

fn allowed_edits(word: &str) -> usize {
    (word.len() / 4).clamp(1, 3)
}

/// In lower case, with an underscore for each dash and space.
fn folded(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if text.bytes().any(|byte| matches!(byte, b'-' | b' ' | b'A'..=b'Z')) {
        Cow::Owned(text.to_ascii_lowercase().replace(['-', ' '], "_"))
    } else {
        Cow::Borrowed(text)
    }
}

/// A bit for each ASCII letter that a text has in either case, and another bit for each that it has twice.
fn letters(text: &str) -> u64 {
    let (once, twice) = text.bytes().fold((0_u32, 0_u32), |(once, twice), byte| {
        let letter = u32::from(byte.is_ascii_alphabetic()) << (byte % 32);
        (once | letter, twice | once & letter)
    });
    u64::from(twice) << 32 | u64::from(once)
}

/// Names share long starts and ends, which need no comparing.
fn edit_distance(one: &str, other: &str) -> usize {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    }
    let start = shared(one.chars().zip(other.chars()));
    let (one, other) = (&one[start..], &other[start..]);
    let end = shared(one.chars().rev().zip(other.chars().rev()));
    match (&one[..one.len() - end], &other[..other.len() - end]) {
        ("", extra) | (extra, "") => extra.chars().count(),
        (one, other) => strsim::osa_distance(one, other),
    }
}
