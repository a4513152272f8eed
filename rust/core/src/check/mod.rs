//! Predicts what a run will do with a config.

#[macro_use]
mod rule;

pub mod discover;
mod finding;
mod fix;
pub mod launcher;
pub mod project;
mod readings;
pub mod render;
mod report;
pub mod rules;
mod suggest;

use std::path::Path;
use std::sync::Arc;

pub use finding::{Change, Finding, Findings, Fix, Severity};
pub use fix::{Fixed, fix, fix_source};
pub use readings::ParsedFile;
pub use report::Report;
pub use rule::{Rule, Scope};

use crate::error::{Error, Result};
use crate::launch::FileKind;
use crate::libraries::deepspeed::{DEEPSPEED, Host, Script, Settings, Target};
use crate::memory::Budget;
use crate::schema::Release;
use crate::source::Source;
use crate::value::Map;

/// What to check against. Whatever is left out is inferred, and the report says how.
#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// The number of processes.
    pub world_size: Option<i64>,
    /// The library that reads the config.
    pub host: Option<Host>,
    /// The DeepSpeed release; by default the newest known.
    pub release: Option<Release>,
    /// The release is the one installed here, not one that the user named.
    pub release_is_installed: bool,
    /// The release that the config was written for, to report the defaults that have changed since.
    pub upgrade_from: Option<Release>,
    /// What is known about the script.
    pub script: Script,
    /// The model and the GPU that the run must fit.
    pub budget: Option<Budget>,
    /// Rules to silence.
    pub ignore: Vec<&'static Rule>,
}

impl CheckOptions {
    /// The release to check against.
    pub fn release(&self) -> Release {
        self.release.unwrap_or_else(|| DEEPSPEED.newest())
    }

    /// The hosts that may read a config, the likeliest first.
    pub fn hosts(&self, config: &Map) -> &'static [Host] {
        match self.host.or(self.script.training_arguments.as_ref().map(|_| Host::Transformers)) {
            Some(Host::DeepSpeed) => &[Host::DeepSpeed],
            Some(Host::Transformers) => &[Host::Transformers],
            Some(Host::Accelerate) => &[Host::Accelerate],
            None => Host::inferred(config, self.release().schema),
        }
    }

    /// The run that these options describe, under one host.
    pub fn target(&self, host: Host) -> Target {
        Target { script: self.script.clone(), ..Target::new(self.release(), host, self.world_size) }
    }
}

/// Checks a config that the script passes as a dict, or a launcher config.
pub fn check(config: &Map, options: &CheckOptions) -> Report {
    let mut out = Findings::worded();
    let kind = FileKind::of(config);
    let host = run_rules(config, kind, None, options, &mut out);
    Report::new(out, kind, host, None, options)
}

/// Whether [`check`] is certain to find no error. It words nothing and skips all advice, so it is faster.
///
/// `false` settles nothing: the error may be silenced, or the config may be a launcher's.
pub fn surely_passes(config: &Map, options: &CheckOptions) -> bool {
    FileKind::of(config) == FileKind::DeepSpeed && {
        let mut out = Findings::counted();
        check_settings(&Settings::new(config, options.target(options.hosts(config)[0])), &mut out);
        out.take_error_count() == 0
    }
}

/// Checks a file as its host will read it. A syntax error is a finding; an unreadable file is an `Err`.
pub fn check_file(path: &Path, options: &CheckOptions) -> Result<Report> {
    match crate::system::read(path) {
        Ok(source) => check_source(&Arc::new(source), options),
        // A fault without a position is the size limit, which says nothing about the run.
        Err(Error::Config(fault)) if fault.position.is_some() => {
            let mut out = Findings::worded();
            out.under(&rules::syntax_error::RULE).error(|| Finding::undecodable(path, *fault));
            Ok(Report::new(
                out,
                FileKind::DeepSpeed,
                options.host.unwrap_or(Host::DeepSpeed),
                Some(path),
                options,
            ))
        }
        Err(other) => Err(other),
    }
}

/// As [`check_file`], for text that has been read already.
pub fn check_source(source: &Arc<Source>, options: &CheckOptions) -> Result<Report> {
    let readings = ParsedFile::of(source, options)?;
    let mut out = Findings::worded();
    for rule in rules::all() {
        if let Scope::File(check) = rule.scope {
            check(&readings, out.under(rule));
        }
    }
    let host = readings
        .config
        .as_ref()
        .map_or(readings.host, |config| run_rules(config, readings.kind, Some(&readings), options, &mut out));
    out.locate(source, readings.document());
    Ok(Report::new(out, readings.kind, host, Some(&source.path), options))
}

/// The config that a file's host will read from it, and whether DeepSpeed itself is given the path.
pub fn read_as_host(path: &Path, options: &CheckOptions) -> Result<(Map, bool)> {
    let source = crate::system::read(path)?;
    let meant = source.load()?.config;
    let readings = ParsedFile::of(&source, options)?;
    let by_path = readings.host == Host::DeepSpeed && readings.is_json();
    Ok((readings.config.unwrap_or(meant), by_path))
}

fn run_rules(
    config: &Map,
    kind: FileKind,
    file: Option<&ParsedFile>,
    options: &CheckOptions,
    out: &mut Findings,
) -> Host {
    if kind == FileKind::Launcher {
        launcher::check(config, file, options, out);
        return Host::Accelerate;
    }
    let under = |host: Host, out: &mut Findings| {
        let by_path = host == Host::DeepSpeed && file.is_some_and(ParsedFile::is_json);
        let settings = Settings::new(config, Target { by_path, ..options.target(host) });
        check_settings(&settings, out);
        if let Some(budget) = &options.budget {
            rules::will_not_fit::check(&settings, budget, out.under(&rules::will_not_fit::RULE));
        }
        if let Some(older) = options.upgrade_from {
            let before = Settings::new(config, Target { release: older, ..settings.target() });
            rules::changed_default::check(&before, &settings, out.under(&rules::changed_default::RULE));
        }
    };
    match *options.hosts(config) {
        [first, second] => {
            let [mut likelier, mut other] = [Findings::worded(), Findings::worded()];
            under(first, &mut likelier);
            under(second, &mut other);
            out.extend(Findings::under_either((first, likelier), (second, other)));
            first
        }
        ref hosts => {
            under(hosts[0], out);
            hosts[0]
        }
    }
}

/// Runs every rule that needs only the settings.
pub fn check_settings(settings: &Settings, out: &mut Findings) {
    let unusual: Vec<_> = settings.entries().iter().filter(|entry| !settings.is_plain(entry)).collect();
    for rule in rules::DEEPSPEED {
        match rule.scope {
            Scope::Entry(check) => {
                let out = out.under(rule);
                unusual.iter().for_each(|entry| _ = check(settings, entry, out));
            }
            Scope::Config(check) => _ = check(settings, out.under(rule)),
            Scope::File(_) | Scope::Special => {}
        }
    }
}
