//! Keys and flags that a framework does not have.

use crate::check::rules::prelude::*;
use crate::libraries::recipes::startup::{self, Cause};
use crate::libraries::recipes::{Framework, Given, Recipe, Strangers};
use crate::libraries::transformers::TRANSFORMERS;
use crate::libraries::trl::TRL;
use crate::schema::Schema;
use crate::text::{brief, closest, listing};

/// A report names this many keys that it could not check, and counts the rest.
const LISTED: usize = 8;

const SHORT_NAME: usize = 12;

rule! {
    /// The framework has no key or flag of this name.
    ///
    /// LLaMA-Factory and ms-swift stop at such a key, so it is an error. If their release is not pinned and the name
    /// resembles no key, it is a warning, since a development version may have it. Axolotl drops the key without a
    /// word, as it does a plugin's key when that plugin is not loaded.
    ///
    /// Any program may read a recipe with TRL's and the Trainer's names, and may declare keys of its own. There a name
    /// that the Trainer has dropped, or that misspells one of its arguments, is a warning; the report lists the other
    /// names as not checked. In a script, the keys are compared with those that the program declares.
    "recipe-unknown-key", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let recipe = launch.recipe.as_ref().filter(|recipe| !recipe.is_for_megatron())?;
    let is_settled = recipe.has_settled_release || recipe.program_strangers.is_some();
    let (strangers, mut unjudged) = (recipe.strangers(), Vec::new());
    // A key that the framework refuses by name has that finding.
    let refusals = recipe
        .unknown()
        .next()
        .map(|_| startup::follow(recipe, &launch.surroundings(recipe)).refusals)
        .unwrap_or_default();
    // Axolotl's examples list keys with nothing after them, and YAML's anchors need a key to live under.
    let is_idle =
        |given: &Given| given.value.value().is_some_and(Value::is_null) || given.name.starts_with(['_', '.']);
    for given in recipe.unknown().filter(|given| strangers == Strangers::Refused || !is_idle(given)) {
        if refusals.iter().flatten().any(|cause| matches!(cause, Cause::Key(name) if *name == given.name)) {
            continue;
        }
        let diagnosis = diagnose(recipe, given);
        let (severity, outcome) = match (strangers, &diagnosis) {
            (Strangers::MayBeKnown(_), None) => {
                unjudged.push(brief(&given.name).into_owned());
                continue;
            }
            (Strangers::MayBeKnown(_), _) => {
                (Severity::Warning, "; the setting is refused or lost unless the program declares it")
            }
            (Strangers::Dropped, _) => {
                (Severity::warning_if(diagnosis.is_some() || is_settled), "; the setting is ignored")
            }
            (Strangers::Refused, None) if !is_settled => {
                (Severity::Warning, " in any release that trainconf knows, and stops at it")
            }
            (Strangers::Refused, _) => (Severity::Error, ""),
        };
        let Diagnosis { subject, remark, meant } = diagnosis.unwrap_or_else(|| Diagnosis::of(recipe, ""));
        let noun = if given.origin.path.name().starts_with('-') { "flag" } else { "key" };
        let fix = meant
            .filter(|name| recipe.get(name).is_none() && takes_same_values(&given.name, name))
            .map(|name| {
                let dashes = if noun == "flag" { "--" } else { "" };
                Fix::relocate(given.origin.clone(), given.origin.sibling(format!("{dashes}{name}")), false)
            });
        out.add(severity, || {
            Finding::about(given.origin.clone(), |key| {
                format!("{subject} has no {noun} {key}{outcome}{remark}")
            })
            .on_key()
            .with(fix)
        });
    }
    if let (Strangers::MayBeKnown(reason), false) = (strangers, unjudged.is_empty()) {
        let more = (unjudged.len() > LISTED).then(|| format!("{} more", unjudged.len() - LISTED));
        out.unchecked(Unchecked::new(listing(unjudged.into_iter().take(LISTED).chain(more), "and"), reason));
    }
    check_plugins(recipe, out);
    Some(())
}

/// Whether renaming a key is all that its successor needs.
fn takes_same_values(old: &str, new: &str) -> bool {
    let is_renamed = TRANSFORMERS.table("renamed").is_some_and(|renamed| renamed.get(old).is_some());
    is_renamed || TRANSFORMERS.lifetime(old).is_none() || TRANSFORMERS.meant(old) != Some(Some(new))
}

fn check_plugins(recipe: &Recipe, out: &mut Findings) {
    let are_known = recipe.strangers() == Strangers::Dropped && recipe.may_have_more.is_none();
    for given in
        recipe.given.iter().filter(|given| are_known && given.value.value().is_some_and(Value::is_truthy))
    {
        let Some(plugins) = recipe.own_key(&given.name).map(|key| key.facts.texts("plugins")) else {
            continue;
        };
        let is_loaded = |plugin: &str| recipe.plugins().any(|name| name.split('.').nth(2) == Some(plugin));
        if plugins.clone().next().is_some() && !plugins.clone().any(is_loaded) {
            let names = listing(plugins.map(|plugin| format!("axolotl.integrations.{plugin}")), "or");
            out.warning(|| {
                Finding::about(given.origin.clone(), |key| format!(
                "{key} belongs to the plugin in {names}, which `plugins` does not list, so it is ignored"
            )).on_key()
            });
        }
    }
}

/// What is evidently wrong with a name.
struct Diagnosis {
    /// Who lacks it.
    subject: String,
    remark: String,
    meant: Option<&'static str>,
}

impl Diagnosis {
    fn of(recipe: &Recipe, remark: impl Into<String>) -> Self {
        let subject = match (recipe.framework, recipe.program_strangers) {
            (Framework::Trl, Some(_)) => "the program",
            (Framework::Trl, None) => "the Trainer",
            (other, _) => other.title(),
        };
        Self { subject: subject.to_owned(), remark: remark.into(), meant: None }
    }
}

fn diagnose(recipe: &Recipe, given: &Given) -> Option<Diagnosis> {
    let name = given.name.as_str();
    if let Some(bare) = name.strip_prefix("--") {
        return Some(Diagnosis::of(recipe, format!("; after a recipe, write {}=VALUE", brief(bare))));
    }
    if recipe.framework == Framework::Swift && name == "config" {
        let way = if recipe.release_has("takes_recipe_first") {
            "takes the recipe as its first word"
        } else {
            "takes no recipe"
        };
        return Some(Diagnosis::of(recipe, format!("; this release {way}")));
    }
    if recipe.command != "rlhf"
        && recipe.schema().is_some_and(|schema| schema.find(&format!("swift rlhf.{name}")).is_some())
    {
        return Some(Diagnosis {
            subject: format!("`swift {}`", recipe.command),
            ..Diagnosis::of(recipe, "; `swift rlhf` has")
        });
    }
    let trainer = (recipe.framework != Framework::Axolotl).then_some(recipe.trainer_schema);
    let schemas = || recipe.schema().into_iter().chain(trainer);
    let successor = schemas()
        .find_map(|schema| schema.library.meant(name).flatten().filter(|meant| recipe.key(meant).is_some()));
    if let Some((schema, history)) = schemas().find_map(|schema| Some((schema, history(schema, name)?))) {
        let advice = successor.map(|meant| format!(", and {meant} takes its place")).unwrap_or_default();
        let subject = format!("{} {}", schema.library.title, schema.version);
        return Some(Diagnosis { subject, remark: format!("; {history}{advice}"), meant: successor });
    }
    if let Some(meant) =
        TRL.meant(name).flatten().filter(|meant| recipe.program_keys.iter().any(|key| key == meant))
    {
        return Some(Diagnosis {
            meant: Some(meant),
            ..Diagnosis::of(recipe, format!("; TRL has {meant} in its place"))
        });
    }
    // A key that only adds a word to another, as `vit_learning_rate` does, is as near to it as a slip is.
    let is_slip = |near: &&str| {
        !name.ends_with(&format!("_{near}"))
            && !name.starts_with(&format!("{near}_"))
            && recipe.get(near).is_none()
    };
    // Where a program may have keys of its own, a short one is often near another by chance: lora_rank and local_rank.
    let may_be_chance = TRANSFORMERS.lifetime(name).is_some()
        || matches!(recipe.strangers(), Strangers::MayBeKnown(_)) && name.len() < SHORT_NAME;
    let near =
        closest(name, recipe.keys().map(|key| key.name)).filter(|near| is_slip(near) && !may_be_chance);
    let meant = successor.or(near)?;
    Some(Diagnosis { meant: Some(meant), ..Diagnosis::of(recipe, format!("; did you mean {meant}?")) })
}

fn history(schema: &Schema, name: &str) -> Option<String> {
    let library = schema.library;
    match library.lifetime(name).or_else(|| library.lifetime(&format!("swift rlhf.{name}")))? {
        (first, _) if schema.version < first => Some(format!("{first} has it")),
        (_, gone) => Some(format!("it was dropped by {}", gone?)),
    }
}
