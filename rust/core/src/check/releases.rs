//! Keeps an error only where the releases in question are sure to give it. No rule needs to know of this.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashMap;

use super::run::{RuleSet, check_launch};
use super::{CheckOptions, Collected, rules};
use crate::finding::{Finding, Severity, Unchecked};
use crate::launch::{Chosen, FileKind, Input, Launch};
use crate::path::KeyPath;
use crate::schema::Version;

/// The releases of one library that a failing launch is read again under. The data's boundaries give far fewer.
const TRIALS: usize = 12;

/// So few releases are all tried. A framework's release also sets the ranges of other libraries, which no boundary shows.
const FEW: usize = 6;

/// Rules whose errors hold before the oldest known DeepSpeed too, each with the oldest release whose
/// `runtime/config.py` is known to agree.
const SETTLED_SINCE: [(&str, Version); 4] = [
    ("batch-mismatch", Version(0, 3, 16)),
    ("batch-missing", Version(0, 3, 16)),
    ("precision-conflict", Version(0, 6, 0)),
    // Transformers raises this one, whatever DeepSpeed's release.
    ("trainer-mismatch", Version(0, 0, 0)),
];

/// Checks the launches of one input, each on the releases that it allows.
pub(super) struct Judge<'a> {
    wanted: RuleSet,
    input: &'a Input,
    options: &'a CheckOptions,
    /// The input as read with one package at another version. All its launches share these readings.
    readings: HashMap<(&'static str, Version), Option<Input>>,
}

impl<'a> Judge<'a> {
    pub fn new(wanted: RuleSet, input: &'a Input, options: &'a CheckOptions) -> Self {
        Self { wanted, input, options, readings: HashMap::default() }
    }

    pub fn check(&mut self, launch: &Launch) -> Collected {
        let mut found = self.check_as_read(launch);
        if matches!(self.input.kind, FileKind::Script | FileKind::Recipe(_))
            && errors(&found).next().is_some()
        {
            let faults: Vec<_> = errors(&found).map(Fault::of).collect();
            for chosen in launch.releases_in_use() {
                self.try_other_releases(launch, chosen, &faults, &mut found);
            }
        }
        found.unchecked.extend(launch.releases.unread(&self.options.launch));
        for chosen in launch.releases_in_use().filter(|chosen| chosen.release.is_older_than_known()) {
            let oldest = chosen.release.schema.version;
            let reason = format!("trainconf knows no release before {oldest}");
            found.unchecked.push(Unchecked::new(format!("what exactly {} accepts", chosen.name()), reason));
        }
        found
    }

    fn check_as_read(&self, launch: &Launch) -> Collected {
        let mut found = check_launch(self.wanted, launch, self.options);
        if !launch.unchecked.is_empty() {
            found.unchecked.splice(..0, launch.unchecked.iter().cloned());
        }
        for rule in &self.options.ignore {
            found.findings.retain(|finding| finding.rule != rule.name);
        }
        for chosen in launch.releases.all().filter(|chosen| !chosen.release.is_known()) {
            for finding in found
                .findings
                .iter_mut()
                .filter(|finding| is_error(finding) && is_unsettled(finding, launch, chosen))
            {
                let doubt = format!(
                    "this is so in {}, but {} may differ",
                    chosen.release.schema.version,
                    chosen.name()
                );
                soften(finding, chosen, &doubt);
            }
        }
        found
    }

    /// Softens each error that some other allowed release of one library spares the launch. `faults` are all
    /// that it has under the newest releases.
    fn try_other_releases(
        &mut self,
        launch: &Launch,
        chosen: &Chosen,
        faults: &[Fault],
        found: &mut Collected,
    ) {
        let allowed = chosen.alternatives();
        let Some(oldest) = allowed.first() else { return };
        let may_depend =
            |finding: &&Finding| !rules::files::RULES.iter().any(|rule| rule.name == finding.rule);
        if !errors(found).any(|finding| may_depend(&finding)) {
            return;
        }
        let mut waiting = BTreeSet::from([*oldest]);
        waiting.extend(allowed.iter().filter(|_| allowed.len() <= FEW));
        for boundary in errors(found).flat_map(|finding| boundaries(finding, chosen)) {
            waiting.extend(allowed.iter().rfind(|version| **version < boundary));
        }
        let mut tried = Vec::new();
        while let Some(version) =
            waiting.pop_last().filter(|_| tried.len() < TRIALS && errors(found).next().is_some())
        {
            tried.push(version);
            let Some(trial) = self.check_under(launch, chosen, version) else { continue };
            let added: Vec<_> =
                errors(&trial).filter(|finding| !faults.contains(&Fault::of(finding))).collect();
            // A release that fails in a way of its own is no way out, but a later one may be.
            for boundary in
                added.iter().flat_map(|finding| boundaries(finding, chosen)).filter(|at| *at > version)
            {
                waiting.extend(
                    allowed
                        .iter()
                        .find(|version| **version >= boundary)
                        .filter(|version| !tried.contains(*version)),
                );
            }
            // Nor is one under which less can be checked, since its silence proves nothing.
            if !added.is_empty() || trial.unchecked.len() > found.unchecked.len() {
                continue;
            }
            let remaining: Vec<_> = errors(&trial).map(Fault::of).collect();
            let doubt = format!("this fails with {}, though not with {version}", chosen.name());
            for finding in found
                .findings
                .iter_mut()
                .filter(|each| is_error(each) && !remaining.contains(&Fault::of(each)))
            {
                soften(finding, chosen, &doubt);
            }
        }
    }

    fn check_under(&mut self, launch: &Launch, chosen: &Chosen, version: Version) -> Option<Collected> {
        let key = (chosen.library().package, version);
        let (input, options) = (self.input, self.options);
        let read = || input.read_again(&options.launch.trying(chosen.library().nearest(version)));
        self.readings.entry(key).or_insert_with(read);
        Some(self.check_as_read(self.readings[&key].as_ref()?.counterpart_of(launch)?))
    }
}

/// Where an error is. Releases may refuse the same text by different rules, or in different words.
#[derive(PartialEq)]
struct Fault(Option<PathBuf>, Option<usize>, KeyPath, Option<&'static str>);

impl Fault {
    fn of(finding: &Finding) -> Self {
        let origin = &finding.primary.origin;
        let start = origin.place(false).map(|place| place.span.start);
        let rule = origin.path.steps().is_empty().then_some(finding.rule);
        Self(origin.source().map(|source| source.path.clone()), start, origin.path.clone(), rule)
    }
}

fn is_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error
}

fn errors(found: &Collected) -> impl Iterator<Item = &Finding> {
    found.findings.iter().filter(|finding| is_error(finding))
}

/// The name of the key or flag at a path, as the data spells it.
fn key_name(path: &KeyPath) -> String {
    path.name().trim_start_matches('-').replace('-', "_")
}

/// The releases in which the library's data changes for a key or flag that has a part in the finding.
fn boundaries(finding: &Finding, chosen: &Chosen) -> Vec<Version> {
    let labels = [&finding.primary].into_iter().chain(&finding.related);
    labels.flat_map(|label| chosen.library().boundaries(&key_name(&label.origin.path))).collect()
}

/// Whether a release that trainconf does not know may well be without an error that its stand-in gives.
fn is_unsettled(finding: &Finding, launch: &Launch, chosen: &Chosen) -> bool {
    let library = chosen.library();
    if !depends_on(library.package, finding.rule, launch) {
        return false;
    }
    let is_about_a_name = finding.rule.contains("unknown");
    if !chosen.release.is_older_than_known() {
        return is_about_a_name;
    }
    // What came after the oldest known release is not in an older one either.
    let came_later = || {
        library
            .lifetime(&key_name(finding.path()))
            .is_some_and(|(first, _)| first > chosen.release.schema.version)
    };
    let is_settled =
        |(rule, since): &(&str, Version)| *rule == finding.rule && chosen.release.asked >= *since;
    !(SETTLED_SINCE.iter().any(is_settled) || is_about_a_name && came_later())
}

/// The rules on a launcher's flags serve every launcher, so their folder names no package.
fn depends_on(package: &str, rule: &str, launch: &Launch) -> bool {
    match (rules::packages_behind(rule), &launch.invocation) {
        ([], Some(invocation)) if rule.starts_with("launcher-") && rule.contains("flag") => {
            package == invocation.launcher.name().replace("torchrun", "torch")
        }
        (packages, _) => packages.contains(&package),
    }
}

fn soften(finding: &mut Finding, chosen: &Chosen, doubt: &str) {
    finding.severity = Severity::Warning;
    finding.message = format!("{}; {doubt}", finding.message);
    // On the other release the launch may work, and the cure would then change or break it.
    if let Some(fix) = &mut finding.fix {
        fix.safe = false;
    }
    if let Some(pin) = chosen.origin.clone() {
        *finding = finding.clone().also(pin, "the release is chosen here");
    }
}
