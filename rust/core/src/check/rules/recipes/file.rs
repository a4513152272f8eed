//! The files that a lone recipe names.

use crate::check::rules::prelude::*;
use crate::launch::FileProblem;
use crate::text::{brief, closest};

rule! {
    /// A DeepSpeed or FSDP file that a recipe names is not there, or is not JSON.
    ///
    /// A relative path counts from the folder that the job starts in. Without `--cwd`, `check` tries the current
    /// folder, the recipe's own and those above it, and a file that it finds in none of them is a warning. So is a
    /// missing file with an absolute path, which may be there on the machine that trains.
    "recipe-missing-file", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let recipe = launch.recipe.as_ref().filter(|_| launch.invocation.is_none())?;
    for file in &launch.unusable_files {
        let name = brief(&file.name);
        let preset = closest(&file.name, recipe.preset_names());
        let (fails, message) = match (&file.problem, preset) {
            (FileProblem::Missing, Some(preset)) => {
                (true, format!("{name} is neither a file nor a preset; did you mean {preset}?"))
            }
            (FileProblem::Missing, None) if options.launch.cwd.is_some() => (
                !file.name.starts_with('/'),
                format!("there is no file {name}, seen from the folder that the job starts in"),
            ),
            (FileProblem::Missing, None) => (
                false,
                format!("there is no file {name} here, beside the recipe or above it, so it is not checked"),
            ),
            (FileProblem::Undecodable(cause), _) => (true, format!("{name} cannot be read: {cause}")),
            (FileProblem::Unreadable(cause), _) => (false, format!("{name} cannot be checked: {cause}")),
            (FileProblem::IsDeepSpeed, _) => continue,
            (FileProblem::NotJson, _) => {
                (true, format!("{name} is read as JSON whatever its name, and it is not JSON"))
            }
            (FileProblem::IsLauncher { has_zero_section }, _) => {
                (!has_zero_section, format!("{name} is a launcher file, not a DeepSpeed config"))
            }
        };
        out.add(Severity::error_if(fails), || Finding::new(file.named_at.clone(), message));
    }
    Some(())
}
