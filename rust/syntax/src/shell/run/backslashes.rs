//! Backslashes that do not do what they are meant to.

use super::Shell;
use crate::shell::fault::FaultKind;
use crate::shell::trace::Place;
use crate::shell::word::Word;

impl Shell<'_> {
    /// Notes those among the words of a command, and gives the fault that cuts the command short.
    pub fn check_backslashes(&mut self, words: &[Word], index: Option<usize>) -> Option<usize> {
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
            if let Some((kind, place, replacement)) = joined_lines(word, &words[..number]) {
                let fault = self.fault(kind, place, Some(replacement.into()));
                self.blame(fault, index);
            }
        }
        cut
    }
}

/// A continuation that joins what should stay apart.
fn joined_lines(word: &Word, earlier: &[Word]) -> Option<(FaultKind, Place, &'static str)> {
    let text = word.known()?;
    let written = word.place.text();
    if let Some(at) = written.find("\\\n--").filter(|_| !written.contains(['"', '\''])) {
        let at = word.place.span.start + at;
        return Some((FaultKind::GluedLines, word.place.with_span(at..at + 1), " \\"));
    }
    // After a wrapper's flags or `--`, such a word is the command that is wrapped.
    let is_swallowed = matches!(text, "echo" | "wait" | "sleep")
        && earlier.last()?.known() != Some("--")
        && earlier.iter().any(|word| word.value.as_str().ends_with(".py"));
    let before =
        word.place.source.text[..word.place.span.start].strip_suffix("\\\n").filter(|_| is_swallowed)?;
    Some((FaultKind::ExtraBackslash, word.place.with_span(before.trim_end().len()..before.len() + 1), ""))
}
