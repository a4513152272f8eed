//! `set`, `shift` and `getopts`.

use std::sync::Arc;

use crate::shell::run::Shell;
use crate::shell::state::Status;
use crate::shell::text::{Field, HoleKind, Text};
use crate::shell::word::Word;

/// Where `getopts` stands inside a word such as `-abc`. No script can spell this name.
const LETTER_INDEX: &str = "getopts letter";

impl Shell<'_> {
    pub fn set_option(&mut self, name: &str, is_on: bool) {
        let options = &mut self.state.options;
        match name {
            "e" | "errexit" => options.errexit = is_on,
            "u" | "nounset" => options.nounset = is_on,
            "a" | "allexport" => options.allexport = is_on,
            "f" | "noglob" => options.noglob = is_on,
            "pipefail" => options.pipefail = is_on,
            _ => {}
        }
    }

    pub(super) fn set(&mut self, mut words: &[Word]) {
        while let [word, rest @ ..] = words {
            let Some(flags) = word.known().filter(|text| text.starts_with(['-', '+'])) else { break };
            words = rest;
            if flags == "--" {
                return self.set_arguments(words);
            }
            for letter in flags.chars().skip(1) {
                let mut name = letter.to_string();
                if let ('o', [long, rest @ ..]) = (letter, words) {
                    (name, words) = (long.text_with(""), rest);
                }
                self.set_option(&name, flags.starts_with('-'));
            }
        }
        if !words.is_empty() {
            self.set_arguments(words);
        }
    }

    fn set_arguments(&mut self, words: &[Word]) {
        let fields =
            words.iter().map(|word| Field { text: Text::clone(&word.value), may_split: word.may_split() });
        self.state.arguments = Arc::new(fields.collect());
        self.state.has_callers_arguments &= words.is_empty();
    }

    pub(super) fn shift(&mut self, count: Option<i64>) {
        let arguments = self.state.arguments.clone();
        self.spend(arguments.len() / 4);
        let Some(count) = count.and_then(|count| usize::try_from(count).ok()) else {
            if !arguments.is_empty() {
                let text = Text::unknown("the arguments are shifted by an unknown number", HoleKind::Any);
                self.state.arguments = Arc::new(vec![Field { text, may_split: true }]);
            }
            return;
        };
        match arguments.iter().take(count).position(|field| field.may_split) {
            Some(unsure) => {
                let kind = arguments[unsure].text.left_to_caller().map_or(HoleKind::Any, |hole| hole.kind);
                let text = arguments[unsure].text.blurred(kind);
                self.state.arguments = Arc::new(vec![Field { text, may_split: true }]);
            }
            None if count <= arguments.len() => self.state.arguments = Arc::new(arguments[count..].to_vec()),
            None if self.state.has_callers_arguments => self.state.status = Status::Presumed(1),
            None => self.state.status = Status::FAILURE,
        }
    }

    pub(super) fn getopts(&mut self, words: &[Word]) {
        let [letters, name, given @ ..] = words else { return };
        let (letters, name) = (letters.value.as_str(), name.value.as_str());
        let arguments: Vec<Text> = match given {
            [] => self.state.arguments.iter().map(|field| field.text.clone()).collect(),
            given => given.iter().map(|word| Text::clone(&word.value)).collect(),
        };
        self.spend(arguments.len());
        let number =
            |name| self.scalar(name).as_str().parse::<u32>().ok().map(|number| number.max(1) as usize);
        let (index, at) = (number("OPTIND"), number(LETTER_INDEX).unwrap_or(1));
        let word = index.and_then(|index| arguments.get(index - 1)).cloned().unwrap_or_default();
        let (Some(mut index), Some(text)) = (index, word.known()) else {
            for name in [name, "OPTARG", "OPTIND"] {
                self.assign_text(name, word.blurred(HoleKind::Any));
            }
            self.state.status = Status::Unknown;
            return;
        };
        let letter = text
            .get(at..)
            .and_then(|rest| rest.chars().next())
            .filter(|_| text.starts_with('-') && text != "--");
        let (mut found, mut value, mut next_at) = ('?', Text::default(), 1);
        match letter {
            None => (index, self.state.status) = (index + usize::from(text == "--"), Status::FAILURE),
            Some(letter) => {
                let rest = &text[at + letter.len_utf8()..];
                let takes_value = letters.contains(&format!("{letter}:"));
                found = if letters.contains(letter) { letter } else { '?' };
                if takes_value && rest.is_empty() {
                    found = if index < arguments.len() {
                        found
                    } else if letters.starts_with(':') {
                        ':'
                    } else {
                        '?'
                    };
                    value = arguments.get(index).cloned().unwrap_or_default();
                    index = arguments.len().min(index + 1) + 1;
                } else if takes_value || rest.is_empty() {
                    (value, index) = (word.part(rest), index + 1);
                } else {
                    next_at = text.len() - rest.len();
                }
            }
        }
        self.assign_text(name, Text::computed(found));
        self.assign_text("OPTARG", value);
        self.assign_text("OPTIND", Text::computed(index.to_string()));
        self.assign_text(LETTER_INDEX, Text::computed(next_at.to_string()));
    }
}
