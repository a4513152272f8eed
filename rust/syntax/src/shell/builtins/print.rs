//! `echo` and `printf`.

use super::Flags;
use crate::limits::{SCRIPT_EXPRESSION_BYTES, SCRIPT_VALUE_BYTES};
use crate::shell::expand::shell_quoted;
use crate::shell::parse::unescape;
use crate::shell::run::Shell;
use crate::shell::text::{HoleKind, Text};
use crate::shell::word::Word;

impl Shell<'_> {
    pub(super) fn echo(&mut self, words: &[Word]) {
        if self.state.output.is_none() {
            return;
        }
        let is_flag = |text: &&str| {
            text.len() > 1 && text.starts_with('-') && text[1..].chars().all(|c| "neE".contains(c))
        };
        let flags: Vec<&str> = words.iter().map_while(|word| word.known().filter(is_flag)).collect();
        let text = Text::join(words[flags.len()..].iter().map(|word| &*word.value), " ");
        let text = if flags.concat().contains('e') { unescaped(&text) } else { text };
        if flags.concat().contains('n') { self.print(&text) } else { self.print_line(&text) }
    }

    pub(super) fn printf(&mut self, words: &[Word]) {
        let flags = Flags::new(words, "v");
        let Some((format, mut values)) = flags.operands.split_first() else { return };
        let (format, mut text) = (unescaped(&format.value), Text::default());
        while text.len() <= SCRIPT_VALUE_BYTES && self.spend(1 + format.len() / 4) {
            let left = values.len();
            fill(&format, &mut values, &mut text);
            if values.is_empty() || values.len() == left {
                break;
            }
        }
        let text = self.bounded(text);
        match flags.get('v') {
            Some(name) => self.assign_text(name.as_str(), text),
            None => self.print(&text),
        }
    }
}

/// The text with each escape such as `\n` replaced by what it stands for.
pub fn unescaped(text: &Text) -> Text {
    let (mut plain, mut rest) = (Text::default(), text.as_str());
    while let Some((before, after)) = rest.split_once('\\') {
        let (made, length) = unescape(after).unwrap_or(('\\', 0));
        plain.push(&text.part(before));
        plain.push_str(&made.to_string());
        rest = &after[length..];
    }
    plain.push(&text.part(rest));
    plain
}

/// Goes through the format once.
fn fill(format: &Text, values: &mut &[Word], text: &mut Text) {
    let mut rest = format.as_str();
    while let Some((before, after)) = rest.split_once('%').filter(|_| text.len() <= SCRIPT_VALUE_BYTES) {
        text.push(&format.part(before));
        let (shape, after) =
            after.split_at(after.find(|c: char| !"-+ #.0123456789".contains(c)).unwrap_or(after.len()));
        let mut characters = after.chars();
        let letter = characters.next().unwrap_or('%');
        rest = characters.as_str();
        if letter == '%' {
            text.push_str("%");
            continue;
        }
        let value = values.split_off_first().map_or_else(Text::default, |word| Text::clone(&word.value));
        text.push(&match (letter, shape) {
            ('s', "") => value,
            ('b', "") => unescaped(&value),
            ('q', "") if value.known().is_some_and(is_safe_unquoted) => value,
            ('q', "") => shell_quoted(&value),
            _ => match value.known().map(|known| formatted(letter, shape, known)) {
                Some(Some(known)) => Text::computed(known).derived_from(&value),
                Some(None) => {
                    Text::unknown(format!("the format %{shape}{letter} is not followed"), HoleKind::Any)
                }
                None => value.blurred(HoleKind::Any),
            },
        });
    }
    text.push(&format.part(rest));
}

fn is_safe_unquoted(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./:@%".contains(c))
}

fn formatted(letter: char, shape: &str, value: &str) -> Option<String> {
    let number = |digits: &str| digits.parse().ok().filter(|number| *number <= SCRIPT_EXPRESSION_BYTES);
    let (head, precision) = match shape.split_once('.') {
        Some((head, digits)) => (head, Some(number(digits)?)),
        None => (shape, None),
    };
    let digits = head.trim_start_matches(['-', '0']);
    let width = if digits.is_empty() { 0 } else { number(digits).filter(|_| !digits.starts_with('+'))? };
    let zeros = if head.starts_with('0') { width } else { 0 };
    let digits = if value.is_empty() { "0" } else { value };
    let text = match letter {
        's' => value.chars().take(precision.unwrap_or(usize::MAX)).collect(),
        'd' | 'i' if precision.is_none() && (digits == "0" || !digits.starts_with('0')) => {
            format!("{:0zeros$}", digits.parse::<i64>().ok()?)
        }
        'f' => format!("{:0zeros$.*}", precision.unwrap_or(6), digits.parse::<f64>().ok()?),
        _ => return None,
    };
    Some(if head.starts_with('-') { format!("{text:<width$}") } else { format!("{text:>width$}") })
}
