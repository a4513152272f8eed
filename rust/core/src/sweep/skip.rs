//! The run ids that earlier sweeps have left on disk.

use std::path::Path;

use super::folder::MANIFEST;
use super::slurm::{DONE, SUBMIT};
use super::{Sweep, Watch, manifest};
use crate::error::Result;
use crate::identity::RunId;
use crate::system::output;

/// The ids in a manifest, in a file with one on each line, or in the names of a folder's files.
pub fn stored_ids(path: &Path, sweep: &Sweep, watch: &mut Watch) -> Result<Vec<RunId>> {
    if let Some(mut names) = output::names_in(path)? {
        // A folder of Slurm jobs holds every run's config, but only the runs in done/ have finished.
        if names.iter().any(|name| name == SUBMIT) {
            names = output::names_in(&path.join(DONE))?.unwrap_or_default();
        }
        let stems = names.iter().filter_map(|name| name.split('.').next());
        return stems.filter(|stem| RunId::is_spelt_by(stem)).map(RunId::parse).collect();
    }
    let mut ids = Vec::new();
    output::for_each_line(path, |number, line| {
        watch.tick(number as u64, 0)?;
        let id = match line.trim_start_matches('\u{feff}').trim() {
            "" => Ok(None),
            line if RunId::is_spelt_by(line) => RunId::parse(line).map(Some),
            line => manifest::id_on_line(line, sweep),
        };
        ids.extend(id.map_err(|error| error.in_file(path, Some((number, 1))))?);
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
