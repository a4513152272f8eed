//! Slips of typing, pasting and saving.

use std::sync::Arc;

use super::Shell;
use crate::shell::fault::FaultKind;
use crate::shell::parse::tree::{Part, RawWord, Redirect};
use crate::shell::parse::{is_name, placeholder_at};
use crate::shell::trace::{Place, Trace};
use crate::source::{Encoding, Source};

impl Shell<'_> {
    pub fn check_encoding(&mut self, source: &Arc<Source>) {
        let start = Place { source: source.clone(), span: 0..0 };
        match source.encoding {
            Encoding::Utf8 => {}
            Encoding::Utf8Bom => _ = self.fault(FaultKind::ByteOrderMark, start.clone(), None),
            Encoding::Utf16 { .. } => _ = self.fault(FaultKind::Utf16, start.clone(), None),
        }
        if source.text.starts_with("#!")
            && let Some(at) = source.text.find('\n').filter(|at| source.text[..*at].ends_with('\r'))
        {
            self.carriage_returns(&start.with_span(at - 1..at));
        }
    }

    pub fn note_carriage_return(&mut self, at: usize) {
        if let Some(place) = self.script.text.written_at(at..at + 1) {
            self.carriage_returns(&place);
        }
    }

    fn carriage_returns(&mut self, one: &Place) {
        let text = &one.source.text;
        if let Some((first, last)) = text.find("\r\n").zip(text.rfind("\r\n")) {
            self.spend(text.len() / 64);
            let replacement = text[first..last].replace("\r\n", "\n");
            self.fault(FaultKind::CarriageReturns, one.with_span(first..last + 1), Some(replacement));
        }
    }

    /// Notes what is mistyped in a simple command, and gives those faults.
    pub fn find_slips(&mut self, assignments: &[RawWord], words: &[RawWord]) -> Vec<usize> {
        let script = self.script.clone();
        let text = script.text.as_str();
        let name = words.first().and_then(|word| word.plain(text)).unwrap_or_default();
        let mut faults = Vec::new();
        if let Some((variable, span)) = self.spaced_assignment(assignments, words, name) {
            faults.push(self.fault(
                FaultKind::SpacedAssignment(variable),
                self.place(&span),
                Some("=".into()),
            ));
        }
        if matches!(name, "echo" | "printf" | ":") || self.state.functions.contains_key(name) {
            return faults;
        }
        for word in assignments.iter().chain(words).filter(|word| !text[word.span.clone()].is_ascii()) {
            let value_start = word.span.start + text[word.span.clone()].find('=').map_or(0, |at| at + 1);
            for part in &word.parts {
                let Part::Literal(span) = part else { continue };
                for (offset, found) in text[span.clone()].char_indices() {
                    let at = span.start + offset;
                    let (before, after) =
                        (&text[word.span.start..at], &text[at + found.len_utf8()..word.span.end]);
                    let is_at_edge = before.is_empty() || at == value_start || after.is_empty();
                    let plain =
                        match found {
                            '\u{2010}'..='\u{2015}' | '\u{2212}'
                                if before == "-" || (before.is_empty() && after.starts_with('-')) =>
                            {
                                "-"
                            }
                            '\u{2013}' | '\u{2014}'
                                if before.is_empty()
                                    && after.starts_with(|c: char| c.is_ascii_alphabetic()) =>
                            {
                                if after.len() == 1 { "-" } else { "--" }
                            }
                            '\u{2018}' | '\u{2019}' if is_at_edge => "'",
                            '\u{201c}' | '\u{201d}' if is_at_edge => "\"",
                            '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => " ",
                            '\u{200b}' | '\u{feff}' => "",
                            _ => continue,
                        };
                    let place = self.place(&(at..at + found.len_utf8()));
                    faults.push(self.fault(FaultKind::Typographic(found), place, Some(plain.into())));
                    if !self.goes_on() {
                        return faults;
                    }
                }
            }
        }
        faults
    }

    pub fn find_placeholders(&mut self, redirects: &[Redirect]) -> Vec<usize> {
        let script = self.script.clone();
        let mut faults = Vec::new();
        for redirect in redirects.iter().filter(|redirect| redirect.operator == "<") {
            let name = script.text.slice(redirect.target.span.clone());
            if let Some(span) = placeholder_at(script.text.as_str(), redirect.target.span.start - 1)
                && self.read_file(&name).is_none()
            {
                let text = script.text.as_str()[span.clone()].to_owned();
                faults.push(self.fault(FaultKind::Placeholder(text), self.place(&span), None));
            }
        }
        faults
    }

    /// The variable, and the `=` with the blanks around it.
    fn spaced_assignment(
        &self,
        assignments: &[RawWord],
        words: &[RawWord],
        name: &str,
    ) -> Option<(String, std::ops::Range<usize>)> {
        let text = self.script.text.as_str();
        let is_export = matches!(name, "export" | "local" | "declare" | "readonly");
        let words = &words[usize::from(is_export)..];
        let (variable, next) = match (assignments, words) {
            ([], [variable, next, ..]) | ([variable], [next]) => (variable, next),
            _ => return None,
        };
        let (written, following) = (variable.plain(text)?, &text[next.span.clone()]);
        if let Some(bare) = written.strip_suffix('=').filter(|bare| is_name(bare)) {
            // `NAME= command` is a way to clear a variable for one command, so only a plain value counts.
            let is_number = following.trim_matches(['"', '\'']).starts_with(|c: char| c.is_ascii_digit());
            let is_value = is_number
                || following.starts_with('"') && !following.contains('$')
                || (is_export && following.starts_with(['/', '.']));
            return is_value.then(|| (bare.into(), variable.span.end - 1..next.span.start));
        }
        let is_program =
            matches!(written, "echo" | "printf" | "test" | "tr" | "grep" | "cut" | "expr" | "yes")
                || self.state.functions.contains_key(written);
        let end = if following == "=" {
            words.get(2).map_or(next.span.end, |value| value.span.start)
        } else {
            next.span.start + 1
        };
        (is_name(written) && !is_program && following.starts_with('=') && !following.starts_with("=="))
            .then(|| (written.into(), variable.span.end..end))
    }
}

/// Line endings break much at once. Keeps that one fault for the file, and lays the file's commands to it.
pub fn blame_line_endings(trace: &mut Trace) {
    let files: Vec<Place> = trace
        .faults
        .iter()
        .filter(|fault| fault.kind == FaultKind::CarriageReturns)
        .map(|fault| fault.place.clone())
        .collect();
    trace.faults.retain(|fault| {
        matches!(fault.kind, FaultKind::CarriageReturns | FaultKind::ByteOrderMark)
            || !files.iter().any(|file| file.is_in_file_of(&fault.place))
    });
    for fault in trace.faults.iter_mut().filter(|fault| fault.kind == FaultKind::CarriageReturns) {
        let is_damaged = |index: &usize| {
            trace.commands[*index].words.iter().any(|word| word.value.as_str().contains('\r'))
        };
        fault.commands = (0..trace.commands.len()).filter(is_damaged).collect();
    }
}
