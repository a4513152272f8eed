//! Values that a framework's keys cannot have.

use crate::check::rules::prelude::*;
use crate::libraries::argparse::{FlagProblem, ProblemKind};
use crate::libraries::recipes::{Framework, Recipe, Strangers};
use crate::schema::{Key, Problem, State, ValueType};
use crate::text::{brief, listing};

rule! {
    /// A key or flag of the framework has a value of the wrong type, or none of its choices.
    ///
    /// Axolotl's schema refuses such a value, and so does the parser of flags that ms-swift and LLaMA-Factory use.
    /// LLaMA-Factory takes a recipe's values as they are and fails only if it uses one, so there it is a warning.
    /// Before 0.9.4 it reads YAML with PyYAML, for which `1e-4` is text. For every reader, a bare `no` is false.
    "recipe-invalid-value", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let recipe = launch.recipe.as_ref().filter(|recipe| !recipe.is_for_megatron())?;
    for problem in &recipe.problems {
        check_words(recipe, problem, out);
    }
    for (origin, meant) in &recipe.left_as_text {
        out.warning(|| {
            Finding::about(origin.clone(), |key| {
                format!(
                    "the program gets {key} as text, not as {meant}, since it takes \
                     the file's values as PyYAML reads them"
                )
            })
            .with(Fix::set(origin.clone(), meant.clone(), meant.as_bool().is_none()))
        });
    }
    for (given, meant) in recipe.given.iter().filter_map(|given| Some((given, recipe.misread(given)?))) {
        let read = given.value.value()?;
        let kind = if read.as_text().is_some() { "the text " } else { "" };
        out.error(|| {
            Finding::about(given.origin.clone(), |key| {
                format!("the Trainer gets {key} as {kind}{read}, not as {meant}, and fails on it")
            })
            .respell(meant)
        });
    }
    // What reaches ms-swift has been through its parser.
    let own = recipe.own.as_ref().filter(|_| recipe.framework != Framework::Swift)?;
    for entry in own.entries() {
        let (written, State::Bad(problem)) = own.read(entry) else { continue };
        let (key, is_checked) = (entry.key, recipe.framework == Framework::Axolotl);
        if is_checked || matters_unchecked(key, written, *problem) {
            let near = key.nearest_choice(written);
            let advice = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            let what = if written.as_map().is_some() {
                "a section".to_owned()
            } else {
                brief(&written.to_string()).into_owned()
            };
            let finding = own.about(key.id, |subject| {
                format!(
                    "{} needs {} for {subject}, not {what}{advice}",
                    recipe.framework.title(),
                    key.expectation()
                )
            });
            let as_list = Value::from(vec![written.clone()]);
            out.add(Severity::error_if(is_checked || key.name == "stage"), || {
                match (key.respelt(written), near) {
                    (Some(meant), _) => {
                        finding.with(Fix::set(own.origin(key.id), meant, key.kind != ValueType::Bool))
                    }
                    _ if key.conversion.list && key.read(&as_list).is_ok() => finding.respell(as_list),
                    (_, Some(near)) => finding.choose(near),
                    _ => finding,
                }
            });
        }
    }
    Some(())
}

/// LLaMA-Factory takes lists for many keys that it declares as text, and null or a flag for some choices.
fn matters_unchecked(key: &Key, written: &Value, problem: Problem) -> bool {
    written.as_text().is_some()
        && (problem == Problem::Choice || matches!(key.kind, ValueType::Int | ValueType::Float))
}

fn check_words(recipe: &Recipe, FlagProblem { origin, kind }: &FlagProblem, out: &mut Findings) {
    let title = recipe.framework.library().map_or("the program", |library| library.title);
    let key = origin.subject();
    let message = match kind {
        ProblemKind::BadValue { text, expected } if origin.path.name().starts_with('-') => {
            format!("{title} needs {expected} for {key}, not \"{}\"", brief(text))
        }
        // What is expected of a word without a flag says which word that is.
        ProblemKind::BadValue { text, expected } => {
            format!("{title} needs {expected}, not \"{}\"", brief(text))
        }
        ProblemKind::MissingValue => format!("{title} needs a value for {key}"),
        ProblemKind::UnwantedValue => format!("{key} takes no value"),
        ProblemKind::Ambiguous(flags) => format!(
            "{title} has no flag {key}, and it may be short for {}",
            listing(flags.iter().take(4), "or")
        ),
        ProblemKind::Stray(word) => {
            format!("no flag takes the word \"{}\", and {title} refuses what is left over", brief(word))
        }
        ProblemKind::Unknown { .. } => return,
    };
    // An unknown word before a stray one may be the flag that takes it. A recipe's name is stray in any case.
    let may_be_taken =
        |word: &str| recipe.may_have_more.is_some() && !word.ends_with(".yaml") && !word.ends_with(".yml");
    let is_spared = matches!(kind, ProblemKind::Stray(word) if recipe.strangers() != Strangers::Refused || may_be_taken(word));
    out.add(Severity::error_if(!is_spared), || Finding::new(origin.clone(), message));
}
