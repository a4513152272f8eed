//! Commands that are meant to go on over several lines, and do not.

use std::sync::Arc;

use super::{Script, Shell};
use crate::read::Span;
use crate::shell::fault::FaultKind;
use crate::shell::trace::Place;
use crate::shell::word::Word;

/// The simple command that has just run.
pub struct LastCommand {
    script: Arc<Script>,
    end: usize,
    /// Its index in the trace, if it is a program or a lost piece of one.
    index: Option<usize>,
    /// The fault that has cut it off from the next line.
    cut: Option<usize>,
    /// The fault that made it a lost piece.
    cause: Option<usize>,
}

impl Shell<'_> {
    pub fn blame(&mut self, fault: usize, command: Option<usize>) {
        if let Some((fault, command)) = self.trace.faults.get_mut(fault).zip(command)
            && fault.commands.last() != Some(&command)
        {
            fault.commands.push(command);
        }
    }

    pub fn note_last_command(&mut self, span: &Span, words: &[Word], index: Option<usize>) {
        let cut = if index.is_some() { self.check_backslashes(words, index) } else { None };
        self.last_command =
            Some(LastCommand { script: self.script.clone(), end: span.end, index, cut, cause: None });
    }

    /// Finds the backslashes in a command that do not do what they are meant to. Gives the one that ends it.
    fn check_backslashes(&mut self, words: &[Word], index: Option<usize>) -> Option<usize> {
        let mut cut = None;
        for (number, word) in words.iter().enumerate() {
            for (offset, piece) in word.value.written_pieces() {
                let text = &piece.source.text;
                let is_bare = word.known() == Some("\\");
                let backslash = if is_bare { piece.span.start } else { piece.span.start.saturating_sub(1) };
                let Some(after) = text.get(backslash..).and_then(|rest| rest.strip_prefix('\\')) else {
                    continue;
                };
                if !after.starts_with([' ', '\t', '#']) {
                    continue;
                }
                let line = after.split('\n').next().unwrap_or_default();
                let whole = piece.with_span(backslash..backslash + 1 + line.len());
                let (kind, place, replacement) = match line.trim() {
                    "" | "\\" => (FaultKind::BlankAfterBackslash, whole, Some("\\")),
                    rest if rest.starts_with('#') && (offset == 0 || line.starts_with(' ')) => {
                        (FaultKind::CommentAfterBackslash, whole, Some("\\"))
                    }
                    rest if rest.starts_with("--") => {
                        (FaultKind::EscapedBlank, piece.with_span(backslash..backslash + 1), Some(""))
                    }
                    _ => continue,
                };
                let is_cut = kind != FaultKind::EscapedBlank && !line.ends_with('\\') && !is_bare;
                // On a command's last line, a working backslash would pull in the next command.
                let next_line = after[line.len()..].lines().nth(1).unwrap_or_default().trim_start();
                let is_last = is_cut
                    && !next_line.starts_with(['-', '>', '|'])
                    && !after[line.len()..].starts_with("\n ");
                let replacement = if is_last { None } else { replacement.map(String::from) };
                let fault = self.fault(kind, place, replacement);
                self.blame(fault, index);
                cut = cut.or((is_cut && !is_last).then_some(fault));
            }
            if let Some((kind, place, replacement)) = joined_lines(word, number) {
                let fault = self.fault(kind, place, Some(replacement.into()));
                self.blame(fault, index);
            }
        }
        cut
    }

    /// Whether these words are a piece that was cut off the command before. If so, notes the fault.
    pub fn take_as_stray(&mut self, last: Option<LastCommand>, span: &Span, words: &[Word]) -> bool {
        let script = self.script.clone();
        let last = last.filter(|last| Arc::ptr_eq(&last.script, &script)).and_then(|last| {
            let between = script.text.as_str().get(last.end..span.start)?;
            let is_empty =
                |line: &str| matches!(line.trim(), "" | "\\") || line.trim_start().starts_with('#');
            (between.contains('\n') && between.lines().all(is_empty)).then_some((last, between))
        });
        let name = words[0].value.as_str();
        let is_flag = name.starts_with('-') && name.len() > 1;
        let is_open = last
            .as_ref()
            .is_some_and(|(_, between)| between.trim_start_matches([' ', '\t']).starts_with('\\'));
        let cut = last.as_ref().and_then(|(last, _)| last.cut);
        let is_operand = is_open
            && !name.starts_with("./")
            && [".py", ".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending));
        if !(is_flag || is_operand || cut.is_some()) {
            return false;
        }
        let index = last.as_ref().and_then(|(last, _)| last.index);
        let fault = match &last {
            Some((LastCommand { cut: Some(fault), .. }, _)) => *fault,
            Some((LastCommand { index: None, cause: Some(fault), .. }, _)) => *fault,
            Some((last, between))
                if is_open || (index.is_some() && !between.lines().skip(1).any(is_unlike_flags)) =>
            {
                let (kind, span, replacement) = break_between(between, is_open);
                let span = last.end + span.start..last.end + span.end;
                let replacement = replacement.filter(|_| script.text.written_at(span.clone()).is_some());
                self.fault(kind, self.place(&span), replacement)
            }
            _ => self.fault(FaultKind::StrayFlags, words[0].place.clone(), None),
        };
        let index = index.filter(|_| {
            self.trace.faults.get(fault).is_some_and(|fault| fault.kind != FaultKind::StrayFlags)
        });
        self.blame(fault, index);
        if let Some(fault) = self
            .trace
            .faults
            .get_mut(fault)
            .filter(|fault| fault.lost.iter().all(|lost| lost.place != words[0].place))
        {
            fault.lost.extend(words.iter().filter(|word| !word.value.as_str().trim().is_empty()).cloned());
        }
        let cut = self.check_backslashes(words, index);
        self.last_command = Some(LastCommand { script, end: span.end, index, cut, cause: Some(fault) });
        self.state.status = crate::shell::state::Status::Unknown;
        true
    }
}

/// Whether a line between two others parts them: it is the head of a command that was commented out.
fn is_unlike_flags(line: &str) -> bool {
    line.trim_end().ends_with('\\') && !line.trim_start_matches([' ', '\t', '#']).starts_with('-')
}

/// What breaks a command in the text `between` two of its pieces, where in that text, and what mends it.
fn break_between(between: &str, is_open: bool) -> (FaultKind, Span, Option<String>) {
    let last_line = between.rfind('\n').map_or(0, |at| at + 1);
    if !is_open {
        let has_comment = between.contains('#');
        let kind = if between
            .lines()
            .next()
            .is_some_and(|line| line.contains('#') && line.trim_end().ends_with('\\'))
        {
            FaultKind::CommentInCommand
        } else {
            FaultKind::MissingBackslash
        };
        let end = if between.matches('\n').count() == 1 && !has_comment { last_line - 1 } else { last_line };
        return (kind, 0..end, Some(if end == last_line { " \\\n" } else { " \\" }.into()));
    }
    let continued =
        between.split_inclusive('\n').take_while(|line| line.trim_start() == "\\\n").map(str::len).sum();
    let kind =
        if between.contains('#') { FaultKind::CommentInCommand } else { FaultKind::BlankLineInCommand };
    (kind, continued..last_line, Some(String::new()))
}

/// A continuation that joins what should stay apart.
fn joined_lines(word: &Word, number: usize) -> Option<(FaultKind, Place, &'static str)> {
    let text = word.known()?;
    let written = word.place.text();
    if let Some(at) = written.find("\\\n--").filter(|_| !written.contains(['"', '\''])) {
        let at = word.place.span.start + at;
        return Some((FaultKind::GluedLines, word.place.with_span(at..at + 1), " \\"));
    }
    let starts_command =
        matches!(text, "echo" | "done" | "fi" | "wait" | "sleep") && text == written && number > 2;
    let before =
        word.place.source.text[..word.place.span.start].strip_suffix("\\\n").filter(|_| starts_command)?;
    let mut words_before = before.rsplit('\n').next()?.split_whitespace();
    // After a wrapper's flags, `echo` is the command that it wraps.
    let is_after_value = words_before.next()?.starts_with("--") && words_before.next().is_some();
    is_after_value.then(|| {
        (FaultKind::ExtraBackslash, word.place.with_span(before.trim_end().len()..before.len() + 1), "")
    })
}
