//! The releases that a config is built for.

use std::sync::Arc;

use crate::check::rules::conflicts::release_conflict;
use crate::error::Result;
use crate::finding::{Finding, Severity};
use crate::launch::{LaunchOptions, Versions};
use crate::libraries::deepspeed::DEEPSPEED;
use crate::system::{Disk, System};

/// Where the releases come from. By default nothing is known of them, and each is the newest.
#[derive(Clone, Debug)]
pub struct ReleaseSource {
    pub versions: Versions,
    /// What tells the installed releases.
    pub system: Arc<dyn System>,
}

impl Default for ReleaseSource {
    fn default() -> Self {
        Self { versions: Versions::default(), system: Arc::new(Disk) }
    }
}

/// Whether a finding says that the releases may fail together. The config cannot cure that, and may well run.
pub(super) fn is_possible_conflict(finding: &Finding) -> bool {
    finding.rule == release_conflict::RULE.name && finding.severity == Severity::Warning
}

impl ReleaseSource {
    /// A run on these releases, whatever DeepSpeed's is.
    pub(super) fn run(&self) -> LaunchOptions {
        LaunchOptions {
            versions: self.versions.clone(),
            system: self.system.clone(),
            ..LaunchOptions::default()
        }
    }

    /// A run on these releases, or on the named one of DeepSpeed. Nothing can be promised of one older than any known.
    pub(super) fn run_with_deepspeed(&self, name: Option<&str>) -> Result<LaunchOptions> {
        let named = name.map(|name| DEEPSPEED.release(name)).transpose()?;
        let run = LaunchOptions { deepspeed: named, ..self.run() }.with_installed_deepspeed();
        let release = run.deepspeed_release();
        if release.is_older_than_known() {
            DEEPSPEED.release(&release.asked.to_string())?;
        }
        Ok(run)
    }
}
