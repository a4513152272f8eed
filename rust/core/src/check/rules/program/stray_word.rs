//! Words that belong to no flag.

use super::program_and_flags;
use crate::check::rules::prelude::*;
use crate::libraries::argparse::ProblemKind;
use crate::text::brief;

rule! {
    /// A word after the program belongs to no flag.
    ///
    /// The usual causes are a flag without its two hyphens, a second value for a flag that takes one, a value after a
    /// switch that takes none, and a variable that is quoted and empty. Where the program drops what it does not
    /// know, this is a warning.
    "program-stray-word", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (program, parsed) =
        program_and_flags(launch).filter(|(program, _)| program.flags.open_because.is_none())?;
    let is_dropped = program.declared.ignores_unknown();
    let outcome = if is_dropped { "drops it without a word" } else { "refuses it" };
    let mut last_line = None;
    for problem in &parsed.problems {
        let ProblemKind::Stray(word) = &problem.kind else { continue };
        let place = problem.origin.place(false)?;
        // The words that follow one on its line have the same cause.
        if last_line.replace(place.line()) == Some(place.line()) {
            continue;
        }
        // Editors turn two hyphens into one long dash.
        let bare = word.trim_start_matches(['-', '\u{2013}', '\u{2014}']);
        let name = bare.split('=').next().unwrap_or_default();
        let is_flag =
            program.flags.parser.spellings().any(|(spelling, ..)| spelling.strip_prefix("--") == Some(name));
        let message = match word.trim() {
            "" => format!("the program gets a blank word here, and {outcome}"),
            _ if is_flag => format!("{} lacks its two hyphens, so the program {outcome}", brief(word)),
            _ => format!("\"{}\" belongs to no flag, and the program {outcome}", brief(word)),
        };
        let fix = (is_flag && place.text() == word)
            .then(|| Fix::replace_text(&place, format!("--{bare}"), "write it as a flag", !is_dropped));
        out.add(Severity::error_if(!is_dropped), || Finding::new(problem.origin.clone(), message).with(fix));
    }
    Some(())
}
