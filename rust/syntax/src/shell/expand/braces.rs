//! `{a,b}` and `{1..8}`.

use crate::limits::{SCRIPT_EXPRESSION_BYTES, SCRIPT_WORDS};
use crate::shell::parse::tree::Part;

pub struct TooMany;

/// The words that braces make of one word, if it has any.
pub fn expand(parts: &[Part], script: &str) -> Result<Option<Vec<Vec<Part>>>, TooMany> {
    if !parts.iter().any(|part| matches!(part, Part::Literal(span) if script[span.clone()].contains('{'))) {
        return Ok(None);
    }
    let mut cut = Vec::new();
    for part in parts {
        let Part::Literal(span) = part else {
            cut.push(part.clone());
            continue;
        };
        let mut start = span.start;
        for (at, _) in script[span.clone()].match_indices(['{', ',', '}']) {
            let at = span.start + at;
            cut.extend(
                [start..at, at..at + 1].into_iter().filter(|span| !span.is_empty()).map(Part::Literal),
            );
            start = at + 1;
        }
        cut.extend((start < span.end).then_some(Part::Literal(start..span.end)));
    }
    if cut.len() > SCRIPT_EXPRESSION_BYTES {
        return Err(TooMany);
    }
    let (mut done, mut waiting, mut work) = (Vec::new(), vec![cut], 0);
    while let Some(word) = waiting.pop() {
        let Some((open, close, choices)) = first_braces(&word, script)? else {
            done.push(word);
            continue;
        };
        work += choices.len() * word.len();
        if done.len() + waiting.len() + choices.len() > SCRIPT_WORDS || work > SCRIPT_WORDS * 8 {
            return Err(TooMany);
        }
        waiting
            .extend(choices.iter().rev().map(|choice| [&word[..open], choice, &word[close + 1..]].concat()));
    }
    Ok(Some(done))
}

/// Where braces open and close, and what they stand for.
type Braces = (usize, usize, Vec<Vec<Part>>);

fn first_braces(word: &[Part], script: &str) -> Result<Option<Braces>, TooMany> {
    let literal =
        |index: usize| if let Part::Literal(span) = &word[index] { &script[span.clone()] } else { "" };
    // Each brace that is open, followed by its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut first: Option<Vec<usize>> = None;
    for index in 0..word.len() {
        match (literal(index), open.last_mut()) {
            ("{", _) => open.push(vec![index]),
            (",", Some(marks)) => marks.push(index),
            ("}", Some(_)) => {
                let mut marks = open.pop().unwrap_or_default();
                marks.push(index);
                let is_range = marks[0] + 2 == index && range(literal(index - 1)).is_some();
                if (marks.len() > 2 || is_range) && first.as_ref().is_none_or(|first| marks[0] < first[0]) {
                    first = Some(marks);
                }
            }
            _ => {}
        }
    }
    let Some(marks) = first else { return Ok(None) };
    let choices: Vec<_> = match range(literal(marks[0] + 1)).filter(|_| marks.len() == 2) {
        Some(members) => {
            members.take(SCRIPT_WORDS + 1).map(|member| vec![Part::Made(member.into())]).collect()
        }
        None => marks.windows(2).map(|pair| word[pair[0] + 1..pair[1]].to_vec()).collect(),
    };
    if choices.len() > SCRIPT_WORDS {
        Err(TooMany)
    } else {
        Ok(Some((marks[0], marks[marks.len() - 1], choices)))
    }
}

fn range(text: &str) -> Option<impl Iterator<Item = String>> {
    let (first, rest) = text.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = i128::from(step.parse::<i64>().ok()?).abs().max(1);
    let letter = |end: &str| end.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|c| c as i128);
    let letters = letter(first).zip(letter(last));
    let number = |end: &str| end.parse::<i64>().ok().map(i128::from);
    let (from, to) = letters.or_else(|| number(first).zip(number(last)))?;
    let is_padded =
        |end: &str| end.trim_start_matches('-').starts_with('0') && end.trim_start_matches('-').len() > 1;
    let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()).min(64) } else { 0 };
    Some((0..=(to - from).abs() / step).map(move |index| {
        let member = from + (to - from).signum() * step * index;
        if letters.is_some() { char::from(member as u8).to_string() } else { format!("{member:0width$}") }
    }))
}
