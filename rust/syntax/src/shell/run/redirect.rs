//! Redirections, and the files that a script reads and writes itself.

use super::Shell;
use crate::shell::parse::tree::{Part, Redirect};
use crate::shell::text::{HoleKind, Text};

impl Shell<'_> {
    /// Runs something with its standard input and output where `redirects` put them.
    pub fn redirected(&mut self, redirects: &[Redirect], run: impl FnOnce(&mut Self)) {
        let (here, mut input, mut output) = (self.here.clone(), None, None);
        for redirect in redirects {
            let parts = &redirect.target.parts;
            let is_output = redirect.operator.contains('>') && redirect.operator != "<>";
            let is_standard = redirect.descriptor.is_none_or(|number| number == u32::from(is_output));
            if is_output {
                let target = self.expand_text(parts);
                let is_copy = redirect.operator == ">&"
                    && target.as_str().bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
                if is_standard && !(is_copy && target.as_str() == "1") {
                    output = Some((
                        if is_copy { Text::default() } else { target },
                        redirect.operator.ends_with(">>"),
                    ));
                }
            } else if is_standard {
                input = Some(match (redirect.operator, &redirect.document, parts.as_slice()) {
                    (_, Some(document), _) => self.expand_quoted(document.get().map_or(&[], Vec::as_slice)),
                    ("<<<", ..) => Text::join([&self.expand_text(parts), &Text::default()], "\n"),
                    (_, _, [Part::Process(list)]) => {
                        self.collecting(|shell| shell.subshell(|shell| shell.run_list(list)))
                    }
                    _ => {
                        let name = self.expand_text(parts);
                        self.file_text(&name)
                    }
                });
            }
        }
        if !self.goes_on() {
            return;
        }
        self.here = here.clone();
        let (outer_input, earlier) = (input.map(|input| self.state.input.replace(input)), self.jumps.len());
        match output {
            None => run(self),
            Some((target, is_append)) => {
                let target = if target.is_empty() { target } else { self.state.absolute(&target) };
                let text = self.collecting(run);
                self.here = here;
                self.write_file(&target, text, is_append);
            }
        }
        if let Some(outer_input) = outer_input {
            self.jumps.iter_mut().skip(earlier).for_each(|jump| jump.input = outer_input.clone());
            self.state.input = outer_input;
        }
    }

    pub fn write_file(&mut self, name: &Text, mut text: Text, is_append: bool) {
        let Some(path) = self.state.resolve(name).filter(|path| !path.starts_with("/dev")) else { return };
        // Logs are appended to far more often than they are read, so a file on disk is not read for this.
        if is_append {
            let before = match self.state.written_at(&path) {
                Some((before, _)) => before.cloned().unwrap_or_default(),
                None if self.files.is_file(&path) => {
                    Text::unknown(format!("the script adds to {}", name.as_str()), HoleKind::Any)
                }
                None => Text::default(),
            };
            text = self.bounded(Text::join([&before, &text], ""));
        }
        self.spend(self.state.written.len() / 8);
        self.state.write(path, Some(text), self.here.clone());
    }

    /// The text of a file that the script has written, or that is there already.
    pub fn read_file(&mut self, name: &Text) -> Option<Text> {
        let path = self.state.resolve(name)?;
        let text = match self.state.written_at(&path) {
            Some((text, _)) => text?.clone(),
            None if name.as_str() == "/dev/null" => Text::default(),
            // These tell of the machine that reads the script, not of the one that runs it.
            None if ["/dev", "/proc", "/sys", "/etc"].iter().any(|folder| path.starts_with(folder)) => {
                return None;
            }
            None => Text::of_source(&self.files.read(&path)?),
        };
        self.spend(text.weight());
        Some(text)
    }

    /// The text of a file, or an unknown.
    pub fn file_text(&mut self, name: &Text) -> Text {
        match (self.read_file(name), name.known()) {
            (Some(text), _) => self.bounded(text),
            (None, Some(name)) => Text::unknown(format!("the file {name} could not be read"), HoleKind::Any),
            (None, None) => name.blurred(HoleKind::Any),
        }
    }
}
