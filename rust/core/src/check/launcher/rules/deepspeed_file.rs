//! The DeepSpeed file that a launcher file names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ignored_value::check_init_flag;
use super::prelude::*;
use crate::check::rules::host_reading;
use crate::check::{CheckOptions, check_source};
use crate::error::{Error, Result};
use crate::launch::FileKind;
use crate::read::{Format, Reader, parse};
use crate::source::Source;
use crate::value::Map;

rule! {
    /// The DeepSpeed file that a launcher file names is not there, or is not JSON.
    ///
    /// `check` looks in the current folder, as Accelerate does, and then beside the launcher file. A file that is not
    /// found is a warning, since the job may start in another folder. One that is found is checked with all the rules
    /// for DeepSpeed configs, for the launcher's number of processes.
    "launcher-deepspeed-file", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    let entry = launch.deepspeed_file()?;
    let name = entry.written.as_text()?;
    // Accelerate also takes the JSON itself in place of a path.
    let is_inline = name.trim_start().starts_with('{');
    let source = match find(launch, name) {
        _ if is_inline => Source::decode(Path::new(entry.key.name), name.as_bytes()),
        Some(path) => crate::system::read(&path),
        None => {
            let places = if launch.file.is_some() { "here or beside the launcher file" } else { "here" };
            out.warning(|| entry.about(format!("there is no such file {places}, so it is not checked")));
            return None;
        }
    };
    let undecodable = source.is_err();
    match source.and_then(|source| findings_in(launch, entry, source, out)) {
        Ok(findings) if is_inline => out.extend(findings.into_iter().map(|inner| {
            let mut finding = entry.about(format!("{}: {}", inner.path, inner.message));
            (finding.rule, finding.severity) = (inner.rule, inner.severity);
            finding
        })),
        Ok(findings) => out.extend(findings),
        // A fault without a position is the size limit, which says nothing about the run.
        Err(Error::Config(fault)) if undecodable && fault.position.is_some() => {
            out.error(|| entry.about(format!("Accelerate cannot read that file: {}", fault.cause)));
        }
        Err(error) => out.under(&RULE).warning(|| entry.about(format!("it cannot be checked: {error}"))),
    }
    Some(())
}

/// The regular file of that name. Opening anything else, such as a pipe, could block.
fn find(launch: &Launch, name: &str) -> Option<PathBuf> {
    let beside = launch.file.and_then(|file| Some(file.source.path.parent()?.join(name)));
    [Some(PathBuf::from(name)), beside].into_iter().flatten().find(|path| path.is_file())
}

fn findings_in(
    launch: &Launch,
    entry: &Entry,
    mut source: Source,
    out: &mut Findings,
) -> Result<Vec<Finding>> {
    let strict = parse(&source.text, Reader::StrictJson);
    if source.format == Format::Yaml && strict.is_err() {
        out.error(|| entry.about("Accelerate reads this file as JSON whatever its name, and it is not JSON"));
        return Ok(Vec::new());
    }
    source.format = Format::Json;
    let config = strict.or_else(|_| parse(&source.text, Reader::MeantJson)).map(|document| document.config);
    let config = config.unwrap_or_default();
    if FileKind::of(&config) == FileKind::Launcher {
        let fails = config.get("zero_optimization").is_none();
        out.add(Severity::error_if(fails), || {
            entry.about("it names another launcher file, not a DeepSpeed config")
        });
        return Ok(Vec::new());
    }
    if let Some(stage) = config.at("zero_optimization.stage").and_then(Value::as_whole) {
        check_init_flag(launch, stage, out);
    }
    // With sequence parallelism the script's own groups, not the processes, set the batch equation.
    let world_size = launch.world_size().filter(|_| !launch.reads(When::SequenceParallel));
    let source = Arc::new(source);
    let under = |host| -> Result<_, Error> {
        let options = CheckOptions { world_size, host: Some(host), ..launch.options.clone() };
        let mut found = Findings::worded();
        let findings = check_source(&source, &options)?.findings;
        found.extend(findings.into_iter().filter(|finding| !needs_trainers_own_file(finding, &config)));
        Ok((host, found))
    };
    Ok(match hosts(launch, &config) {
        (only, None) => under(only)?.1.into_list(),
        (likelier, Some(other)) => Findings::under_either(under(likelier)?, under(other)?),
    })
}

/// The Trainer divides by `autotp_size` only in a file that it was given itself, not in the launcher's.
fn needs_trainers_own_file(finding: &Finding, config: &Map) -> bool {
    finding.rule == host_reading::RULE.name
        && finding.path.name() == "autotp_size"
        && config.find(finding.path.steps()).is_some_and(|size| size.as_text().is_none())
}

/// The likelier host, and the other if it is possible too.
fn hosts(launch: &Launch, config: &Map) -> (Host, Option<Host>) {
    match (launch.host(), Host::inferred(config, launch.options.release().schema)) {
        (Some(host), _) => (host, None),
        (None, [Host::Transformers]) => (Host::Transformers, None),
        (None, _) => (Host::Accelerate, Some(Host::Transformers)),
    }
}
