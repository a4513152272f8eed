//! Programs whose output follows from their arguments and input, and what other programs do to files.

mod filters;
mod made_files;
mod numbers;
mod paths;

use super::builtins::Flags;
use super::run::Shell;
use super::state::Status;
use super::text::{HoleKind, Text};
use super::word::Word;

impl Shell<'_> {
    /// Works out what a tool prints, and says whether it is one that only prints.
    pub fn run_tool(&mut self, words: &[Word]) -> bool {
        let name = words[0].known().unwrap_or_default();
        let name = name.strip_prefix("/usr/bin/").or(name.strip_prefix("/bin/")).unwrap_or(name);
        let arguments = &words[1..];
        let mut status = Status::SUCCESS;
        let mut input = Text::default();
        let output = match name {
            "dirname" | "basename" | "realpath" | "readlink" => self.path_tool(name, arguments),
            "seq" => self.seq(arguments),
            "expr" => {
                let result = self.expr(arguments);
                status = Status::of(result.map(|number| number != 0));
                result.map(|number| Text::computed(format!("{number}\n")))
            }
            "cat" => Some(self.operand_text(Flags::new(arguments, "").operands)),
            "tee" => {
                let (flags, text) = (Flags::new(arguments, ""), self.take_input());
                flags
                    .operands
                    .iter()
                    .for_each(|file| self.write_file(&file.value, text.clone(), flags.has('a')));
                Some(text)
            }
            "sed" if arguments.iter().any(|word| word.value.as_str().starts_with("-i")) => return false,
            "tr" | "wc" | "cut" | "head" | "tail" | "awk" | "bc" | "sed" | "grep" | "sort" | "uniq"
            | "xargs" | "rev" | "paste" => {
                if name == "xargs" && !arguments.is_empty() {
                    return false;
                }
                let output = self.filter(name, arguments, &mut input);
                if name == "grep" {
                    status = Status::of(output.as_ref().map(|output| !output.is_empty()));
                }
                output.map(|output| {
                    if name == "grep" && Flags::new(arguments, "").has('q') {
                        Text::default()
                    } else {
                        output
                    }
                })
            }
            _ => return false,
        };
        let inputs = Text::join([&input].into_iter().chain(arguments.iter().map(|word| &*word.value)), "");
        self.print(&match output {
            Some(output) if output.expansions().next().is_some() || matches!(name, "cat" | "tee") => output,
            Some(output) => output.derived_from(&inputs),
            None if inputs.hole().is_some() => {
                inputs.blurred(if name == "wc" { HoleKind::Number } else { HoleKind::Any })
            }
            None => Text::unknown(
                format!("the output of `{name}` is not known without running it"),
                HoleKind::Any,
            ),
        });
        self.state.status = status;
        true
    }

    /// The text of the named files, or standard input.
    fn operand_text(&mut self, files: &[Word]) -> Text {
        if files.is_empty() {
            return self.take_input();
        }
        let mut text = Text::default();
        for file in files {
            text.push(&if file.known() == Some("-") {
                self.take_input()
            } else {
                self.file_text(&file.value)
            });
        }
        self.bounded(text)
    }
}
