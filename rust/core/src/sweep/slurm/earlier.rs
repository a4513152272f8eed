//! Keeps a folder's finished runs from being trained again, or taken for others, when it is written again.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::scripts::STAMP;
use super::{DONE, Jobs, OTHER_RELEASE, SUBMITTED, Task, finished_under};
use crate::error::Result;
use crate::sweep::record::Rewrite;
use crate::system::output;
use crate::text::counted;

/// Stands for the digest of a command that only an array of version 0.1.0 held.
const EARLIER_COMMAND: &str = "earlier";

/// Records in the draft which command each run has finished under, and warns of those that have another now.
pub(super) fn changed_commands(jobs: &Jobs, tasks: &[Task], draft: &Path) -> Result<Option<String>> {
    let unstamped = commands_without_digests(jobs)?;
    let mut changed = 0;
    for task in tasks {
        let id = task.run.id.to_string();
        let Some(digest) = finished_under(&jobs.folder, &id) else { continue };
        let differs_from = |line: &String| *line != task.line && !jobs.command.names_index();
        if let Some(line) = unstamped.get(&id).filter(|_| digest.is_empty()) {
            let digest = if differs_from(line) { EARLIER_COMMAND } else { &task.command };
            output::add_file(&draft.join(DONE).join(&id), format!("{digest}\n"))?;
            changed += usize::from(differs_from(line));
        } else {
            changed += usize::from(!digest.is_empty() && digest != task.command);
        }
    }
    Ok((changed > 0).then(|| {
        format!(
            "the command has changed for {} in {}; submit.sh neither counts them as finished nor trains them \
             again, unless it is given --rerun",
            counted(changed, "finished run"),
            jobs.folder.display(),
        )
    }))
}

/// The command of each run in the arrays that version 0.1.0 wrote, as if the folder had always been where it is.
fn commands_without_digests(jobs: &Jobs) -> Result<HashMap<String, String>> {
    let mut commands = HashMap::default();
    let names = output::names_in(&jobs.folder)?.unwrap_or_default();
    let arrays = names.iter().filter(|name| name.ends_with(".sbatch"));
    // Once a later version has written here, such an array is only a leftover.
    if output::text_of(&jobs.folder.join(super::SUBMIT)).is_some_and(|text| text.contains(STAMP)) {
        return Ok(commands);
    }
    for text in arrays.filter_map(|name| output::text_of(&jobs.folder.join(name))) {
        let folder = text.lines().find_map(|line| shlex::split(line.strip_prefix("folder=")?)?.pop());
        let folder = folder.unwrap_or_else(|| jobs.folder_text.clone());
        commands.extend(text.lines().filter_map(|line| {
            let (id, rest) = line.split_once(") id=")?.1.split_once(' ')?;
            let command = rest.split_once("; set -- ")?.1.strip_suffix(" ;;")?;
            Some((id.to_owned(), command.replace(&folder, &jobs.folder_text)))
        }));
    }
    Ok(commands)
}

/// Marks in the draft the runs that have finished under another release or host, and warns of them.
/// A run's id holds both, so the same settings would otherwise pass for a new run.
pub(super) fn changed_release(folder: &Path, rewrite: &Rewrite, draft: &Path) -> Result<Option<String>> {
    let Rewrite { old, new } = rewrite;
    if old.target == new.target {
        return Ok(None);
    }
    let has_finished =
        |id: &str| [DONE, OTHER_RELEASE].iter().any(|name| output::exists(&folder.join(name).join(id)));
    let finished: HashSet<_> =
        old.runs.iter().filter(|run| has_finished(&run.id)).map(|run| run.settings).collect();
    let same = new.runs.iter().filter(|run| finished.contains(&run.settings));
    let same: Vec<_> = same.filter(|run| finished_under(folder, &run.id).is_none()).collect();
    let (old, new, name) = (&old.target, &new.target, folder.display());
    if same.is_empty() {
        let was_submitted = output::text_of(&folder.join(SUBMITTED)).is_some_and(|text| !text.is_empty());
        return Ok((was_submitted && finished.is_empty()).then(|| {
            format!("the tasks that were submitted from {name} are for {old}; submit.sh takes the runs for {new} as new ones")
        }));
    }
    output::add_folder(&draft.join(OTHER_RELEASE))?;
    for run in &same {
        output::add_file(&draft.join(OTHER_RELEASE).join(&run.id), format!("{old}\n"))?;
    }
    Ok(Some(format!(
        "{} in {name} had the same settings, but for {old} and not {new}; submit.sh does not train them again \
         unless it is given --rerun",
        counted(same.len(), "finished run"),
    )))
}
