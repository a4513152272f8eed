//! The `#SBATCH` lines of a script. `sbatch` reads those that start a line and come before the first command.

use std::sync::Arc;

use super::request::{COUNTS, Request, Token};
use crate::finding::{Known, Place};
use crate::source::Source;

const MARK: &str = "#SBATCH";

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// What the lines ask for, if `sbatch` reads any.
    pub request: Option<Request>,
    pub faults: Vec<HeaderFault>,
}

#[derive(Clone, Debug)]
pub struct HeaderFault {
    pub kind: HeaderFaultKind,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HeaderFaultKind {
    /// The file does not start with `#!`.
    NoInterpreter,
    /// This line and all later ones come after a command.
    AfterCommand,
    Indented,
    /// A comment ends in CR LF, which only `sbatch` minds.
    CarriageReturn,
    /// A word is neither an option nor a value.
    StrayWord,
    /// The value of this option is no number.
    NotACount(String),
}

impl Header {
    pub fn of(script: &Arc<Source>) -> Self {
        let mut header = Self::default();
        if !script.text.contains(MARK) {
            return header;
        }
        let place =
            |start: usize, length: usize| Place { source: Arc::clone(script), span: start..start + length };
        let (mut next_start, mut has_command, mut tokens) = (0, false, Vec::new());
        for line in script.text.split_inclusive('\n') {
            let start = next_start;
            next_start += line.len();
            let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
            let mut fault =
                |kind| header.faults.push(HeaderFault { kind, place: place(start + indent, text.len()) });
            match text.strip_prefix(MARK) {
                // What follows may be the text of another job, which this script writes.
                None if has_command && text.contains("#!")
                    || !text.starts_with('#') && text.contains("<<") =>
                {
                    break;
                }
                None => has_command |= !text.is_empty() && !text.starts_with('#'),
                Some(options) if !options.trim_start().starts_with('-') && (has_command || indent > 0) => {}
                Some(_) if has_command => {
                    fault(HeaderFaultKind::AfterCommand);
                    break;
                }
                Some(_) if indent > 0 => fault(HeaderFaultKind::Indented),
                Some(_) => tokens.extend(split(&place(start + MARK.len(), text.len() - MARK.len()))),
            }
        }
        if !tokens.is_empty() {
            header.read_options(&tokens);
            let mut lines = script.text.split_inclusive('\n').filter(|line| line.ends_with("\r\n"));
            if let Some(at) = script.text.find("\r\n")
                && lines.all(|line| line.starts_with('#') && !line.starts_with("#!"))
            {
                header
                    .faults
                    .push(HeaderFault { kind: HeaderFaultKind::CarriageReturn, place: place(at, 0) });
            }
            if !script.text.starts_with("#!") {
                let place = place(0, script.text.lines().next().unwrap_or_default().len());
                header.faults.push(HeaderFault { kind: HeaderFaultKind::NoInterpreter, place });
            }
        }
        header
    }

    fn read_options(&mut self, tokens: &[Token]) {
        let request = self.request.insert(Request::default());
        if tokens.iter().any(|token| matches!(token.text.as_str(), "hetjob" | "packjob")) {
            request.may_have_more = Some("the job has several components".into());
            return;
        }
        let (mut rest, mut stray) = (tokens, None);
        while let [word, after @ ..] = &rest[request.read(rest, |_| false)..] {
            stray.get_or_insert(&word.place);
            rest = after;
        }
        let is_count = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
        let bad_count = COUNTS.into_iter().find_map(|name| match request.text(name)? {
            Known::Is(text, origin) if !is_count(text) => Some(HeaderFault {
                kind: HeaderFaultKind::NotACount(name.into()),
                place: origin.place(true)?,
            }),
            _ => None,
        });
        let stray = stray.map(|place| HeaderFault { kind: HeaderFaultKind::StrayWord, place: place.clone() });
        self.faults.extend(bad_count.or(stray));
    }
}

/// The words of one line. Quotes and backslashes group them and `#` starts a comment, but nothing is expanded.
fn split(line: &Place) -> Vec<Token> {
    let (mut tokens, mut quote, mut is_escaped, mut is_open) = (Vec::<Token>::new(), None, false, false);
    for (offset, letter) in line.text().char_indices() {
        let is_plain = quote.is_none() && !is_escaped;
        if is_plain && letter == '#' {
            break;
        }
        if is_plain && letter.is_whitespace() {
            is_open = false;
            continue;
        }
        let at = line.span.start + offset;
        if !std::mem::replace(&mut is_open, true) {
            let place = Place { source: Arc::clone(&line.source), span: at..at };
            tokens.push(Token { text: String::new(), unknown: None, place });
        }
        let token = tokens.last_mut().expect("a word is open");
        token.place.span.end = at + letter.len_utf8();
        match letter {
            _ if std::mem::take(&mut is_escaped) => token.text.push(letter),
            '\\' => is_escaped = true,
            '"' | '\'' if quote.is_none_or(|open| open == letter) => quote = quote.xor(Some(letter)),
            _ => token.text.push(letter),
        }
    }
    tokens
}
