//! The run ids that earlier sweeps have left on disk.

use std::path::Path;

use super::folder::MANIFEST;
use super::slurm::{DONE, SUBMIT};
use super::{Sweep, Watch, manifest};
use crate::error::{Error, Result};
use crate::identity::RunId;
use crate::system::output;

/// The ids of earlier runs.
#[derive(Clone, Debug, Default)]
pub struct StoredIds {
    /// Those that were stored with their configs, as these runs have them today.
    pub present: Vec<RunId>,
    /// Those of which nothing else is known. One of scheme 1 may be that of a run which now has one of scheme 2.
    pub bare: Vec<RunId>,
}

/// The ids in a manifest, in a file with one on each line, or in the names of a folder's files.
pub fn stored_ids(path: &Path, sweep: &Sweep, watch: &mut Watch) -> Result<StoredIds> {
    let mut ids = StoredIds::default();
    if let Some(mut names) = output::names_in(path)? {
        // A folder of Slurm jobs holds every run's config, but only the runs in done/ have finished.
        if names.iter().any(|name| name == SUBMIT) {
            names = output::names_in(&path.join(DONE))?.unwrap_or_default();
        }
        let present = manifest::present_ids(&path.join(MANIFEST), sweep)?;
        let stems = names.iter().filter_map(|name| name.split('.').next());
        for id in stems.filter(|stem| RunId::is_spelt_by(stem)).map(RunId::parse) {
            let id = id?;
            match present.get(&id) {
                Some(today) => ids.present.push(*today),
                None => ids.bare.push(id),
            }
        }
        return Ok(ids);
    }
    output::for_each_line(path, |number, line| {
        watch.tick(number as u64, 0)?;
        let located = |error: Error| error.in_file(path, Some((number, 1)));
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            line if RunId::is_spelt_by(line) => ids.bare.push(RunId::parse(line).map_err(located)?),
            line => match manifest::id_on_line(line, sweep).map_err(located)? {
                Some((_, Some(today))) => ids.present.push(today),
                other => ids.bare.extend(other.map(|(stored, _)| stored)),
            },
        }
        Ok(())
    })?;
    Ok(ids)
}

/// A warning if the folder was last written for another release or host.
pub fn other_target(folder: &Path, sweep: &Sweep) -> Option<String> {
    let header = output::first_line(&folder.join(MANIFEST)).filter(|line| line.contains(manifest::FORMAT))?;
    let error = manifest::id_on_line(&header, sweep).err()?;
    Some(error.in_file(folder, None).to_string())
}
