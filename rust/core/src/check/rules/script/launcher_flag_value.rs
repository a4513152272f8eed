//! Flags of a launcher that it cannot use as they are given.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::finding::Known;
use crate::launch::{Invocation, LauncherKind};
use crate::libraries::argparse::ProblemKind;
use crate::libraries::torchrun::{self, keys};
use crate::schema::Settings;
use crate::text::brief;

rule! {
    /// A launcher cannot convert a flag's value, lacks one, or refuses two flags together.
    ///
    /// A variable that is empty leaves its flag without a value, or lets it take the next word. DeepSpeed takes
    /// either counts or one of `--include` and `--exclude`, and each host that they name must be in its host file.
    /// Accelerate takes one of `--cpu`, `--multi_gpu`, `--tpu`, `--use_deepspeed` and `--use_fsdp`.
    "launcher-flag-value", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref().filter(|invocation| invocation.start.schema.is_some())?;
    let (flags, launcher) = (&invocation.launcher_flags, invocation.launcher.name());
    let mut found = Vec::new();
    for problem in &flags.problems {
        let flag = problem.origin.subject();
        let message = match &problem.kind {
            ProblemKind::MissingValue => format!("{launcher} needs a value after {flag}"),
            ProblemKind::UnwantedValue => format!("{launcher} takes no value for {flag}"),
            ProblemKind::BadValue { text, expected } => {
                format!("{launcher} needs {expected} for {flag}, not \"{}\"", brief(text))
            }
            _ => continue,
        };
        found.push(Finding::new(problem.origin.clone(), message));
    }
    match (invocation.launcher, &invocation.start.settings) {
        (LauncherKind::Torchrun, Some(settings)) => check_torchrun(invocation, settings, &mut found),
        (LauncherKind::Accelerate, _) => check_accelerate(invocation, &mut found),
        _ => {}
    }
    let is_on = |name| flags.get(name).filter(|flag| flag.value.value().is_some_and(Value::is_truthy));
    if let Some(flag) = is_on("no_python").filter(|_| is_on("module").is_some()) {
        found.push(Finding::about(flag.origin.clone(), |key| {
            format!("{launcher} refuses {key} beside --module")
        }));
    }
    if found.is_empty() && flags.problems.is_empty() {
        found.extend(lost_program(invocation));
    }
    let is_explained = !found.is_empty();
    for finding in found {
        out.add(certainly(invocation, true), || finding);
    }
    let refusal = invocation.start.refusal.as_ref().filter(|_| !is_explained)?;
    let is_certain = refusal.is_certain || invocation.placement.job.is_some();
    out.add(certainly(invocation, is_certain), || {
        let unless = if is_certain { "" } else { ", unless the platform supplies /job/hostfile" };
        Finding::new(refusal.origin.clone(), format!("{}{unless}", refusal.cause))
    });
    Some(())
}

/// A launcher that is left without a program, or takes the value of a switch for it.
fn lost_program(invocation: &Invocation) -> Option<Finding> {
    let flags = &invocation.launcher_flags;
    let last =
        flags.values.last().filter(|_| flags.may_have_more.is_none() && !invocation.placement.is_broken)?;
    let Some(program) = flags.rest.first() else {
        let has_unknown = invocation.command.words.iter().any(|word| word.known().is_none());
        // A script may hand its own arguments on, and it is read without any.
        let is_open = has_unknown || invocation.command.place.text().contains('$');
        let message = format!("{} is given no program to start", invocation.launcher.name());
        return (!is_open).then(|| Finding::new(invocation.origin(), message));
    };
    let word = program
        .known()
        .filter(|word| ["true", "false"].iter().any(|each| each.eq_ignore_ascii_case(word)))?;
    Some(Finding::about(last.origin.clone(), |key| {
        format!("{key} takes no value, so {word} is started as the program")
    }))
}

fn check_torchrun(invocation: &Invocation, flags: &Settings, found: &mut Vec<Finding>) {
    let mut refuse = |id, expected: &str| {
        let written = flags.written(id).cloned().unwrap_or_default();
        found.push(flags.about(id, |key| format!("torchrun needs {key} to be {expected}, not {written}")));
    };
    if matches!(torchrun::node_range(flags), Known::Bad) {
        refuse(keys::NNODES, "a number of at least 1, or a range such as 1:4");
    }
    if matches!(torchrun::processes_per_node(flags, None), Known::Bad) {
        refuse(keys::NPROC_PER_NODE, "a number of at least 1, auto, gpu or cpu");
    }
    let Some(rendezvous) =
        invocation.start.rendezvous.as_ref().filter(|rendezvous| rendezvous.rank.is_some())
    else {
        return;
    };
    match flags.text(keys::RDZV_ENDPOINT) {
        Some("") if flags.int(keys::MASTER_PORT).is_some_and(|port| !(0..=65535).contains(&port)) => {
            refuse(keys::MASTER_PORT, "a port from 0 to 65535");
        }
        Some(endpoint)
            if !endpoint.is_empty() && !endpoint.contains(':') && rendezvous.standalone.is_none() =>
        {
            refuse(keys::RDZV_ENDPOINT, "HOST:PORT unless --rdzv_backend is c10d");
        }
        _ => {}
    }
}

fn check_accelerate(invocation: &Invocation, found: &mut Vec<Finding>) {
    let flags = &invocation.launcher_flags;
    let mut kinds = ["multi_gpu", "cpu", "tpu", "use_deepspeed", "use_fsdp"]
        .into_iter()
        .filter_map(|name| flags.get(name));
    if let Some((first, second)) = kinds.next().zip(kinds.next()) {
        found.push(
            Finding::about(first.origin.clone(), |key| {
                format!("Accelerate refuses {key} beside {}; keep one", second.origin)
            })
            .on_key(),
        );
    }
    let is_single = |count: &Value| count.as_whole().is_some_and(|count| count < 2);
    if let Some(count) = flags.get("num_processes").filter(|count| count.value.value().is_some_and(is_single))
        && flags.get("multi_gpu").is_some()
    {
        found.push(Finding::about(count.origin.clone(), |key| {
            format!("Accelerate refuses --multi_gpu with {key} below 2")
        }));
    }
}
