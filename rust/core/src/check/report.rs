//! The outcome of a check.

use std::path::{Path, PathBuf};

use super::{CheckOptions, Finding, Findings, Severity};
use crate::error::{Error, Fault, Result};
use crate::launch::FileKind;
use crate::libraries::deepspeed::Host;
use crate::schema::Release;
use crate::text::{brief, counted};

/// `raise_for_errors` lists this many errors, and counts the rest.
const LISTED_ERRORS: usize = 20;

/// What a check found, and what it assumed.
#[derive(Clone, Debug)]
pub struct Report {
    /// The findings: in the order of the file, or without one the gravest first.
    pub findings: Vec<Finding>,
    /// The file that was checked.
    pub file: Option<PathBuf>,
    /// What kind of config it is.
    pub kind: FileKind,
    /// The host.
    pub host: Host,
    /// The release.
    pub release: Release,
    /// The number of processes, if it was given.
    pub world_size: Option<i64>,
    host_inferred: bool,
    release_origin: &'static str,
}

impl Report {
    pub(super) fn new(
        out: Findings,
        kind: FileKind,
        host: Host,
        file: Option<&Path>,
        options: &CheckOptions,
    ) -> Self {
        let mut findings = out.into_list();
        findings.retain(|finding| !options.ignore.iter().any(|rule| rule.name == finding.rule));
        findings.sort_by_key(|finding| {
            let elsewhere = finding.source.as_ref().map(|source| source.path.as_path()) != file;
            (elsewhere, finding.position, std::cmp::Reverse(finding.severity))
        });
        let release_origin = match (options.release, options.release_is_installed) {
            (None, _) => " (the newest known)",
            (_, true) => " (installed)",
            _ => "",
        };
        let host_inferred = options.host.is_none() && options.script.training_arguments.is_none();
        let file = file.map(Path::to_owned);
        Self {
            findings,
            file,
            kind,
            host,
            release: options.release(),
            world_size: options.world_size,
            host_inferred,
            release_origin,
        }
    }

    /// Whether there is no error.
    pub fn ok(&self) -> bool {
        self.count(Severity::Error) == 0
    }

    /// The number of findings of one severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// What the verdict rests on, as one line.
    pub fn assumptions(&self) -> String {
        let mut release = format!("DeepSpeed {}{}", self.release.asked, self.release_origin);
        if !self.release.is_known() {
            release += &format!(
                ", unknown and so checked as {} with unknown keys as warnings",
                self.release.schema.version
            );
        }
        if self.kind == FileKind::Launcher {
            return format!("an Accelerate launcher config, {release}");
        }
        let why = match (self.host_inferred, self.host) {
            (false, _) => "",
            (true, Host::DeepSpeed) => " (inferred)",
            (true, _) => " (inferred from \"auto\")",
        };
        let size =
            self.world_size.map_or("world size not given".to_owned(), |size| format!("world size {size}"));
        format!("{release}, host {}{why}, {size}", self.host.name())
    }

    /// An `Err` that lists the errors, if there are any.
    pub fn raise_for_errors(&self) -> Result<()> {
        let mut errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let Some(first) = errors.next() else { return Ok(()) };
        let mut fault = Fault::from(first);
        for finding in errors.by_ref().take(LISTED_ERRORS - 1) {
            fault.cause += &format!("\n{}", Fault::from(finding));
        }
        if let rest @ 1.. = errors.count() {
            fault.cause += &format!("\nand {}", counted(rest, "more error"));
        }
        Err(Error::Config(Box::new(fault)))
    }
}

impl From<&Finding> for Fault {
    fn from(finding: &Finding) -> Self {
        Self {
            key: brief(&finding.path.to_string()).into_owned(),
            cause: format!("{} [{}]", crate::text::printable(&finding.message), finding.rule),
            file: finding.source.as_ref().map(|source| source.path.clone()),
            position: finding.position,
        }
    }
}
