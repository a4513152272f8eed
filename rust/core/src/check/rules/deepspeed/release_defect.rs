//! Valid settings that the release trains wrongly.

use super::prelude::*;
use crate::launch::Basis;
use crate::libraries::accelerate::when;
use crate::libraries::advisories::{Met, Run, Surroundings, of_release};
use crate::libraries::transformers::keys as trainer_keys;
use crate::schema::Version;

rule! {
    /// The settings are valid, but this release of DeepSpeed or Transformers trains them wrongly.
    ///
    /// Most such defects give no sign but a worse model: micro batches are lost, or gradients arrive at the wrong
    /// size. The message names the effect, the nearest release that trains these settings rightly, and a setting that
    /// avoids the defect. It is an error where the run fails, and a note where the harm is small or where it depends
    /// on something unknown, such as an `"auto"`. [The advisories](advisories.md) list them all.
    "release-defect", DeepSpeed(check_config), Launch(check_launch)
}

fn check_config(s: &Settings, out: &mut Findings) -> Option<()> {
    let (run, version) = (Run::of(s), s.release().asked);
    for advisory in of_release(DEEPSPEED.package, version) {
        if (out.wants_advice() || advisory.severity == Severity::Error)
            && let Some(met) = advisory.met_in(&run, version).filter(|_| !advisory.needs_surroundings())
        {
            report_in_config(s, &met, &run, out);
        }
    }
    Some(())
}

fn check_launch(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    // A release that the caller names has nothing to do with the torch that is installed.
    let torch = || {
        let is_alongside = launch.releases.deepspeed.basis != Basis::Named;
        Version::parse(is_alongside.then(|| launch.releases.exact(&options.launch))?.get("torch")?.as_text()?)
    };
    let surroundings = Surroundings {
        trainer: launch.trainer.as_ref(),
        launcher: launch.accelerate.as_ref(),
        world_size: launch.world_size(),
        machines: launch.processes.nodes.value().copied(),
        strategy: strategy(launch),
        torch: &torch,
    };
    let run = Run { deepspeed: launch.deepspeed_settings(), surroundings: Some(&surroundings) };
    for chosen in launch.releases_in_use() {
        let (package, version) = (chosen.library().package, chosen.release.asked);
        let is_deepspeed = package == DEEPSPEED.package;
        let left = of_release(package, version).filter(|each| !is_deepspeed || each.needs_surroundings());
        for met in left.filter_map(|advisory| advisory.met_in(&run, version)) {
            match (run.deepspeed, &launch.trainer) {
                (Some(s), _) if is_deepspeed => report_in_config(s, &met, &run, out),
                (_, Some(arguments)) => out.add(met.severity(), || {
                    Finding::new(arguments.origin_named(&met.advisory.at), met.message(&run))
                }),
                _ => {}
            }
        }
    }
    Some(())
}

fn strategy(launch: &Launch) -> Option<&'static str> {
    let asks_for = |argument, kind| {
        launch.accelerate.as_ref().is_some_and(|launcher| launcher.holds(kind))
            || launch
                .trainer
                .as_ref()
                .is_some_and(|trainer| trainer.get(argument).is_none_or(Value::is_truthy))
    };
    if launch.deepspeed.is_some() || asks_for(trainer_keys::DEEPSPEED, when::DEEPSPEED) {
        Some("deepspeed")
    } else if asks_for(trainer_keys::FSDP, when::FSDP) {
        Some("fsdp")
    } else {
        // Without a command, a launcher that is not in sight may ask for either.
        launch.invocation.as_ref().map(|_| "ddp")
    }
}

fn report_in_config(s: &Settings, met: &Met, run: &Run, out: &mut Findings) {
    out.add(met.severity(), || {
        let id = |path: &str| s.schema.find(path).map(|key| key.id);
        let finding = s.about(id(&met.advisory.at).unwrap_or(keys::ROOT), met.message(run));
        let change = met.advisory.harmless_change.iter().next().filter(|_| met.open.is_empty());
        finding
            .with(change.and_then(|(path, value)| Some(Fix::set(s.origin(id(path)?), value.clone(), false))))
    });
}
