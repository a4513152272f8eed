//! Commands that the shell does not run as they are meant.

use crate::check::rules::prelude::*;
use crate::launch::Input;
use crate::shell::{Fault, FaultKind, Word};

/// Words by which a script shows that it is meant to train, even if it breaks before it gets there.
const LAUNCH_WORDS: [&str; 7] =
    ["torchrun", "deepspeed", "accelerate", "torch.distributed", "llamafactory-cli", "swift ", "axolotl"];

rule! {
    /// The shell does not run a command as it is meant.
    ///
    /// A space or a comment after a backslash, a comment or an empty line inside a continued command, a missing
    /// backslash, Windows line endings, typographic dashes and quotes, spaces around `=` and syntax errors all cut
    /// or spoil commands. That is an error where it stops a training command or takes part of it away. It is a
    /// warning where another command is hurt, or where the script may not get there.
    ///
    /// The other rules see the command as it was meant, so the flags that it loses cause no further findings.
    "broken-command", Input(check)
}

fn check(input: &Input, out: &mut Findings) -> Option<()> {
    let trace = input.trace.as_ref()?;
    for fault in &trace.faults {
        let fails = fault.is_certain && !fault.may_be_parked() && breaks_training(fault, input);
        out.add(Severity::error_if(fails), || {
            let origin = Origin::in_script(fault.place.clone(), "");
            let finding = Finding::new(origin, message(fault)).with(fix(fault, fails));
            // The fault covers every line, of which the first is enough to show.
            let first = fault.place.span.start..fault.place.span.start;
            if fault.kind == FaultKind::CarriageReturns { finding.at(first) } else { finding }
        });
    }
    Some(())
}

/// Whether a fault may be why no launch was reached.
pub(super) fn hides_launch(fault: &Fault) -> bool {
    let is_fatal = matches!(
        fault.kind,
        FaultKind::Syntax(_)
            | FaultKind::CarriageReturns
            | FaultKind::Unbound(_)
            | FaultKind::BadSubstitution(_)
            | FaultKind::Arithmetic(_)
            | FaultKind::EndsUnderErrexit(_)
    );
    is_fatal && LAUNCH_WORDS.iter().any(|word| fault.place.source.text.contains(word))
}

fn breaks_training(fault: &Fault, input: &Input) -> bool {
    if input.launches.is_empty() {
        return hides_launch(fault);
    }
    input.launches.iter().any(|launch| {
        let Some(invocation) = launch.invocation.as_ref().filter(|invocation| invocation.command.is_certain)
        else {
            return false;
        };
        let placement = &invocation.placement;
        let is_hit = fault.commands.iter().any(|command| placement.commands.contains(command));
        // sbatch refuses the file whole, where bash may get by.
        let is_submitted = placement.job.is_some() && fault.place.source.text.contains("#SBATCH");
        match &fault.kind {
            FaultKind::Utf16 => true,
            FaultKind::ByteOrderMark => is_submitted,
            FaultKind::CarriageReturns => is_submitted || is_hit && !only_ends_numbers(fault, input),
            // With nothing cut off, the program gets one word too many, and may or may not mind.
            FaultKind::BlankAfterBackslash | FaultKind::CommentAfterBackslash if fault.lost.is_empty() => {
                is_hit && refuses_stray_words(launch)
            }
            FaultKind::SpacedAssignment(name) => {
                let lacks = |word: &Word| {
                    word.known().is_none() && word.expansions().iter().any(|read| read.name == name)
                };
                invocation.command.words.iter().any(lacks)
            }
            // The command runs whole, only without the variables.
            FaultKind::AssignmentsApart(_) => false,
            _ => is_hit,
        }
    })
}

fn refuses_stray_words(launch: &Launch) -> bool {
    launch.program.as_ref().is_some_and(|program| {
        !program.declared.ignores_unknown()
            && (launch.trainer.is_some() || program.flags.open_because.is_none())
    })
}

/// Python reads a number although a carriage return follows it.
fn only_ends_numbers(fault: &Fault, input: &Input) -> bool {
    let commands =
        input.trace.iter().flat_map(|trace| fault.commands.iter().map(|index| &trace.commands[*index]));
    let mut texts = commands.flat_map(|command| &command.words).map(|word| word.text_with("?"));
    !fault.place.source.text.contains("\\\r\n")
        && texts.all(|text| !text.contains('\r') || text.trim().parse::<f64>().is_ok())
}

fn message(fault: &Fault) -> String {
    let flags =
        fault.lost.iter().filter_map(|word| Some(word.text_with("")).filter(|text| text.starts_with("--")));
    let flags = Vec::from_iter(flags.map(|text| text.split('=').next().unwrap_or_default().to_owned()));
    let lost = match flags.as_slice() {
        _ if fault.commands.is_empty() => String::new(),
        [] => String::new(),
        [only] => format!("; {only} is lost"),
        [first, second] => format!("; {first} and {second} are lost"),
        [first, rest @ ..] => format!("; {first} and {} more flags are lost", rest.len()),
    };
    format!("{}{lost}", fault.message())
}

/// A cure is safe only for a launch that fails without it, and only if it removes no comment.
fn fix(fault: &Fault, fails: bool) -> Option<Fix> {
    let title = match fault.kind {
        FaultKind::ByteOrderMark | FaultKind::Utf16 => {
            let safe = fails || fault.place.source.text.starts_with('#');
            let source = Some(fault.place.source.clone());
            return Some(Fix { title: "save it as plain UTF-8".into(), safe, source, change: Change::Utf8 });
        }
        FaultKind::CarriageReturns => "end the lines with LF alone",
        FaultKind::BlankAfterBackslash => "remove the space",
        FaultKind::CommentAfterBackslash | FaultKind::CommentInCommand => "remove the comment",
        FaultKind::BlankLineInCommand => "remove the empty line",
        FaultKind::EscapedBlank | FaultKind::ExtraBackslash => "remove the backslash",
        FaultKind::GluedLines => "put a space before the backslash",
        FaultKind::SpacedAssignment(_) => "remove the spaces",
        FaultKind::Typographic(_) => "write the plain character",
        _ => "continue the line with a backslash",
    };
    let keeps_comments = fault.kind == FaultKind::CarriageReturns || !fault.place.text().contains('#');
    Some(Fix::replace_text(&fault.place, fault.replacement.as_ref()?, title, fails && keeps_comments))
}
