//! Keys that the launcher does not read.

use super::prelude::*;
use crate::libraries::accelerate::ACCELERATE;
use crate::schema::{Key, Schema, UnknownKey};
use crate::text::closest;

rule! {
    /// `accelerate launch` does not know a key.
    ///
    /// At the top level it refuses the key, which is an error. Inside `deepspeed_config`, `fsdp_config` and the other
    /// sections it ignores the key without a word, so the run goes on without the setting. There, a key that starts
    /// with `_` is taken as a comment. Correcting a key that was ignored switches the setting on, so that fix is unsafe.
    "launcher-unknown-key", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher = launch.accelerate.as_ref()?;
    for unknown in launcher.unknown_keys() {
        let is_refused = unknown.section.id == keys::ROOT;
        let argument = Launcher::argument_name(unknown.section, &unknown.name);
        let severity = match is_refused {
            true => Severity::Error,
            false if unknown.name.starts_with('_') => continue,
            false => Severity::warning_if(ACCELERATE.table("written_by_wizard")?.get(&argument).is_none()),
        };
        out.add(severity, || {
            describe(launcher, unknown, &argument, launch.releases.deepspeed.release.schema)
        });
    }
    Some(())
}

fn describe(launcher: &Launcher, unknown: &UnknownKey, argument: &str, deepspeed: &Schema) -> Finding {
    let (origin, name) = (launcher.origin_of(unknown), unknown.name.as_str());
    let is_refused = unknown.section.id == keys::ROOT;
    let is_newer = ACCELERATE.lifetime(argument).is_some_and(|(first, _)| launcher.schema.version < first);
    let meant = meant(launcher, unknown, argument).filter(|_| !is_newer).map(|key| {
        (key, if launcher.is_on_sagemaker() { key.name.into() } else { Launcher::usual_path(key) })
    });
    let is_flag = launcher.schema.find(name).is_some_and(|key| key.facts.is_on("any_section"));
    let hint = match (&meant, ACCELERATE.lifetime(argument)) {
        (_, Some((first, _))) if launcher.schema.version < first => format!("; it is new in {first}"),
        (Some((_, place)), _) if place.name() == name => format!("; it belongs at {place}"),
        (Some((_, place)), _) => format!("; did you mean {place}?"),
        _ if launcher.holds(when::DEEPSPEED) && deepspeed.keys().any(|key| key.name == name) => {
            "; DeepSpeed's own keys belong in the file that deepspeed_config_file names".to_owned()
        }
        _ if is_flag => format!("; pass --{name} on the command line"),
        (_, Some((_, Some(gone)))) => format!("; it was dropped in {gone}"),
        _ => String::new(),
    };
    let is_free = |(key, place): &(&Key, KeyPath)| {
        let above = launcher.config.find(place.parent().steps());
        !launcher.has(key.id)
            && launcher.config.find(place.steps()).is_none()
            && above.is_none_or(|section| section.as_map().is_some())
    };
    let moved =
        meant.filter(is_free).map(|(_, place)| Fix::relocate(origin.clone(), origin.at(place), is_refused));
    let fix = moved.or_else(|| is_refused.then(|| Fix::remove(origin.clone(), false)));
    let fate = if is_refused { "refuses" } else { "ignores" };
    Finding::about(origin, |key| format!("Accelerate {fate} the key {key}{hint}")).on_key().with(fix)
}

/// The argument or section that was probably meant.
fn meant(launcher: &Launcher, unknown: &UnknownKey, argument: &str) -> Option<&'static Key> {
    let name = unknown.name.as_str();
    let top: Vec<&str> = launcher.top_level_keys().map(|key| key.name).collect();
    let nested = launcher.sections().into_iter().flat_map(|section| launcher.keys_under(section));
    let all: Vec<&str> = top.iter().copied().chain(nested.map(|key| key.name)).collect();
    let near = match unknown.section.id {
        keys::ROOT => top,
        _ => launcher.keys_under(unknown.section).map(|key| key.name).collect(),
    };
    let other_name = ACCELERATE.meant(argument).flatten();
    let lacks_prefix = |known: &&str| {
        ["parallelism_config_", "megatron_lm_", "deepspeed_", "mpirun_", "dynamo_"]
            .iter()
            .any(|prefix| known.strip_prefix(prefix) == Some(name))
    };
    let known = (all.iter().copied().find(|known| *known == name || Some(*known) == other_name))
        .or_else(|| near.iter().copied().find(lacks_prefix))
        .or_else(|| closest(argument, near))
        .or_else(|| closest(name, all))?;
    launcher.schema.find(known)
}
