//! A check in two steps, for a config in memory. Most callers ask only whether it passes, which needs no words.

use super::run::{RuleSet, check_input_by, check_settings_by};
use super::{CheckOptions, Collected, Report, check};
use crate::launch::{FileKind, Input, Releases};
use crate::libraries::deepspeed::{Host, HostReleases, Settings, Target};
use crate::value::Map;

/// A DeepSpeed config whose errors have been counted.
#[derive(Debug)]
pub struct Screened {
    config: Map,
    settings: Settings,
    is_only_host: bool,
    errors: usize,
    /// The rules that have found something, or that have advice to look for.
    unfinished: RuleSet,
}

impl Screened {
    /// `None` if the launch has more to it than a DeepSpeed config, so that only a whole check can find its errors.
    pub fn of(config: &Map, options: &CheckOptions) -> Option<Self> {
        let launch = &options.launch;
        let is_lone = launch.training_arguments.is_none() && launch.versions.is_default_for_lone_config();
        if !is_lone || FileKind::of(config) != FileKind::DeepSpeed {
            return None;
        }
        let hosts = launch.hosts(config);
        let mut target = Target::new(launch.deepspeed_release(), hosts[0], launch.world_size);
        let releases = || Releases::new(launch).under_host(hosts[0], &target, launch).script.releases;
        // Some errors of older hosts show only in a whole launch.
        if hosts[0] != Host::DeepSpeed && releases() != HostReleases::default() {
            return None;
        }
        (target.script.client_optimizer, target.script.model_kind) =
            (launch.client_optimizer, launch.model_kind);
        let (settings, mut found) = (Settings::new(config, target), Collected::counted());
        // Only a whole launch looks up torch's release.
        if settings.depends_on_torch() {
            return None;
        }
        let unfinished = check_settings_by(RuleSet::ALL, &settings, &mut found);
        let errors = found.take_error_count();
        Some(Self { config: config.clone(), settings, is_only_host: hosts.len() == 1, errors, unfinished })
    }

    /// `false` settles nothing: the error may be silenced, or another host may be spared it.
    pub fn surely_passes(&self) -> bool {
        self.errors == 0
    }

    /// What [`check`] gives. The options must be those of the first step.
    pub fn report(self, options: &CheckOptions) -> Report {
        if !self.is_only_host {
            return check(&self.config, options);
        }
        check_input_by(
            self.unfinished,
            &Input::of_bound(self.config, self.settings, &options.launch),
            options,
        )
    }
}

#[cfg(test)]
mod tests {
    use crate::finding::Severity;
    use crate::libraries::advisories::of_package;

    /// Such an error would show only in the second step, after the config has been said to pass.
    #[test]
    fn no_defect_that_stops_a_run_needs_more_than_the_config() {
        for advisory in of_package("deepspeed").iter().filter(|each| each.severity == Severity::Error) {
            assert!(!advisory.needs_surroundings, "{}", advisory.name);
        }
    }
}
