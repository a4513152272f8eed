//! Keeps a built config clear of the release's known defects, where the options leave a choice.

use super::draft::ConfigDraft;
use crate::check::rules::deepspeed::release_defect;
use crate::error::Result;
use crate::finding::{Finding, Severity};
use crate::libraries::advisories::{Run, of_release};
use crate::libraries::deepspeed::{DEEPSPEED, Settings};

/// Makes the harmless change of each defect that the config meets or may meet, unless an option has set that key.
pub(super) fn avoid(settings: &Settings, draft: &mut ConfigDraft) -> Result<()> {
    let (run, version) = (Run::of(settings), settings.release().asked);
    for met in of_release(DEEPSPEED.package, version).filter_map(|advisory| advisory.met_in(&run, version)) {
        for (path, value) in &met.advisory.harmless_change {
            if draft.config.at(path).is_none() {
                draft.set("deepspeed", path, value.clone())?;
            }
        }
    }
    Ok(())
}

/// Such a config runs and is what the caller asked for, so it is built all the same.
pub(super) fn is_warning_of_one(finding: &Finding) -> bool {
    finding.rule == release_defect::RULE.name && finding.severity == Severity::Warning
}
