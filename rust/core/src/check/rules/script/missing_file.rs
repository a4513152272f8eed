//! Files that a command names and cannot use.

use crate::check::rules::prelude::*;
use crate::launch::FileProblem;
use crate::text::brief;

rule! {
    /// A config file that the launch names is not there, or cannot be read as what it must be.
    ///
    /// A relative path counts from the folder that the job starts in. Without `--cwd`, that is the first of the
    /// current folder, the script's own and those above it from which the launch's files are found. If the program is
    /// found from none of them, the folder is a guess and a missing file is a warning.
    "missing-file", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    for file in &launch.unusable_files {
        let name = brief(&file.name);
        let (fails, message) = match &file.problem {
            FileProblem::Missing => {
                let folder = invocation.folder.as_ref().filter(|folder| !folder.as_os_str().is_empty());
                let folder = folder.map_or("the current folder".into(), |folder| folder.to_string_lossy());
                (
                    invocation.is_folder_certain,
                    format!("there is no file {name}, seen from {}", brief(&folder)),
                )
            }
            FileProblem::Undecodable(cause) => (true, format!("{name} cannot be read: {cause}")),
            FileProblem::Unreadable(cause) => (false, format!("{name} cannot be checked: {cause}")),
            FileProblem::NotJson => {
                (true, format!("{name} is read as JSON whatever its name, and it is not JSON"))
            }
            FileProblem::IsLauncher { has_zero_section } => {
                (!has_zero_section, format!("{name} is a launcher file, not a DeepSpeed config"))
            }
        };
        out.add(Severity::error_if(fails && invocation.command.is_certain), || {
            Finding::new(file.named_at.clone(), message)
        });
    }
    Some(())
}
