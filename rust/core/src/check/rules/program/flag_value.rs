//! Values that a flag of the program cannot take.

use super::program_and_flags;
use crate::check::rules::prelude::*;
use crate::libraries::argparse::{Flag, FlagType, ProblemKind, Takes};
use crate::schema::exported;
use crate::text::{brief, closest};

rule! {
    /// A flag of the program lacks its value, or cannot convert it.
    ///
    /// A variable that is empty and not quoted leaves its flag without a value. An integer cannot be written as `1.0`
    /// or `1e3`. A switch whose default is `None`, such as `--tf32` or TRL's `--bf16`, needs `true` or `false` after
    /// it. A flag declared with `type=bool` is true for any text, `False` included, which is a warning. So is any
    /// fault of a flag that the program is only guessed to have.
    "program-flag-value", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (program, parsed) = program_and_flags(launch)?;
    let is_open = program.flags.open_because.is_some();
    for problem in &parsed.problems {
        let declared = program.declared_flag(&problem.origin);
        let is_number = |flag: &&Flag| matches!(flag.flag_type, FlagType::Int | FlagType::Float);
        let guessed = program.flags.parser.flag_named(problem.origin.path.name()).filter(is_number);
        let Some(flag) = declared.or(guessed.filter(|_| launch.trainer.is_some())) else { continue };
        let who = if declared.is_some() { "the program" } else { "the Trainer" };
        let key = problem.origin.subject();
        let finding = |message: String| Finding::new(problem.origin.clone(), message);
        let finding = match &problem.kind {
            ProblemKind::MissingValue => finding(format!("{who} needs {} after {key}", wanted(flag))),
            ProblemKind::UnwantedValue => finding(format!("{who} takes no value for {key}")),
            ProblemKind::BadValue { .. } if flag.flag_type == FlagType::Dict => {
                finding(format!("{key} is declared as a dict, which the parser cannot make of any text"))
            }
            ProblemKind::BadValue { text, expected } => {
                let near = closest(text, flag.choices.iter().filter_map(Value::as_text));
                let whole = exported::evident_integer(&text.as_str().into())
                    .filter(|_| flag.flag_type == FlagType::Int && flag.choices.is_empty());
                let refusal = format!("{who} needs {expected} for {key}, not \"{}\"", brief(text));
                match (near, whole) {
                    (Some(near), _) => finding(format!(
                        "{who} has no choice \"{}\" for {key}; did you mean {near}?",
                        brief(text)
                    ))
                    .choose(near),
                    (None, Some(whole)) if declared.is_some() => finding(refusal).respell(whole),
                    _ => finding(refusal),
                }
            }
            _ => continue,
        };
        // Code that was not read may declare the field again, which is mostly done for more choices or another default.
        let may_differ = is_open
            && (!flag.choices.is_empty() || matches!(flag.flag_type, FlagType::Bool | FlagType::Dict));
        out.add(Severity::error_if(declared.is_some() && !may_differ), || finding);
    }
    for given in &parsed.values {
        let is_any_text_true =
            program.declared_flag(&given.origin).is_some_and(|flag| flag.flag_type == FlagType::NonEmpty);
        let written = given.origin.place(true).map(|place| Value::from(place.text()));
        if is_any_text_true && written.is_some_and(|written| exported::flag(&written) == Some(false)) {
            out.warning(|| {
                Finding::about(given.origin.clone(), |key| {
                    format!("the program converts {key} with Python's bool, so any text switches it on")
                })
            });
        }
    }
    Some(())
}

fn wanted(flag: &Flag) -> String {
    match (flag.count, flag.takes, flag.flag_type) {
        (Some(count @ 2..), ..) => format!("{count} values"),
        (_, Takes::One, FlagType::Bool) => "true or false".to_owned(),
        _ => "a value".to_owned(),
    }
}
