//! Flags that the program requires.

use super::program_and_flags;
use crate::check::rules::prelude::*;
use crate::libraries::argparse::Flag;
use crate::text::listing;

rule! {
    /// The program requires a flag that the command does not give.
    ///
    /// A field of a dataclass is required if it has no default, as `output_dir` was before Transformers 4.49. Nothing
    /// is said while a file of settings, or a word that is not known, may give it.
    "program-missing-flag", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (program, parsed) =
        program_and_flags(launch).filter(|(program, parsed)| program.sees_all_of(parsed))?;
    let invocation = launch
        .invocation
        .as_ref()
        .filter(|invocation| !program.may_get_more && invocation.program.is_some())?;
    let is_added =
        |flag: &Flag| program.added_flags().any(|name| flag.spellings.iter().any(|own| own == name));
    let missing = program
        .flags
        .parser
        .flags
        .iter()
        .filter(|flag| flag.is_required && parsed.get(&flag.name).is_none() && !is_added(flag));
    let names: Vec<_> = missing.map(|flag| flag.spellings.first().unwrap_or(&flag.name)).collect();
    if !names.is_empty() && parsed.get("help").is_none() {
        let origin = invocation.program.as_ref()?.name.origin()?;
        out.error(|| Finding::new(origin.clone(), format!("the program requires {}", listing(names, "and"))));
    }
    Some(())
}
