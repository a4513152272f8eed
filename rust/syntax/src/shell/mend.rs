//! A broken command as its author meant it, so that one fault does not show up again as many.

use super::fault::{Fault, FaultKind};
use super::text::{HoleKind, Text};
use super::trace::Trace;
use super::word::Word;

impl Trace {
    /// The words of a command without what its faults add, and with what they cut off. A word that a fault spoils
    /// is unknown. `None` if no fault touches the command.
    pub fn words_as_meant(&self, command: usize) -> Option<Vec<Word>> {
        let faults = Vec::from_iter(
            self.faults.iter().filter(|fault| !fault.may_be_parked() && fault.commands.contains(&command)),
        );
        faults.first()?;
        let written = &self.commands[command].words;
        let mut words = written.clone();
        words.extend(faults.iter().flat_map(|fault| fault.lost.iter().cloned()));
        for fault in faults {
            mend(&mut words, fault);
        }
        Some(if words.is_empty() { written.clone() } else { words })
    }
}

fn mend(words: &mut Vec<Word>, fault: &Fault) {
    let span = &fault.place.span;
    let spoilt = |word: &Word| {
        let text = Text::unknown(format!("line {} breaks the command", fault.place.line()), HoleKind::Any);
        word.with_value(text, true)
    };
    // The offset in a word of its first piece that touches the fault.
    let touch = |word: &Word| {
        let mut pieces = word.value.written_pieces().filter(|(_, piece)| piece.is_in_file_of(&fault.place));
        pieces.find(|(_, piece)| piece.span.start < span.end && span.start < piece.span.end).map(|(at, _)| at)
    };
    let is_before =
        |word: &Word| !word.place.is_in_file_of(&fault.place) || word.place.span.start < span.start;
    let is_spoilt = |word: &Word| match fault.kind {
        FaultKind::CarriageReturns => word.value.as_str().contains('\r'),
        FaultKind::EscapedBlank => {
            word.value.as_str().contains(" --") || word.value.as_str().contains("\t--")
        }
        FaultKind::GluedLines => {
            word.place.is_in_file_of(&fault.place) && word.place.span.contains(&span.start)
        }
        FaultKind::Typographic(_) => touch(word).is_some(),
        _ => false,
    };
    match fault.kind {
        FaultKind::BlankAfterBackslash | FaultKind::CommentAfterBackslash => words.retain_mut(|word| {
            let Some(at) = touch(word) else { return true };
            *word = word.with_value(word.value.slice(0..at), word.may_split());
            at > 0
        }),
        FaultKind::ExtraBackslash => words.retain(is_before),
        FaultKind::Placeholder(_) if !words.is_empty() => {
            let at = words.iter().take_while(|word| is_before(word)).count().max(1);
            words.insert(at, spoilt(&words[at - 1]));
        }
        _ => words.iter_mut().skip(1).filter(|word| is_spoilt(word)).for_each(|word| *word = spoilt(word)),
    }
}
