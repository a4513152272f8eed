//! The outcome of a check.

use std::cmp::Reverse;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use super::{CheckOptions, Collected};
use crate::error::{Error, Fault, Result};
use crate::finding::{Finding, Label, Severity, Unchecked};
use crate::launch::{Chosen, FileKind, Input, Releases};
use crate::libraries::deepspeed::Host;
use crate::path::KeyPath;
use crate::secrets::Mask;
use crate::system;
use crate::text::{brief, counted, printable};

/// `raise_for_errors` lists this many errors, and counts the rest.
const LISTED_ERRORS: usize = 20;

/// What a check found, what it assumed, and what it could not look at.
#[derive(Clone, Debug)]
pub struct Report {
    /// In the order of the file, then of the files that it names. Without a file, the gravest come first.
    pub findings: Vec<Finding>,
    /// The severities of findings that are left out because another file's report has them.
    pub reported_elsewhere: Vec<Severity>,
    pub unchecked: Vec<Unchecked>,
    /// The file that was checked.
    pub file: Option<PathBuf>,
    pub kind: FileKind,
    pub host: Host,
    pub releases: Releases,
    /// The number of processes, if it was given or a script states it.
    pub world_size: Option<i64>,
    /// The secrets that the findings may quote. Whatever shows the report applies it.
    pub mask: Mask,
    is_host_inferred: bool,
}

impl Report {
    pub(super) fn new(found: Collected, input: &Input, options: &CheckOptions) -> Self {
        let Collected { mut findings, mut unchecked, .. } = found;
        super::silence::drop_silenced(&mut findings, options);
        let labels = findings.iter().flat_map(|finding| finding.related.iter().chain([&finding.primary]));
        let mask = input.mask(labels.filter_map(Label::source), &options.launch);
        if input.launches.len() > 1 {
            let mut seen = HashSet::default();
            findings.retain(|finding| seen.insert((whereabouts(finding), finding.message.clone())));
        }
        findings.sort_by_cached_key(|finding| {
            let file = finding.primary.source().map(|source| &source.path);
            let elsewhere = (file != input.file.as_ref()).then(|| file.cloned());
            (elsewhere, finding.primary.position(), Reverse(finding.severity))
        });
        let mut seen = HashSet::default();
        unchecked.retain(|each| seen.insert(each.to_string()));

        let (first, given) = (input.launches.first(), &options.launch);
        let of_config = first.and_then(|launch| launch.deepspeed_settings()).map(|settings| settings.host());
        let of_file = first.and_then(|launch| launch.files.first()).map(|file| file.host);
        let host = match input.kind {
            FileKind::Launcher => Host::Accelerate,
            _ => of_config.or(of_file).or(given.host).unwrap_or(Host::DeepSpeed),
        };
        let stated_size =
            first.filter(|_| input.kind == FileKind::Script).and_then(|launch| launch.world_size());
        let releases = first.map_or_else(|| Releases::new(given), |launch| launch.releases.clone());
        Self {
            findings,
            reported_elsewhere: Vec::new(),
            unchecked,
            file: input.file.clone(),
            kind: input.kind,
            host,
            releases: input
                .launches
                .iter()
                .skip(1)
                .map(|launch| &launch.releases)
                .fold(releases, Releases::joined),
            world_size: given.world_size.or(stated_size),
            mask,
            is_host_inferred: given.host.is_none() && given.training_arguments.is_none(),
        }
    }

    /// Whether there is no error.
    pub fn ok(&self) -> bool {
        self.count(Severity::Error) == 0
    }

    /// Whether the file is of a kind that trainconf does not check.
    pub fn is_refusal(&self) -> bool {
        self.kind == FileKind::Other
    }

    pub fn count(&self, severity: Severity) -> usize {
        let all = self
            .findings
            .iter()
            .map(|finding| finding.severity)
            .chain(self.reported_elsewhere.iter().copied());
        all.filter(|each| *each == severity).count()
    }

    /// What the verdict rests on, as one line.
    pub fn assumptions(&self) -> String {
        // A lone config is judged on the newest Transformers and Accelerate unless another is known.
        let is_lone_config = matches!(self.kind, FileKind::DeepSpeed | FileKind::Launcher);
        let is_worth_saying =
            |chosen: &&Chosen| !is_lone_config || !chosen.is_newest() || chosen.origin.is_some();
        let releases =
            [&self.releases.deepspeed].into_iter().chain(self.releases.others.iter().filter(is_worth_saying));
        let releases = releases.map(Chosen::to_string).collect::<Vec<_>>().join(", ");
        let size = self.world_size.map(|size| format!("world size {size}"));
        let why = match (self.kind, self.is_host_inferred, self.host) {
            (FileKind::Launcher, ..) => return format!("an Accelerate launcher config, {releases}"),
            (FileKind::Script | FileKind::Recipe(_), ..) => {
                return size.into_iter().fold(releases, |line, size| format!("{line}, {size}"));
            }
            (_, false, _) => "",
            (_, true, Host::DeepSpeed) => " (inferred)",
            (_, true, _) => " (inferred from \"auto\")",
        };
        format!(
            "{releases}, host {}{why}, {}",
            self.host.name(),
            size.as_deref().unwrap_or("world size not given")
        )
    }

    /// An `Err` that lists the errors, if there are any.
    pub fn raise_for_errors(&self) -> Result<()> {
        let mut errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let Some(first) = errors.next() else { return Ok(()) };
        let mut fault = fault_of(first);
        for finding in errors.by_ref().take(LISTED_ERRORS - 1) {
            fault.cause += &format!("\n{}", fault_of(finding));
        }
        if let rest @ 1.. = errors.count() {
            fault.cause += &format!("\nand {}", counted(rest, "more error"));
        }
        (fault.key, fault.cause) = (self.mask.text(&fault.key).into(), self.mask.text(&fault.cause).into());
        Err(Error::Config(Box::new(fault)))
    }
}

fn fault_of(finding: &Finding) -> Fault {
    Fault {
        key: brief(&finding.path().to_string()).into_owned(),
        heading: Some(String::new()),
        cause: format!("{} [{}]", printable(&finding.message), finding.rule),
        file: finding.primary.source().map(|source| source.path.clone()),
        position: finding.primary.position(),
    }
}

type Whereabouts = (&'static str, Option<PathBuf>, Option<(usize, usize)>, KeyPath);

fn whereabouts(finding: &Finding) -> Whereabouts {
    let file = finding.primary.source().map(|source| source.path.clone());
    (finding.rule, file, finding.primary.position(), finding.path().clone())
}

/// Leaves each fault in one report only, when several reach the same file. Verdicts and counts stay as they were.
///
/// A launch knows more of a config than the config does alone, so its finding is the one that is kept.
pub fn drop_repeats(reports: &mut [Report]) {
    if reports.len() < 2 {
        return;
    }
    let mut order: Vec<&mut Report> = reports.iter_mut().collect();
    order.sort_by_key(|report| (report.kind == FileKind::DeepSpeed, report.kind == FileKind::Launcher));
    let mut canonical: HashMap<PathBuf, PathBuf> = HashMap::default();
    let mut seen: HashMap<(Whereabouts, Severity), HashSet<String>> = HashMap::default();
    for report in order {
        let is_lone_config = report.kind == FileKind::DeepSpeed;
        let mut kept = Vec::new();
        for finding in std::mem::take(&mut report.findings) {
            let mut place = whereabouts(&finding);
            place.1 = place
                .1
                .map(|file| canonical.entry(file).or_insert_with_key(|file| system::canonical(file)).clone());
            let key = (place, finding.severity);
            // Alone, a config may get another host than in its launch, and so other words for the same fault.
            if seen.get(&key).is_some_and(|messages| is_lone_config || messages.contains(&finding.message)) {
                report.reported_elsewhere.push(finding.severity);
            } else {
                kept.push((key, finding));
            }
        }
        for (key, finding) in kept {
            seen.entry(key).or_default().insert(finding.message.clone());
            report.findings.push(finding);
        }
    }
}
