//! The flags that a launcher takes for itself.

use super::LauncherKind;
use crate::libraries::argparse::{FlagProblem, Parsed, Parser, ProblemKind, Takes};
use crate::libraries::torchrun;
use crate::schema::{Release, Schema};
use crate::shell::{Command, Word};

/// Whether the launcher that gets these last words of a command is `torch.distributed.launch`.
pub(super) fn is_old_torch_module(command: &Command, words: &[Word]) -> bool {
    command.words.iter().rev().nth(words.len()).and_then(Word::known) == Some(torchrun::OLD_MODULE)
}

pub(super) fn read(kind: LauncherKind, schema: &'static Schema, command: &Command, words: &[Word]) -> Parsed {
    let mut parser = Parser::of_launcher(schema, kind != LauncherKind::Accelerate);
    if kind == LauncherKind::Torchrun && !is_old_torch_module(command, words) {
        torchrun::drop_old_flags(&mut parser, schema);
    }
    let mut parsed = parser.parse(words);
    // An unknown value of a flag is taken for one word. Only an unknown word in a flag's own place may hide flags.
    let own = &words[..words.len() - parsed.rest.len()];
    let is_value = |at: usize| {
        let before = at.checked_sub(1).and_then(|before| own[before].known()).unwrap_or_default();
        let flag = parser.flags.iter().find(|flag| flag.spellings.iter().any(|spelling| spelling == before));
        flag.is_some_and(|flag| flag.takes != Takes::Nothing)
    };
    let hiding = own.iter().enumerate().find_map(|(at, word)| {
        word.text.as_ref().err().filter(|unknown| !unknown.prefix.contains('=') && !is_value(at))
    });
    parsed.may_have_more = hiding.map(|unknown| unknown.reason.as_str().into());
    // Such as `-r3`, which argparse reads as `-r 3`.
    let has_value_attached = |problem: &FlagProblem| {
        let (name, mut flags) =
            (problem.origin.path.name(), parser.flags.iter().filter(|flag| flag.takes == Takes::One));
        matches!(problem.kind, ProblemKind::Unknown { .. })
            && flags.any(|flag| {
                flag.spellings.iter().any(|short| short.len() == 2 && name.starts_with(short.as_str()))
            })
    };
    if let Some(problem) = parsed.problems.iter().find(|problem| has_value_attached(problem)) {
        parsed.may_have_more = Some(format!("{} has its value attached", problem.origin).into());
    }
    parsed.problems.retain(|problem| !has_value_attached(problem));
    if kind == LauncherKind::Torchrun {
        parsed.values.splice(0..0, torchrun::from_environment(schema, command));
    }
    parsed
}

/// The words that the launcher puts before the program's own, as the first process gets them.
pub(super) fn added_words(
    kind: LauncherKind,
    flags: &Parsed,
    old_torch_module: Option<Release>,
) -> Vec<&'static str> {
    let lacks =
        |name| flags.get(name).is_none() && flags.may_have_more.is_none() && flags.problems.is_empty();
    Vec::from_iter(match kind {
        // Started through MPI or Slurm, the program gets no such flag.
        LauncherKind::DeepSpeed if lacks("no_local_rank") && lacks("launcher") => Some("--local_rank=0"),
        LauncherKind::Torchrun if lacks("use_env") => old_torch_module.map(torchrun::rank_flag),
        _ => None,
    })
}
