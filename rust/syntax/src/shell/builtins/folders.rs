//! `cd`, `pushd`, `popd` and `pwd`.

use super::Flags;
use crate::shell::run::Shell;
use crate::shell::word::Word;

impl Shell<'_> {
    pub(super) fn run_folder_builtin(&mut self, name: &str, arguments: &[Word]) {
        let before = self.state.cwd.clone();
        let target = match (name, Flags::new(arguments, "").operands.first()) {
            ("pwd", _) => return self.print_line(&before),
            ("popd", _) | ("pushd", None) => {
                self.state.pushed_folders.pop().unwrap_or_else(|| before.clone())
            }
            (_, None) => self.scalar("HOME"),
            (_, Some(word)) if word.known() == Some("-") => self.scalar("OLDPWD"),
            (_, Some(word)) => word.value.as_ref().clone(),
        };
        if name == "pushd" {
            self.state.pushed_folders.push(before.clone());
        }
        // A folder that is not here may well be there when the script runs.
        if !target.is_empty() {
            let folder = self.state.absolute(&target);
            self.state.cwd = self.bounded(folder);
        }
        let is_there = self.state.resolve(&self.state.cwd).is_some_and(|path| self.files.is_folder(&path));
        if !is_there {
            self.state.status = self.expected_success();
        }
        self.assign_text("OLDPWD", before);
        if self.state.variables.contains_key("PWD") {
            self.assign_text("PWD", self.state.cwd.clone());
        }
    }
}
