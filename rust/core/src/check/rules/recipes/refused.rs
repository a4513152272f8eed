//! The checks that a framework starts with.

use crate::check::rules::prelude::*;
use crate::finding::Place;
use crate::launch::LauncherKind;
use crate::libraries::recipes::startup::{self, Cause};
use crate::libraries::recipes::{Framework, Given, Recipe, Strangers};
use crate::text::{brief, listing};

rule! {
    /// The framework refuses to start with these settings.
    ///
    /// LLaMA-Factory, ms-swift and Axolotl each check their settings as they start: keys that exclude or need each
    /// other, ZeRO stage 3 beside features that cannot use it, DeepSpeed without a launcher. trainconf follows the
    /// checks of the release in use, and names every setting that has a part in a refusal. Changing any one of them
    /// gets past that check. A check that depends on the model, the data or the machine gives no finding.
    "recipe-refused", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let recipe = launch.recipe.as_ref().filter(|recipe| recipe.own.is_some() && !recipe.is_for_megatron())?;
    let mut refusals = startup::follow(recipe, &launch.surroundings(recipe)).refusals;
    let is_missing = |name: &str, alias: Option<&str>| {
        recipe.get(name).or(alias.and_then(|alias| recipe.get(alias))).is_none()
    };
    let required =
        recipe.keys().filter(|key| key.facts.is_on("required") && recipe.own_key(key.name).is_some());
    let missing = required.filter(|key| is_missing(key.name, key.alias) && recipe.may_have_more.is_none());
    refusals.extend(missing.map(|key| vec![Cause::Key(key.name)]));
    // A key that is missing only because its name is misspelt has a finding already.
    let is_misspelt = |cause: &Cause| match cause {
        Cause::Key(name) => {
            recipe.get(name).is_none() && recipe.unknown().any(|given| stands_for(recipe, given, name))
        }
        _ => false,
    };
    // A plugin may bring the data, or whatever else is missing.
    let is_only_absence = |causes: &[Cause]| {
        causes.iter().all(|cause| matches!(cause, Cause::Key(name) if recipe.get(name).is_none()))
    };
    refusals
        .retain(|causes| !is_only_absence(causes) || !matches!(recipe.strangers(), Strangers::MayBeKnown(_)));
    let mut seen = Vec::new();
    for causes in refusals.iter().filter(|causes| !causes.is_empty() && !causes.iter().any(is_misspelt)) {
        let finding = finding(launch, recipe, causes);
        if !seen.contains(&finding.message) {
            seen.push(finding.message.clone());
            out.error(|| finding);
        }
    }
    Some(())
}

fn stands_for(recipe: &Recipe, given: &Given, name: &str) -> bool {
    let meant = recipe.framework.library().and_then(|library| library.meant(&given.name).flatten());
    meant == Some(name) || crate::text::closest(&given.name, [name]).is_some()
}

fn finding(launch: &Launch, recipe: &Recipe, causes: &[Cause]) -> Finding {
    let (mut present, mut absent, mut written) = (Vec::new(), Vec::new(), Vec::new());
    for cause in causes {
        match *cause {
            Cause::Key(name) => match (recipe.get(name), recipe.key(name).map(|key| &key.default)) {
                (Some(given), _) => {
                    let value = given.value.value().filter(|value| value.depth() == 0);
                    present.push(value.map_or(name.to_owned(), |value| {
                        format!("{name} set to {}", brief(&value.to_string()))
                    }));
                    written.push(given);
                }
                (None, Some(default))
                    if default.is_truthy()
                        && default.depth() == 0
                        && recipe.framework != Framework::Axolotl =>
                {
                    present.push(format!("{name} at its default of {default}"));
                }
                (None, _) => absent.push(name.to_owned()),
            },
            Cause::Inner(name) => present.push(format!("its key {name}")),
            Cause::Zero3(holds) => {
                if holds { &mut present } else { &mut absent }.push("ZeRO stage 3".to_owned())
            }
            Cause::Distributed(true) => present.push("processes that torchrun starts".to_owned()),
            Cause::Distributed(false) => absent.push("torchrun".to_owned()),
            Cause::SeveralGpusEach(true) => present.push("several GPUs for each process".to_owned()),
            Cause::SeveralGpusEach(false) => {}
            Cause::WorldSize(size) => present.push(format!("a world size of {size}")),
        }
    }
    let clauses = [("with", present, "and"), ("without", absent, "or")]
        .into_iter()
        .filter(|(_, items, _)| !items.is_empty());
    let clauses: Vec<_> =
        clauses.map(|(word, items, last)| format!("{word} {}", listing(items, last))).collect();
    let mut message = format!("{} refuses to start {}", recipe.framework.title(), clauses.join(", and "));
    let variable = variable_to_set(launch, causes);
    if let Some((assignment, _)) = &variable {
        message += &format!("; set {assignment}");
    }
    let primary = written.pop().map_or_else(|| recipe.origin.clone(), |given| given.origin.clone());
    let fix = variable.and_then(|(assignment, place)| {
        Some(Fix::replace_text(
            &place?,
            format!("{assignment} "),
            format!("set {assignment} for the command"),
            false,
        ))
    });
    let finding = Finding::new(primary, message).with(fix);
    written
        .into_iter()
        .fold(finding, |finding, given| finding.also(given.origin.clone(), "together with this"))
}

/// The assignment that makes the framework's command start a process for each GPU, and where it can be inserted.
fn variable_to_set(launch: &Launch, causes: &[Cause]) -> Option<(String, Option<Place>)> {
    let invocation = launch.invocation.as_ref()?;
    let (name, value) = match invocation.launcher {
        LauncherKind::Framework(Framework::LlamaFactory) if causes.contains(&Cause::Distributed(false)) => {
            ("FORCE_TORCHRUN", 1)
        }
        LauncherKind::Framework(Framework::Swift) if causes.contains(&Cause::SeveralGpusEach(true)) => {
            ("NPROC_PER_NODE", *invocation.listed_gpus().value()?)
        }
        _ => return None,
    };
    let (command, first) = (&invocation.command, &invocation.command.words[0]);
    let is_typed_out =
        first.known() == Some(first.place.text()) && command.place.span.contains(&first.place.span.start);
    let start = command.place.span.start;
    let place = Place { source: command.place.source.clone(), span: start..start };
    Some((format!("{name}={value}"), (is_typed_out && command.exported(name).is_none()).then_some(place)))
}
