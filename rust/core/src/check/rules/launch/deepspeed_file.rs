//! The DeepSpeed file that a launcher file names.

use crate::check::rules::prelude::*;
use crate::launch::{FileKind, FileProblem};

rule! {
    /// The DeepSpeed file that a launcher file names is not there, or is not JSON.
    ///
    /// `check` looks in the current folder, as Accelerate does, and then beside the launcher file. A file that is not
    /// found is a warning, since the job may start in another folder. One that is found is checked with all the rules
    /// for DeepSpeed configs, for the launcher's number of processes.
    "launcher-deepspeed-file", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let has_own_file = launch.files.iter().any(|file| file.kind == FileKind::Launcher);
    for file in
        launch.unusable_files.iter().filter(|_| launch.invocation.is_none() && launch.recipe.is_none())
    {
        let (is_error, named) = match &file.problem {
            FileProblem::Missing => {
                let places = if has_own_file { "here or beside the launcher file" } else { "here" };
                (false, format!("a file that is not {places}, so it is not checked"))
            }
            FileProblem::Undecodable(cause) => (true, format!("a file that Accelerate cannot read: {cause}")),
            FileProblem::Unreadable(cause) => (false, format!("a file that cannot be checked: {cause}")),
            FileProblem::IsDeepSpeed => continue,
            FileProblem::NotJson => (
                true,
                "a file that is not JSON, and Accelerate reads it as JSON whatever its name".to_owned(),
            ),
            FileProblem::IsLauncher { has_zero_section } => {
                (!has_zero_section, "another launcher file, not a DeepSpeed config".to_owned())
            }
        };
        out.add(Severity::error_if(is_error), || {
            Finding::about(file.named_at.clone(), |key| format!("{key} names {named}"))
        });
    }
    Some(())
}
