//! Keys that the launcher does not read.

use super::prelude::*;
use crate::text::closest;

rule! {
    /// `accelerate launch` does not know a key.
    ///
    /// At the top level it refuses the key, which is an error. Inside `deepspeed_config`, `fsdp_config` and the other
    /// sections it ignores the key without a word, so the run goes on without the setting. There, a key that starts
    /// with `_` is taken as a comment. Correcting a key that was ignored switches the setting on, so that fix is unsafe.
    "launcher-unknown-key", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    for &(section, name) in &launch.strangers {
        let argument = section.map_or_else(|| name.to_owned(), |section| section.argument(name));
        let severity = match section {
            None => Severity::Error,
            Some(_) if name.starts_with('_') => continue,
            Some(_) => Severity::warning_if(!keys::WRITTEN_IN_VAIN.contains(&argument.as_str())),
        };
        out.add(severity, || {
            let path = KeyPath::from(section.map_or("", |section| section.name)).child(name);
            let refused = section.is_none();
            let meant = meant(launch, section, name, &argument);
            let hint = match &meant {
                Some((_, place)) if place.name() == name => format!("; it belongs at {place}"),
                Some((_, place)) => format!("; did you mean {place}?"),
                None if is_deepspeed_key(launch, name) => {
                    "; DeepSpeed's own keys belong in the file that deepspeed_config_file names".to_owned()
                }
                None if keys::COMMAND_FLAGS.contains(&name) => format!("; pass --{name} on the command line"),
                None => String::new(),
            };
            let is_free = |(key, place): &(&str, KeyPath)| {
                let above = launch.config.find(place.parent().steps());
                launch.entry(key).is_none()
                    && launch.config.find(place.steps()).is_none()
                    && above.is_none_or(|section| section.as_map().is_some())
            };
            let moved = meant.filter(is_free).map(|(_, place)| Fix::relocate(path.clone(), place, refused));
            let fix = moved.or_else(|| refused.then(|| Fix::remove(path.clone(), false)));
            let fate = if refused { "refuses" } else { "ignores" };
            Finding::new(path, format!("Accelerate {fate} this key{hint}")).on_key().with(fix)
        });
    }
    Some(())
}

/// The argument or section that was probably meant, and where it is written.
fn meant(
    launch: &Launch,
    within: Option<&keys::Section>,
    name: &str,
    argument: &str,
) -> Option<(&'static str, KeyPath)> {
    let sagemaker = launch.mode == Mode::SageMaker;
    let sections = if sagemaker { &[] } else { keys::SECTIONS };
    let top =
        || keys::top_level(sagemaker).map(|key| key.name).chain(sections.iter().map(|section| section.name));
    let all = || top().chain(sections.iter().flat_map(|section| section.keys).map(|key| key.name));
    let near = || -> Vec<&'static str> {
        within.map_or_else(|| top().collect(), |section| section.keys.iter().map(|key| key.name).collect())
    };
    let other_name = keys::OTHER_NAMES.iter().find(|(other, _)| *other == argument).map(|(_, known)| *known);
    let lacks_prefix = |known: &&str| {
        ["parallelism_config_", "megatron_lm_", "deepspeed_", "mpirun_"]
            .iter()
            .any(|prefix| known.strip_prefix(prefix) == Some(name))
    };
    let known = all()
        .find(|known| *known == name || Some(*known) == other_name)
        .or_else(|| near().into_iter().find(lacks_prefix))
        .or_else(|| closest(argument, near()))
        .or_else(|| closest(name, all()))?;
    let home = keys::nested(known).filter(|_| !sagemaker).map_or("", |(section, _)| section.name);
    Some((known, KeyPath::from(home).child(known)))
}

fn is_deepspeed_key(launch: &Launch, name: &str) -> bool {
    launch.mode == Mode::DeepSpeed && launch.options.release().schema.keys().any(|key| key.name == name)
}
