//! `dirname`, `basename`, `realpath` and `readlink -f`. Links are not followed.

use crate::shell::builtins::Flags;
use crate::shell::run::Shell;
use crate::shell::text::{HOLE, Text};
use crate::shell::word::Word;

impl Shell<'_> {
    pub(super) fn path_tool(&mut self, name: &str, arguments: &[Word]) -> Option<Text> {
        let flags = Flags::new(arguments, "");
        let (path, rest) = flags.operands.split_first()?;
        let whole = path.value.as_str();
        let trimmed = whole.trim_end_matches('/');
        let (folder, file) =
            trimmed.rsplit_once('/').map_or((None, trimmed), |(folder, file)| (Some(folder), file));
        let result = match (name, rest) {
            ("realpath", []) if flags.are_among("esm") => self.state.absolute(&path.value),
            ("readlink", []) if flags.are_among("fem") && !flags.are_among("") => {
                self.state.absolute(&path.value)
            }
            _ if file.contains(HOLE) || !flags.are_among("") => return None,
            ("dirname" | "basename", []) if trimmed.is_empty() && !whole.is_empty() => Text::computed("/"),
            ("dirname", []) => match folder.map(|folder| folder.trim_end_matches('/')) {
                None => Text::computed("."),
                Some("") => Text::computed("/"),
                Some(folder) => path.value.part(folder),
            },
            ("basename", []) => path.value.part(file),
            ("basename", [ending]) => path
                .value
                .part(file.strip_suffix(ending.known()?).filter(|stem| !stem.is_empty()).unwrap_or(file)),
            _ => return None,
        };
        Some(Text::join([&result, &Text::default()], "\n"))
    }
}
