//! `read` and `mapfile`.

use super::Flags;
use crate::shell::expand::split_line;
use crate::shell::run::Shell;
use crate::shell::state::Status;
use crate::shell::text::{Field, HOLE, HoleKind, Text};
use crate::shell::word::Word;

impl Shell<'_> {
    pub(super) fn read(&mut self, words: &[Word]) {
        let flags = Flags::new(words, "adnNptui");
        let mut names: Vec<&str> = flags.operands.iter().map(|word| word.value.as_str()).collect();
        let separators = if names.is_empty() && !flags.has('a') { "".into() } else { self.separators() };
        if names.is_empty() {
            names.push("REPLY");
        }
        let input = if flags.are_among("adprs") {
            self.take_input()
        } else {
            Text::unknown("what `read` gets is not known", HoleKind::Any)
        };
        let delimiter = flags.get('d').map_or(Some('\n'), |text| text.as_str().chars().next());
        let (line, used) = first_line(&input, delimiter, flags.has('r'));
        self.spend(input.weight());
        // An unknown piece may hold any number of lines.
        let is_sure = line.hole().is_none() || delimiter.is_none();
        if let Some(rest) = &mut self.state.input {
            *rest = if is_sure {
                input.slice(used.unwrap_or(input.len())..input.len())
            } else {
                line.blurred(HoleKind::Any)
            };
        }
        self.state.status = Status::of(is_sure.then_some(used.is_some()));
        if let Some(name) = flags.get('a') {
            let fields = split_line(line.as_str(), &separators, usize::MAX).into_iter();
            let fields: Vec<_> =
                fields.map(|word| Field { text: line.part(word), may_split: word.contains(HOLE) }).collect();
            self.spend(fields.len());
            return self.assign_list(name.as_str(), fields);
        }
        let values = split_line(line.as_str(), &separators, names.len());
        for (index, name) in names.iter().enumerate() {
            let is_shifted =
                names.len() > 1 && values.iter().take(index + 1).any(|value| value.contains(HOLE));
            let value = if is_shifted {
                line.blurred(HoleKind::Any)
            } else {
                line.part(values.get(index).unwrap_or(&""))
            };
            self.assign_text(name, value);
        }
    }

    pub(super) fn mapfile(&mut self, words: &[Word]) {
        let flags = Flags::new(words, "dnOsuCc");
        let input = if flags.are_among("t") {
            self.take_input()
        } else {
            Text::unknown("what `mapfile` gets is not known", HoleKind::Any)
        };
        let field = |line: &str| {
            let line = if flags.has('t') { line.trim_end_matches('\n') } else { line };
            Field { text: input.part(line), may_split: line.contains(HOLE) }
        };
        let fields: Vec<_> = input.as_str().split_inclusive('\n').map(field).collect();
        self.spend(fields.len());
        self.assign_list(flags.operands.first().map_or("MAPFILE", |word| word.value.as_str()), fields);
    }
}

/// The text before the delimiter, and the bytes up to its end if it is there.
fn first_line(input: &Text, delimiter: Option<char>, is_raw: bool) -> (Text, Option<usize>) {
    let (mut line, mut start) = (Text::default(), 0);
    let mut characters = input.as_str().char_indices();
    while let Some((at, c)) = characters.next() {
        if Some(c) == delimiter {
            line.push_slice(input, start..at);
            return (line, Some(at + c.len_utf8()));
        } else if c == '\\' && !is_raw {
            line.push_slice(input, start..at);
            start = at + 1 + usize::from(characters.next().is_some_and(|(_, next)| next == '\n'));
        }
    }
    line.push_slice(input, start..input.len());
    (line, None)
}
