//! Writes the runs' configs into a folder.

use std::path::{Path, PathBuf};

use super::record::Rewrite;
use super::{Runs, Watch};
use crate::error::{Error, Result};
use crate::identity::RunId;
use crate::system::{self, output};

pub(super) const MANIFEST: &str = "manifest.jsonl";

impl Runs {
    /// Writes `manifest.jsonl` into a folder, and beside it each run's `ID.json`, or the files of a launch in `ID/`.
    /// Returns the manifest's path.
    pub fn write_configs(&self, folder: &Path, watch: &mut Watch) -> Result<PathBuf> {
        self.require_base_kept(folder)?;
        let fill = |draft: &Path| {
            match self.sweep().template() {
                Some(_) => self.fill_with_copies(draft, folder, watch)?,
                None => self.fill_with_configs(draft, watch)?,
            }
            self.write_manifest(&draft.join(MANIFEST), &[], watch)
        };
        let join = |draft: &Path| {
            Rewrite::read(folder, draft)?.map_or(Ok(()), |rewrite| rewrite.keep_earlier_runs(folder, draft))
        };
        output::write_folder(folder, &[MANIFEST], fill, join)?;
        Ok(folder.join(MANIFEST))
    }

    /// Refuses a folder of configs in which one would replace the base, as when an earlier run's is swept.
    pub(super) fn require_base_kept(&self, folder: &Path) -> Result<()> {
        let inside =
            self.sweep().base_file().filter(|file| file.parent() == Some(&system::canonical(folder)));
        let Some(file) = inside else { return Ok(()) };
        let id = file.file_name().and_then(|name| RunId::parse(name.to_str()?.strip_suffix(".json")?).ok());
        match id.and_then(|id| self.find(id)) {
            Some(run)
                if !output::holds(
                    file,
                    self.sweep().file_text(self.sweep().point(run.index)?)?.as_bytes(),
                ) =>
            {
                let cause = "a run's config would take the place of this base; name another folder";
                Err(Error::config("", cause).in_file(file, None))
            }
            _ => Ok(()),
        }
    }

    /// Writes `ID/` for each run of a launch into a draft that will become `folder`.
    pub(super) fn fill_with_copies(&self, draft: &Path, folder: &Path, watch: &mut Watch) -> Result<()> {
        (0..).zip(self.list()).try_for_each(|(done, run)| {
            watch.tick(done, self.list().len() as u64)?;
            let id = run.id.to_string();
            output::add_folder(&draft.join(&id))?;
            self.sweep().files_of(*run, &folder.join(&id))?.into_iter().try_for_each(|file| {
                let add = if file.is_script { output::add_script } else { output::add_file };
                add(&draft.join(&id).join(file.name), file.content)
            })
        })
    }

    pub(super) fn fill_with_configs(&self, draft: &Path, watch: &mut Watch) -> Result<()> {
        (0..).zip(self.list()).try_for_each(|(done, run)| {
            watch.tick(done, self.list().len() as u64)?;
            let text = self.sweep().file_text(self.sweep().point(run.index)?)?;
            let path = draft.join(format!("{}.json", run.id));
            output::add_file(&path, &text)
        })
    }
}
