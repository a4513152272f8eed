//! Flags that are given twice.

use super::program_and_flags;
use crate::check::rules::prelude::*;

rule! {
    /// A flag of the program is given twice with different values, and only the last one counts.
    "program-repeated-flag", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (program, parsed) = program_and_flags(launch)?;
    for given in &parsed.values {
        let last = parsed.get(&given.name)?;
        let adds_up = program.flags.stored_as(&given.name).is_none_or(|(flag, _)| flag.repeats);
        let Some((lost, kept)) = given.value.value().zip(last.value.value()) else { continue };
        if lost != kept && !adds_up && given.origin.is_in_script() {
            out.warning(|| {
                Finding::about(given.origin.clone(), |key| {
                    format!("this value of {key} is lost, since the flag is given again")
                })
                .also(last.origin.clone(), "this one counts")
                .removable(true)
            });
        }
    }
    Some(())
}
