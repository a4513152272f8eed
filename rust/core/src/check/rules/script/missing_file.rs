//! Files that a command names and cannot use.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::launch::{FileProblem, Invocation};
use crate::libraries::deepspeed::runner::HostFile;
use crate::text::brief;

rule! {
    /// The program or a file that the launch names is not there, or cannot be read as what it must be.
    ///
    /// A relative path counts from the folder that the job starts in. Without `--cwd`, that is the first of the
    /// current folder, the script's own and those above it from which the launch's files are found. If the program is
    /// found from none of them, the folder is a guess and a missing file is a warning.
    ///
    /// A file that the job may have although it is not here counts as not checked: one in a container or behind
    /// `ssh`, in a folder of another machine, or one that an earlier command may write. Without its host file,
    /// DeepSpeed runs on one machine, which is a warning.
    "missing-file", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    for file in &launch.unusable_files {
        let name = brief(&file.name);
        let (fails, message) = match &file.problem {
            FileProblem::Missing => (invocation.is_folder_certain, no_such_file(&file.name, invocation)),
            FileProblem::Undecodable(cause) => (true, format!("{name} cannot be read: {cause}")),
            FileProblem::Unreadable(cause) => (false, format!("{name} cannot be checked: {cause}")),
            FileProblem::IsDeepSpeed => {
                (true, format!("{name} is a DeepSpeed config, which Accelerate cannot load as its own"))
            }
            FileProblem::NotJson => {
                (true, format!("{name} is read as JSON whatever its name, and it is not JSON"))
            }
            FileProblem::IsLauncher { has_zero_section } => {
                (!has_zero_section, format!("{name} is a launcher file, not a DeepSpeed config"))
            }
        };
        out.add(certainly(invocation, fails), || Finding::new(file.named_at.clone(), message));
    }
    check_host_file(invocation, out);
    check_program(invocation, out)
}

fn no_such_file(name: &str, invocation: &Invocation) -> String {
    let folder = invocation.folder.as_ref().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.map_or("the current folder".into(), |folder| folder.to_string_lossy());
    format!("there is no file {}, seen from {}", brief(name), brief(&folder))
}

fn check_host_file(invocation: &Invocation, out: &mut Findings) -> Option<()> {
    let flag = invocation.launcher_flags.get("hostfile")?;
    if matches!(invocation.start.host_file, Some(HostFile::Missing)) && invocation.start.refusal.is_none() {
        let missing = no_such_file(flag.value.value()?.as_text()?, invocation);
        out.warning(|| {
            Finding::new(flag.origin.clone(), format!("{missing}, so DeepSpeed uses this machine alone"))
        });
    }
    Some(())
}

fn check_program(invocation: &Invocation, out: &mut Findings) -> Option<()> {
    let program = invocation.program.as_ref().filter(|program| program.is_found == Some(false))?;
    let (name, flags) = (program.name.value()?, &invocation.launcher_flags);
    // After a flag that is refused, or with none of Python's endings, the word may be no program at all.
    if flags.problems.is_empty() && name.ends_with(".py") {
        let origin = program.name.origin()?.clone();
        let is_sure = invocation.is_folder_certain && flags.may_have_more.is_none();
        out.add(certainly(invocation, is_sure), || Finding::new(origin, no_such_file(name, invocation)));
    }
    Some(())
}
