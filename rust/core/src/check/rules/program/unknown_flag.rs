//! Flags that the program does not have.

use super::program_and_flags;
use crate::check::rules::prelude::*;
use crate::finding::Subject;
use crate::launch::ProgramArguments;
use crate::libraries::argparse::{Flag, FlagProblem, FlagValue, Parsed, ProblemKind};
use crate::libraries::transformers::TRANSFORMERS;
use crate::libraries::trl::TRL;
use crate::schema::{Library, Version, exported};
use crate::text::{closest, listing};

/// A message names this many of the flags that a short one could stand for.
const LISTED: usize = 4;

rule! {
    /// The program has no such flag, or several that start this way.
    ///
    /// Its flags are those that it declares, and those of `TrainingArguments` and TRL's configs in the release that
    /// it runs on. Where the program drops what it does not know, the setting is lost without a word, which is a
    /// warning. Where its flags cannot all be known, only one that Transformers has dropped or does not have yet gets a
    /// warning. A flag that was only renamed has a safe fix, and a likely slip an unsafe one.
    "program-unknown-flag", Launch(check)
}

/// A flag that a library has in another release.
struct OtherRelease {
    library: &'static Library,
    release: Version,
    lifetime: (Version, Option<Version>),
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (program, parsed) = program_and_flags(launch)?;
    let (is_open, is_dropped) = (program.flags.open_because.is_some(), program.declared.ignores_unknown());
    for problem in &parsed.problems {
        if let ProblemKind::Ambiguous(longer) = &problem.kind {
            let more = (longer.len() > LISTED).then_some("others");
            let names = listing(longer.iter().take(LISTED).map(|name| name.as_str()).chain(more), "or");
            out.error(|| {
                Finding::about(problem.origin.clone(), |key| {
                    format!("the program refuses {key}, since it could be short for {names}")
                })
                .on_key()
            });
        }
        let Some(given) = problem.as_value() else { continue };
        let other_release = in_other_release(&given.name, launch, program);
        // A program of one's own may well keep a name that the library has given up, unless it is seen to extend the library's.
        let is_evident = program.flags.has_trainer_class || given.name == "evaluation_strategy";
        if is_open && !(other_release.is_some() && is_evident) {
            continue;
        }
        let flag = problem.origin.subject();
        let (cause, successor) = match &other_release {
            Some(other) => (other.in_words(flag), other.counterpart(&given.name)),
            None => (format!("the program has no flag {flag}"), None),
        };
        let successor = successor.filter(|name| program.flags.stored_as(name).is_some());
        let outcome = match (is_open, is_dropped) {
            (true, _) => ", so this fails unless the program declares the flag itself",
            (false, true) => ", and the setting is dropped without a word",
            (false, false) => "",
        };
        let finding =
            |advice: &str| Finding::new(problem.origin.clone(), format!("{cause}{outcome}{advice}")).on_key();
        let rename =
            |meant: &str, safe| renaming(problem, meant, parsed, program, safe && !is_open && !is_dropped);
        let finding = match (successor.zip(other_release), meant_by_slip(&given.name, program)) {
            (Some((new, other)), _) if other.keeps_meaning(&given, new) => {
                finding(&format!("; here it is called --{new}")).with(rename(&format!("--{new}"), true))
            }
            (Some((new, _)), _) => finding(&format!("; --{new} takes its place")),
            (None, Some(meant)) => finding(&format!("; did you mean {meant}?")).with(rename(meant, false)),
            (None, None) => finding(""),
        };
        out.add(Severity::error_if(!is_open && !is_dropped), || finding);
    }
    Some(())
}

fn in_other_release(name: &str, launch: &Launch, program: &ProgramArguments) -> Option<OtherRelease> {
    let of_trl = program.flags.trl_classes.iter().find_map(|class| {
        let lifetime =
            class.lineage().into_iter().find_map(|owner| TRL.lifetime(&format!("{owner}.{name}")))?;
        Some(OtherRelease { library: &TRL, release: class.schema.version, lifetime })
    });
    let of_trainer = || {
        let is_extended = program.flags.has_trainer_class || program.flags.open_because.is_some();
        let schema = launch.trainer.as_ref().filter(|_| is_extended)?.schema;
        Some(OtherRelease {
            library: &TRANSFORMERS,
            release: schema.version,
            lifetime: TRANSFORMERS.lifetime(name)?,
        })
    };
    let is_outside = |other: &OtherRelease| {
        other.release < other.lifetime.0 || other.lifetime.1.is_some_and(|gone| gone <= other.release)
    };
    of_trainer().filter(is_outside).or(of_trl.filter(is_outside))
}

impl OtherRelease {
    /// The old names that were only renamed.
    fn renamed(&self) -> impl Iterator<Item = &'static str> {
        self.library.table("renamed").into_iter().flatten().map(|(old, _)| old.as_str())
    }

    /// The name that came after this one, or else before it.
    fn counterpart(&self, name: &str) -> Option<&'static str> {
        let newer = |old: &str| self.library.meant(old).flatten();
        newer(name).or_else(|| self.renamed().find(|old| newer(old) == Some(name)))
    }

    fn keeps_meaning(&self, given: &FlagValue, counterpart: &str) -> bool {
        // From 1 on, `warmup_steps` counts steps, so only a smaller ratio carries over.
        let is_share =
            || given.value.value().and_then(exported::number::<f64>).is_some_and(|ratio| ratio < 1.0);
        self.renamed().any(|old| old == given.name || old == counterpart)
            && (given.name != "warmup_ratio" || is_share())
    }

    fn in_words(&self, flag: Subject) -> String {
        let change = match self.lifetime {
            (_, Some(gone)) if gone <= self.release => format!("dropped in {gone}"),
            (first, _) => format!("new in {first}"),
        };
        format!("{} {} has no argument {flag} ({change})", self.library.title, self.release)
    }
}

/// The spelling of the flag that a name most likely misspells.
fn meant_by_slip<'p>(name: &str, program: &'p ProgramArguments) -> Option<&'p str> {
    let long = || program.flags.flags().filter_map(|(flag, _)| long_spelling(flag));
    let usual = TRANSFORMERS.meant(name).flatten();
    let near = usual
        .filter(|usual| long().any(|spelling| spelling[2..] == **usual))
        .or_else(|| closest(name, long().map(|spelling| &spelling[2..])))?;
    long().find(|spelling| spelling[2..] == *near)
}

fn long_spelling(flag: &Flag) -> Option<&str> {
    flag.spellings.iter().map(|spelling| spelling.as_str()).find(|spelling| spelling.starts_with("--"))
}

/// Renames a flag, unless the command already gives the other one.
fn renaming(
    problem: &FlagProblem,
    meant: &str,
    parsed: &Parsed,
    program: &ProgramArguments,
    safe: bool,
) -> Option<Fix> {
    let flag = program.flags.parser.flag_named(meant).filter(|flag| parsed.get(&flag.name).is_none());
    flag.map(|_| Fix::relocate(problem.origin.clone(), problem.origin.sibling(meant), safe))
}
