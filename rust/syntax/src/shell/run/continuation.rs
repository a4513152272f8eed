//! Commands that are meant to go on over several lines, and do not.

use std::sync::Arc;

use super::{Script, Shell};
use crate::read::Span;
use crate::shell::fault::FaultKind;
use crate::shell::parse::tree::RawWord;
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
    /// What it has set, if it is only assignments, laid out as if a command were to follow.
    assigned: Vec<String>,
}

impl LastCommand {
    /// The text between this command and the next, if that is only line breaks, comments and blanks.
    fn text_up_to<'a>(&self, script: &'a Arc<Script>, next: &Span) -> Option<&'a str> {
        let between = script.text.as_str().get(self.end..next.start)?;
        let is_empty = |line: &str| matches!(line.trim(), "" | "\\") || line.trim_start().starts_with('#');
        (Arc::ptr_eq(&self.script, script) && between.lines().all(is_empty) && between.contains('\n'))
            .then_some(between)
    }
}

/// Whether the text after a command starts with a continuation.
fn is_left_open(between: &str) -> bool {
    between.trim_start_matches([' ', '\t']).starts_with('\\')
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
        self.last_command = Some(LastCommand {
            script: self.script.clone(),
            end: span.end,
            index,
            cut,
            cause: None,
            assigned: Vec::new(),
        });
    }

    pub fn note_lone_assignments(&mut self, span: &Span, assignments: &[RawWord]) {
        let text = self.script.text.as_str();
        let is_continued = |word: &RawWord| text[word.span.end..].trim_start_matches(' ').starts_with("\\\n");
        if assignments.iter().any(is_continued) {
            let assigned = assignments
                .iter()
                .filter_map(|word| Some(word.assignment.as_ref()?.name.to_string()))
                .collect();
            let script = self.script.clone();
            self.last_command =
                Some(LastCommand { script, end: span.end, index: None, cut: None, cause: None, assigned });
        }
    }

    /// Notes the variables that were meant for the program that has just started, and that it does not get.
    pub fn check_assignments_before(&mut self, last: Option<&LastCommand>, span: &Span, index: usize) {
        let script = self.script.clone();
        let Some((last, between)) = last.and_then(|last| Some((last, last.text_up_to(&script, span)?)))
        else {
            return;
        };
        let is_open = is_left_open(between);
        let is_lost = |name: &&String| {
            let is_read = [format!("${name}"), format!("${{{name}")]
                .iter()
                .any(|read| script.text.as_str().contains(read));
            !is_read && self.trace.commands[index].exported(name).is_none()
        };
        let names: Vec<String> = last.assigned.iter().filter(is_lost).cloned().collect();
        if !names.is_empty() && (is_open || between.trim_matches([' ', '\t']) == "\n") {
            let (_, span, replacement) = break_between(between, is_open);
            let place = self.place(&(last.end + span.start..last.end + span.end));
            let fault = self.fault(FaultKind::AssignmentsApart(names), place, replacement);
            self.blame(fault, Some(index));
        }
    }

    /// Whether these words are a piece that was cut off the command before. If so, notes the fault.
    pub fn take_as_stray(&mut self, last: Option<&LastCommand>, span: &Span, words: &[Word]) -> bool {
        let script = self.script.clone();
        let last = last.and_then(|last| Some((last, last.text_up_to(&script, span)?)));
        let name = words[0].value.as_str();
        let is_flag = name.starts_with('-') && name.len() > 1;
        let is_open = last.is_some_and(|(_, between)| is_left_open(between));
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
        self.last_command =
            Some(LastCommand { script, end: span.end, index, cut, cause: Some(fault), assigned: Vec::new() });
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
