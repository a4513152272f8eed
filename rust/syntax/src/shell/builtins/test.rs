//! `test`, `[ ]` and `[[ ]]`. `None` is a truth that is not known.

use crate::limits::SCRIPT_NESTING;
use crate::shell::parse::tree::Test;
use crate::shell::run::Shell;
use crate::shell::text::{Field, HOLE, HoleKind, Text};
use crate::shell::word::Word;

const BINARY: [&str; 14] =
    ["=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

fn and(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(false) || right == Some(false) { Some(false) } else { left.and(right) }
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|is_true| !is_true)
}

fn or(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    not(and(not(left), not(right)))
}

impl Shell<'_> {
    pub(super) fn test(&mut self, name: &str, mut words: &[Word]) -> Option<bool> {
        if name == "[" {
            match words.split_off_last()?.known()? {
                "]" => {}
                _ => return Some(false),
            }
        }
        if words.len() > SCRIPT_NESTING { None } else { self.test_words(words) }
    }

    fn test_words(&mut self, words: &[Word]) -> Option<bool> {
        let sign = |index: usize| words.get(index).and_then(Word::known).unwrap_or_default();
        match words {
            [] => return Some(false),
            [only] => return self.unary("-n", &only.value),
            [left, _, right] if BINARY.contains(&sign(1)) => {
                return self.binary(&left.value, sign(1), &right.value);
            }
            [_, operand] if sign(0) != "!" => return self.unary(words[0].known()?, &operand.value),
            _ => {}
        }
        for (joint, join) in [("-o", or as fn(_, _) -> _), ("-a", and)] {
            let mut open = 0;
            let at = (0..words.len() - 1).find(|index| {
                open += i32::from(sign(*index) == "(") - i32::from(sign(*index) == ")");
                open == 0 && *index > 0 && sign(*index) == joint
            });
            if let Some(at) = at {
                return join(self.test_words(&words[..at]), self.test_words(&words[at + 1..]));
            }
        }
        match (sign(0), sign(words.len() - 1)) {
            ("!", _) => not(self.test_words(&words[1..])),
            ("(", ")") => self.test_words(&words[1..words.len() - 1]),
            _ => words.iter().all(|word| word.known().is_some()).then_some(false),
        }
    }

    pub fn extended_test(&mut self, test: &Test) -> Option<bool> {
        match test {
            Test::Not(inner) => not(self.extended_test(inner)),
            Test::And(left, right) => match self.extended_test(left) {
                Some(false) => Some(false),
                left => and(left, self.extended_test(right)),
            },
            Test::Or(left, right) => match self.extended_test(left) {
                Some(true) => Some(true),
                left => or(left, self.extended_test(right)),
            },
            Test::Unary(operator, operand) => {
                let operand = self.expand_text(&operand.parts);
                self.unary(operator, &operand)
            }
            Test::Binary(left, operator, right) => {
                let left = self.expand_text(&left.parts);
                match operator.as_str() {
                    "=" | "==" => self.matches_pattern(&left, &right.parts),
                    "!=" => not(self.matches_pattern(&left, &right.parts)),
                    "=~" => self.matches_regex(&left, &right.parts),
                    "<" | ">" | "-nt" | "-ot" | "-ef" => {
                        let right = self.expand_text(&right.parts);
                        self.binary(&left, operator, &right)
                    }
                    _ => {
                        let right = self.expand_text(&right.parts);
                        let (left, right) = (self.calculate_text(&left), self.calculate_text(&right));
                        self.binary(&left, operator, &right)
                    }
                }
            }
        }
    }

    fn matches_regex(&mut self, subject: &Text, parts: &[crate::shell::parse::tree::Part]) -> Option<bool> {
        let subject = self.as_without_arguments(subject);
        let Some((regex, known)) = self.written_regex(parts, subject.len()).zip(subject.known()) else {
            self.assign_list(
                "BASH_REMATCH",
                vec![Field { text: subject.blurred(HoleKind::Any), may_split: true }],
            );
            return None;
        };
        let found = regex.captures(known);
        let groups = found.iter().flat_map(|found| found.iter());
        self.assign_list(
            "BASH_REMATCH",
            groups.map(|group| subject.slice(group.map_or(0..0, |group| group.range())).into()).collect(),
        );
        Some(found.is_some())
    }

    /// The text when the script is started without arguments.
    pub fn as_without_arguments(&mut self, text: &Text) -> Text {
        if let Some(missing) = text.holes().find(|hole| hole.kind == HoleKind::Argument) {
            self.presumed = Some(missing.clone());
        }
        text.without_holes(|kind| kind == HoleKind::Argument)
    }

    pub fn are_equal(&mut self, left: &Text, right: &Text) -> Option<bool> {
        let (left, right) = (self.as_without_arguments(left), self.as_without_arguments(right));
        let (unsure, known) = match (left.known(), right.known()) {
            (Some(left), Some(right)) => return Some(left == right),
            (None, Some(known)) => (&left, known),
            (Some(known), None) => (&right, known),
            (None, None) => return None,
        };
        // `"$X" = ""` and `"x$X" = x` ask whether the variable is set.
        if unsure.without_holes(HoleKind::is_left_to_caller).as_str() == known {
            self.presumed = unsure.hole().cloned();
            return Some(true);
        }
        let (start, end) = (unsure.as_str().split(HOLE).next()?, unsure.as_str().rsplit(HOLE).next()?);
        let differs =
            !known.starts_with(start) || !known.ends_with(end) || (known.is_empty() && unsure.is_filled());
        differs.then_some(false)
    }

    fn binary(&mut self, left: &Text, operator: &str, right: &Text) -> Option<bool> {
        let order = match operator {
            "=" | "==" => return self.are_equal(left, right),
            "!=" => return not(self.are_equal(left, right)),
            "-nt" | "-ot" | "-ef" => return None,
            "<" | ">" => left.known()?.cmp(right.known()?),
            _ => match (left.known()?.trim().parse::<i64>(), right.known()?.trim().parse::<i64>()) {
                (Ok(left), Ok(right)) => left.cmp(&right),
                _ => return Some(false),
            },
        };
        Some(match operator {
            "-eq" => order.is_eq(),
            "-ne" => order.is_ne(),
            "-lt" | "<" => order.is_lt(),
            "-le" => order.is_le(),
            "-gt" | ">" => order.is_gt(),
            _ => order.is_ge(),
        })
    }

    fn unary(&mut self, operator: &str, operand: &Text) -> Option<bool> {
        match operator {
            "-n" => not(self.are_equal(operand, &Text::default())),
            "-z" => self.are_equal(operand, &Text::default()),
            "-v" => {
                let name = operand.known()?;
                let found = match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
                    Some((name, index)) => self.element(name, &Text::computed(index)),
                    None => self.lookup(name),
                };
                found.map_or(
                    Some(false),
                    |text| if text.is_empty() { Some(true) } else { self.unary("-n", &text) },
                )
            }
            "-e" | "-a" | "-f" | "-d" | "-r" | "-s" if operand.is_empty() => Some(false),
            "-e" | "-a" | "-f" | "-d" | "-r" | "-s" => {
                let path = self.state.resolve(operand)?;
                let is_folder = match self.state.written_at(&path) {
                    Some((Some(text), _)) if text.known().is_none() => return None,
                    Some((text, _)) => text.is_none(),
                    None if self.files.is_folder(&path) => true,
                    None if self.files.is_file(&path) => false,
                    // Data and checkpoints are seldom at hand where a script is read.
                    None => {
                        self.optional_files.truncate(SCRIPT_NESTING);
                        self.optional_files.insert(0, path);
                        return None;
                    }
                };
                match operator {
                    "-f" => Some(!is_folder),
                    "-d" => Some(is_folder),
                    "-s" => None,
                    _ => Some(true),
                }
            }
            _ if operator.len() == 2 && operator.starts_with('-') => None,
            _ => Some(false),
        }
    }
}
