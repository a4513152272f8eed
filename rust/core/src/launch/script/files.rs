//! The files that a command names, and whether one that is not here will be missing when the job runs.

use std::path::Path;

use super::Invocation;
use crate::finding::{Known, Reason, Unchecked};
use crate::launch::{FileProblem, Launch, LaunchOptions};
use crate::libraries::argparse::FlagValue;
use crate::shell::Command;
use crate::text::brief;

impl Invocation {
    /// Why a file that is not here may well be there when the command runs.
    pub(super) fn doubt_about_absence(&self, name: &str, options: &LaunchOptions) -> Option<Reason> {
        let (cwd, name) = (self.command.cwd.as_deref()?, Path::new(name));
        let path = cwd.join(name);
        let is_foreign = !path.starts_with(&self.placement.first_folder)
            && if name.is_absolute() {
                path.parent().is_none_or(|folder| !options.system.is_folder(folder))
            } else {
                !options.system.is_folder(cwd)
            };
        Some(match &self.placement.behind {
            Some(wrapper) => format!("{wrapper} gives the command other files than these").into(),
            None if self.command.written(&path).is_some() => "the script writes that file itself".into(),
            None if is_foreign => "its folder is not on this machine".into(),
            None if name.is_relative() && !options.system.is_folder(cwd) => {
                "the script changes to a folder that is not here".into()
            }
            None => return None,
        })
    }
}

impl Launch {
    /// The file that a flag names, and the folder that its name counts from. If either is unknown, the launch says so.
    pub(super) fn file_named_by<'a>(
        &mut self,
        flag: &'a FlagValue,
        invocation: &'a Invocation,
    ) -> Option<(&'a str, &'a Path)> {
        let what = format!("the file of {}", flag.origin);
        let unchecked = match (&flag.value, invocation.folder.as_deref()) {
            (Known::Is(value, _), Some(folder)) => {
                let name = value.as_text().filter(|name| !name.is_empty())?;
                let path = invocation.command.cwd.as_ref()?.join(name);
                if invocation.command.written(&path).is_none() {
                    return Some((name, folder));
                }
                Unchecked::new(what, "the script writes that file itself")
            }
            (Known::Is(..), None) => Unchecked::new(what, "the script changes to a folder that is not known"),
            (Known::Unknown(reason), _) => Unchecked::new(what, reason.clone()).unless_given("--env"),
            (Known::Bad, _) => return None,
        };
        self.unchecked.push(unchecked);
        None
    }

    /// Counts a file as unchecked, not as missing, if the job may have it. `earlier` are the commands
    /// before this one that start no training.
    pub(super) fn excuse_absent_files(&mut self, earlier: &[&Command], options: &LaunchOptions) {
        let Some(invocation) = &self.invocation else { return };
        let doubt = |name: &str| {
            let file = Path::new(name).file_name()?.to_str()?;
            let names_it =
                |command: &Command| command.words[1..].iter().any(|word| word.text_with("").ends_with(file));
            let may_be_made =
                || earlier.iter().copied().any(names_it).then(|| "an earlier command may write it".into());
            let reason: Reason = invocation.doubt_about_absence(name, options).or_else(may_be_made)?;
            Some(Unchecked::new(format!("the file {}", brief(name)), reason))
        };
        self.unusable_files.retain(|file| {
            let excuse = matches!(file.problem, FileProblem::Missing).then(|| doubt(&file.name)).flatten();
            excuse.map(|unchecked| self.unchecked.push(unchecked)).is_none()
        });
        let program = invocation.program.as_ref().filter(|program| program.is_found == Some(false));
        let excuse = program.and_then(|program| doubt(program.name.value()?));
        let Some(invocation) = &mut self.invocation else { return };
        if let Some((program, excuse)) = invocation.program.as_mut().zip(excuse) {
            program.is_found = None;
            self.unchecked.push(excuse);
        }
    }
}
