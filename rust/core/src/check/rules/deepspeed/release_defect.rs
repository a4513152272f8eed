//! Valid settings that the release trains wrongly.

use super::prelude::*;
use crate::launch::Basis;
use crate::libraries::accelerate::{ACCELERATE, when};
use crate::libraries::advisories::{Advisory, Met, Run, Surroundings, of_release};
use crate::libraries::transformers::keys as trainer_keys;
use crate::schema::Version;

rule! {
    /// The settings are valid, but this release trains them wrongly.
    ///
    /// Most such defects of DeepSpeed, Transformers and Accelerate give no sign but a worse model: micro batches are
    /// lost, or gradients arrive at the wrong size. The message names the effect, the nearest release that trains
    /// these settings rightly, and a setting that avoids the defect. It is an error where the run fails, and a note
    /// where the harm is small or where it depends on something unknown, such as an `"auto"`.
    /// [The advisories](advisories.md) list them all.
    "release-defect", DeepSpeed(check_config), Launch(check_launch)
}

fn check_config(s: &Settings, out: &mut Findings) -> Option<()> {
    let (run, version) = (Run::of(s), s.release().asked);
    for advisory in of_release(DEEPSPEED.package, version) {
        if (advisory.severity == Severity::Error || out.wants_advice())
            && is_about_config_alone(advisory)
            && let Some(met) = advisory.met_in(&run, version)
        {
            report_in_config(s, &met, &run, out);
        }
    }
    Some(())
}

fn check_launch(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let wants_advice = out.wants_advice();
    let is_left = |advisory: &Advisory| {
        (wants_advice || advisory.severity == Severity::Error) && !is_about_config_alone(advisory)
    };
    visit_defects(launch, options, is_left, |met, run| {
        let Advisory { library, at, .. } = met.advisory;
        let origin = match (run.deepspeed, &launch.accelerate, &launch.trainer) {
            (Some(s), ..) if library.package == DEEPSPEED.package => {
                return report_in_config(s, met, run, out);
            }
            (_, Some(launcher), _) if library.package == ACCELERATE.package => {
                launcher.schema.find(at).map(|key| launcher.place_for(key.id))
            }
            (.., arguments) => arguments.as_ref().map(|arguments| arguments.origin_named(at)),
        };
        if let Some(origin) = origin {
            out.add(met.severity(), || Finding::new(origin, met.message(run)));
        }
    });
    Some(())
}

/// The names of the advisories that this rule warns a launch of, among those that are `wanted`.
pub fn warned_of(
    launch: &Launch,
    options: &CheckOptions,
    wanted: impl Fn(&str) -> bool,
) -> Vec<&'static str> {
    let mut names = Vec::new();
    let is_wanted = |advisory: &Advisory| advisory.severity == Severity::Warning && wanted(&advisory.name);
    visit_defects(launch, options, is_wanted, |met, _| {
        names.extend((met.severity() == Severity::Warning).then_some(met.advisory.name.as_str()));
    });
    names
}

fn is_about_config_alone(advisory: &Advisory) -> bool {
    std::ptr::eq(advisory.library, &DEEPSPEED) && !advisory.needs_surroundings
}

fn visit_defects(
    launch: &Launch,
    options: &CheckOptions,
    is_wanted: impl Fn(&Advisory) -> bool,
    mut visit: impl FnMut(&Met, &Run),
) {
    // A release that the caller names has nothing to do with the torch that is installed.
    let torch = || {
        let is_alongside = launch.releases.deepspeed.basis != Basis::Named;
        Version::parse(is_alongside.then(|| launch.releases.exact(&options.launch))?.get("torch")?.as_text()?)
    };
    let surroundings = Surroundings {
        trainer: launch.trainer.as_deref(),
        launcher: launch.accelerate.as_deref(),
        world_size: launch.world_size(),
        machines: launch.processes.nodes.value().copied(),
        strategy: strategy(launch),
        torch: &torch,
    };
    let run = Run { deepspeed: launch.deepspeed_settings(), surroundings: Some(&surroundings) };
    for chosen in launch.releases_in_use() {
        let version = chosen.release.asked;
        let wanted = of_release(chosen.library().package, version).filter(|advisory| is_wanted(advisory));
        wanted.filter_map(|advisory| advisory.met_in(&run, version)).for_each(|met| visit(&met, &run));
    }
}

fn strategy(launch: &Launch) -> Option<&'static str> {
    let asks_for = |argument, kind| {
        launch.accelerate.as_deref().is_some_and(|launcher| launcher.holds(kind))
            || launch.trainer.as_deref().is_some_and(|given| given.get(argument).is_none_or(Value::is_truthy))
    };
    if launch.deepspeed.is_some() || asks_for(trainer_keys::DEEPSPEED, when::DEEPSPEED) {
        Some("deepspeed")
    } else if asks_for(trainer_keys::FSDP, when::FSDP) {
        Some("fsdp")
    } else {
        // A recipe without its command may be started by a launcher that asks for either.
        (launch.invocation.is_some() || launch.recipe.is_none()).then_some("ddp")
    }
}

fn report_in_config(s: &Settings, met: &Met, run: &Run, out: &mut Findings) {
    out.add(met.severity(), || {
        let id = |path: &str| s.schema.find(path).map(|key| key.id);
        let finding = s.about(id(&met.advisory.at).unwrap_or(keys::ROOT), |_| met.message(run));
        let change = met.advisory.harmless_change.iter().next().filter(|_| met.open.is_empty());
        finding
            .with(change.and_then(|(path, value)| Some(Fix::set(s.origin(id(path)?), value.clone(), false))))
    });
}
