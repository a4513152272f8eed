//! The files and folders that common programs make.

use crate::shell::run::Shell;
use crate::shell::text::{HoleKind, Text};
use crate::shell::word::Word;

impl Shell<'_> {
    pub fn note_made_files(&mut self, name: &str, arguments: &[Word]) {
        let operands: Vec<&Text> = arguments
            .iter()
            .map(|word| &*word.value)
            .filter(|text| !text.as_str().starts_with('-'))
            .collect();
        let last_name = |text: &Text| {
            text.part(text.as_str().trim_end_matches('/').rsplit('/').next().unwrap_or_default())
        };
        let unknown = || Text::unknown(format!("`{name}` writes the file"), HoleKind::Any);
        match (name, operands.as_slice()) {
            ("mkdir", folders) => {
                for path in folders.iter().filter_map(|folder| self.state.resolve(folder)).collect::<Vec<_>>()
                {
                    if self.spend(self.state.written.len() / 8) {
                        self.state.write(path, None, self.here.clone());
                    }
                }
            }
            ("touch", files) => files.iter().for_each(|file| self.write_file(file, Text::default(), true)),
            ("sed", [.., file]) => self.write_file(file, unknown(), false),
            ("cp" | "mv" | "ln" | "rsync" | "scp", [sources @ .., target]) => {
                let is_folder = target.as_str().ends_with('/')
                    || self.state.resolve(target).is_some_and(|path| {
                        self.state
                            .written_at(&path)
                            .map_or_else(|| self.files.is_folder(&path), |(text, _)| text.is_none())
                    });
                for source in sources {
                    let text = self.read_file(source).filter(|_| name != "ln").unwrap_or_else(unknown);
                    let inside = Text::join([*target, &last_name(source)], "/");
                    self.write_file(if is_folder { &inside } else { target }, text, false);
                }
            }
            ("git", [verb, .., last]) if verb.as_str() == "clone" => {
                let folder = if last.as_str().contains(':') { last_name(last) } else { Text::clone(last) };
                let folder = folder.part(folder.as_str().trim_end_matches(".git"));
                if self.state.resolve(&folder).is_some_and(|path| !self.files.is_folder(&path)) {
                    self.write_file(&folder, unknown(), false);
                }
            }
            ("wget" | "curl", _) => {
                let is_output = |word: &Word| word.known() == Some(if name == "wget" { "-O" } else { "-o" });
                match arguments.iter().skip_while(|word| !is_output(word)).nth(1) {
                    Some(file) => self.write_file(&file.value, unknown(), false),
                    None => {
                        operands.iter().filter(|text| text.as_str().contains("://")).for_each(|address| {
                            self.write_file(&last_name(address), unknown(), false);
                        })
                    }
                }
            }
            _ => {}
        }
    }
}
