//! The commands that are part of the shell.

mod arguments;
mod declare;
mod folders;
mod print;
mod read;
mod test;

pub use declare::DECLARATIONS;
pub use print::unescaped;

use super::run::Shell;
use super::state::{Flow, Status};
use super::text::{HoleKind, Text};
use super::word::Word;

impl Shell<'_> {
    /// Runs a builtin, and says whether `name` is one.
    pub fn run_builtin(&mut self, name: &str, arguments: &[Word]) -> bool {
        let last_status = std::mem::take(&mut self.state.status);
        let first = arguments.first().and_then(Word::known);
        let number = first.and_then(|text| text.parse::<i64>().ok());
        let status = if arguments.is_empty() {
            last_status
        } else {
            number.map_or(Status::Unknown, |code| Status::Known(code as u8))
        };
        match name {
            ":" | "true" | "trap" | "shopt" | "ulimit" | "umask" | "alias" | "unalias" | "disown" => {}
            "false" => self.state.status = Status::FAILURE,
            "exit" => self.exit(status),
            "return" if self.context.is_function || self.context.is_sourced => {
                (self.state.flow, self.state.status) = (Flow::Return, status);
            }
            "return" => self.state.status = Status::Known(2),
            "break" | "continue" if self.context.loops > 0 => {
                let loops = number
                    .and_then(|loops| usize::try_from(loops).ok())
                    .unwrap_or(1)
                    .clamp(1, self.context.loops);
                self.state.flow = if name == "break" { Flow::Break(loops) } else { Flow::Continue(loops) };
            }
            "break" | "continue" => {}
            "exec" if arguments.is_empty() => {}
            "exec" => {
                self.run_program(arguments);
                self.exit(Status::Unknown);
            }
            "command" | "builtin" if !first.is_some_and(|flag| flag.starts_with('-')) => {
                self.deeper(|shell| shell.call(arguments, false));
            }
            "command" | "type" | "hash" | "wait" | "kill" | "jobs" | "compgen" | "caller" | "dirs" => {
                self.print_line(&Text::unknown(
                    format!("the output of `{name}` is not known without running it"),
                    HoleKind::Any,
                ));
                self.state.status = if name == "wait" { self.expected_success() } else { Status::Unknown };
            }
            "eval" => self.eval(arguments),
            "source" | "." => self.source(arguments),
            "let" => {
                let results: Vec<_> = arguments.iter().map(|word| self.calculate(&word.value).ok()).collect();
                self.set_test_status(results.last().copied().flatten().map(|number| number != 0));
            }
            "test" | "[" => {
                let truth = self.test(name, arguments);
                self.set_test_status(truth);
            }
            "set" => self.set(arguments),
            "shift" => self.shift(if arguments.is_empty() { Some(1) } else { number }),
            "getopts" => self.getopts(arguments),
            "unset" => self.unset(arguments),
            "cd" | "pushd" | "popd" | "pwd" => self.run_folder_builtin(name, arguments),
            "echo" => self.echo(arguments),
            "printf" => self.printf(arguments),
            "read" => self.read(arguments),
            "mapfile" | "readarray" => self.mapfile(arguments),
            _ if DECLARATIONS.contains(&name) => self.declare_words(name, arguments),
            _ => {
                self.state.status = last_status;
                return false;
            }
        }
        true
    }
}

/// The short options at the start of a command's arguments, and the words after them.
pub struct Flags<'a> {
    found: Vec<(char, Text)>,
    pub operands: &'a [Word],
}

impl<'a> Flags<'a> {
    /// `with_value` lists the letters that take a value.
    pub fn new(mut operands: &'a [Word], with_value: &str) -> Self {
        let mut found = Vec::new();
        while let [word, rest @ ..] = operands
            && let Some(letters) = word.value.as_str().strip_prefix('-').filter(|letters| !letters.is_empty())
        {
            operands = rest;
            if letters == "-" {
                break;
            }
            for (at, letter) in letters.char_indices() {
                let mut value = Text::default();
                if with_value.contains(letter) {
                    value = word.value.part(&letters[at + 1..]);
                    if let (true, [next, rest @ ..]) = (value.is_empty(), operands) {
                        (value, operands) = (Text::clone(&next.value), rest);
                    }
                }
                found.push((letter, value));
                if with_value.contains(letter) {
                    break;
                }
            }
        }
        Self { found, operands }
    }

    pub fn get(&self, letter: char) -> Option<&Text> {
        self.found.iter().rev().find(|(found, _)| *found == letter).map(|(_, value)| value)
    }

    pub fn has(&self, letter: char) -> bool {
        self.get(letter).is_some()
    }

    /// Whether no option other than these letters is given.
    pub fn are_among(&self, letters: &str) -> bool {
        self.found.iter().all(|(letter, _)| letters.contains(*letter))
    }
}
