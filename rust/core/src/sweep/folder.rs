//! Writes the runs' configs into a folder.

use std::path::{Path, PathBuf};

use super::{Runs, Watch, record};
use crate::error::Result;
use crate::system::output;

pub(super) const MANIFEST: &str = "manifest.jsonl";

impl Runs {
    /// Writes each run's config as `ID.json` into a folder, beside `manifest.jsonl`. Returns the manifest's path.
    pub fn write_configs(&self, folder: &Path, watch: &mut Watch) -> Result<PathBuf> {
        let fill = |draft: &Path| {
            self.fill_with_configs(draft, watch)?;
            self.write_manifest(&draft.join(MANIFEST), &[], watch)
        };
        output::write_folder(folder, &[MANIFEST], fill, |draft| record::keep_earlier_runs(folder, draft))?;
        Ok(folder.join(MANIFEST))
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
