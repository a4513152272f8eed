//! Runs that a job folder knows by the id of scheme 1 which they had before it was corrected.

use std::path::Path;

use super::DONE;
use crate::error::Result;
use crate::identity::RunId;
use crate::sweep::folder::MANIFEST;
use crate::sweep::{Runs, manifest};
use crate::system::output;

/// For each run that has one, its id and its former id. A former id that another of the runs has now is left out.
pub(super) fn former_ids(folder: &Path, runs: &Runs) -> Result<Vec<(RunId, RunId)>> {
    let corrected: Vec<_> = runs.list().iter().filter(|run| run.id.scheme != 1).collect();
    if corrected.is_empty() {
        return Ok(Vec::new());
    }
    let (sweep, mut pairs) = (runs.sweep(), Vec::new());
    let recorded = manifest::present_ids(&folder.join(MANIFEST), sweep)?;
    for run in corrected {
        let former = sweep.first_id_of(&sweep.point(run.index)?)?;
        let is_its_own = match recorded.get(&former) {
            Some(today) => *today == run.id,
            None => sweep.former_id(*run, |_| true)?.is_some(),
        };
        pairs.extend((is_its_own && runs.find(former).is_none()).then_some((run.id, former)));
    }
    Ok(pairs)
}

/// Moves what the folder holds of a corrected run to its new id, if one of these runs now has its old one.
///
/// It reads the manifest anew, under the folder's lock. What [`former_ids`] saw may since have been moved by another
/// writer, and moving it again would take another run's mark.
pub(super) fn make_room(folder: &Path, runs: &Runs, draft: &Path) -> Result<()> {
    let recorded = manifest::present_ids(&folder.join(MANIFEST), runs.sweep())?;
    for (old, new) in recorded.iter().filter(|(old, new)| old != new && runs.find(**old).is_some()) {
        let config = |id| format!("configs/{id}.json");
        if runs.find(*new).is_none() && output::is_file(&folder.join(config(old))) {
            output::copy(&folder.join(config(old)), &draft.join(config(new)))?;
        }
        let [from, to] = [old, new].map(|id| folder.join(DONE).join(id.to_string()));
        if output::exists(&from) {
            output::rename(&from, &to)?;
        }
    }
    Ok(())
}
