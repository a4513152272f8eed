//! Turns the words of a script into the words that a command gets.

mod arithmetic;
mod braces;
mod lookup;
mod parameter;
mod pattern;
mod split;

pub use parameter::shell_quoted;
pub use split::split_line;

use super::parse::tree::{Kind, Part, RawWord};
use super::run::Shell;
use super::text::{Field, HoleKind, Text};
use crate::limits::SCRIPT_WORDS;
use crate::read::Span;

/// A part of a word after expansion and before splitting.
pub enum Chunk {
    Text(Field, Mode),
    /// The end of one element of `"$@"` or an array.
    Break,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Quoted,
    /// Written without quotes: it may be a pattern, but is not split.
    Bare,
    /// Came out of an expansion without quotes.
    Split,
}

impl Mode {
    fn of_expansion(self) -> Self {
        if self == Self::Quoted { self } else { Self::Split }
    }
}

impl Shell<'_> {
    /// The words that one word of a command becomes.
    pub fn expand_word(&mut self, word: &RawWord) -> Vec<Field> {
        let script = self.script.clone();
        let mut fields = Vec::new();
        match braces::expand(&word.parts, script.text.as_str()) {
            Ok(None) => self.add_fields(&word.parts, &mut fields),
            Ok(Some(all)) => all.iter().for_each(|parts| self.add_fields(parts, &mut fields)),
            Err(braces::TooMany) => {
                self.spend(SCRIPT_WORDS);
                let text = self.past_limit(format!(
                    "the braces give more than {SCRIPT_WORDS} words, which is the limit"
                ));
                fields.push(Field { text, may_split: true });
            }
        }
        fields
    }

    pub fn has_braces(&self, word: &RawWord) -> bool {
        matches!(braces::expand(&word.parts, self.script.text.as_str()), Ok(Some(words)) if words.len() > 1)
    }

    fn add_fields(&mut self, parts: &[Part], fields: &mut Vec<Field>) {
        let (chunks, before) = (self.chunks(parts, Mode::Bare), fields.len());
        split::split(chunks, &self.separators(), self.state.options.noglob, fields);
        self.spend(fields.len() - before);
    }

    /// The text of a word that is not split, such as the value in an assignment.
    pub fn expand_text(&mut self, parts: &[Part]) -> Text {
        let text = joined(self.chunks(parts, Mode::Bare));
        self.bounded(text)
    }

    /// The text of a here-document or of arithmetic.
    pub fn expand_quoted(&mut self, parts: &[Part]) -> Text {
        let text = joined(self.chunks(parts, Mode::Quoted));
        self.bounded(text)
    }

    fn chunks(&mut self, parts: &[Part], mode: Mode) -> Vec<Chunk> {
        let mut chunks = Vec::with_capacity(parts.len());
        self.add_chunks(parts, mode, &mut chunks);
        chunks
    }

    fn add_chunks(&mut self, parts: &[Part], mode: Mode, chunks: &mut Vec<Chunk>) {
        for (index, part) in parts.iter().enumerate() {
            if !self.goes_on() {
                return;
            }
            let (text, mode) = match part {
                Part::Literal(span) if index == 0 && mode != Mode::Quoted => {
                    let rest = self.add_tilde(span, parts.len() == 1, chunks);
                    (self.script.text.slice(rest), mode)
                }
                Part::Literal(span) => (self.script.text.slice(span.clone()), mode),
                Part::Quoted(span) => (self.script.text.slice(span.clone()), Mode::Quoted),
                Part::Made(text) => (Text::computed(text.as_str()), Mode::Quoted),
                Part::DoubleQuoted(inner) if inner.is_empty() => (Text::default(), Mode::Quoted),
                Part::DoubleQuoted(inner) => {
                    self.add_chunks(inner, Mode::Quoted, chunks);
                    continue;
                }
                Part::Parameter(parameter) => {
                    self.deeper(|shell| shell.add_parameter(parameter, mode.of_expansion(), chunks));
                    continue;
                }
                Part::Substitution(list) => {
                    let output = self.substitute(|shell| {
                        shell.run_list(list);
                        // `$(<file)` is the file's text.
                        if let [chain] = list.as_slice()
                            && let [node] = chain.first.nodes.as_slice()
                            && matches!(&node.kind, Kind::Simple(words) if words.is_empty())
                        {
                            shell.redirected(&node.redirects, |shell| {
                                let text = shell.take_input();
                                shell.print(&text);
                            });
                        }
                    });
                    (output, mode.of_expansion())
                }
                Part::Backquoted(span) => {
                    let text = without_backquote_escapes(
                        &self.script.text.slice(span.clone()),
                        mode == Mode::Quoted,
                    );
                    (self.substitute(|shell| shell.run_text(text)), mode.of_expansion())
                }
                Part::Arithmetic(inner, span) => {
                    let expression = self.expand_quoted(inner);
                    (self.calculate_expansion(&expression, span), mode.of_expansion())
                }
                Part::Process(list) => {
                    let output = self.substitute(|shell| shell.run_list(list));
                    let path = "/dev/fd/63";
                    self.state.write(
                        path.into(),
                        Some(Text::join([&output, &Text::default()], "\n")),
                        self.here.clone(),
                    );
                    (Text::computed(path), Mode::Quoted)
                }
            };
            self.spend(1 + text.weight());
            chunks.push(Chunk::Text(text.into(), mode));
        }
    }

    /// Expands a `~` at the start of a word, and gives what is left of the span.
    fn add_tilde(&mut self, span: &Span, is_whole_word: bool, chunks: &mut Vec<Chunk>) -> Span {
        let text = &self.script.text.as_str()[span.clone()];
        let Some(rest) = text.strip_prefix('~') else { return span.clone() };
        let Some(length) = rest.find(['/', ':']).or(is_whole_word.then_some(rest.len())) else {
            return span.clone();
        };
        let folder = match &rest[..length] {
            "" => self.scalar("HOME"),
            "+" => self.state.cwd.clone(),
            user if user.starts_with(char::is_alphabetic) => {
                Text::unknown(format!("the home folder of {user} is not known"), HoleKind::NotEmpty)
            }
            _ => return span.clone(),
        };
        chunks.push(Chunk::Text(folder.into(), Mode::Quoted));
        span.start + 1 + length..span.end
    }

    /// `IFS`.
    pub fn separators(&self) -> smol_str::SmolStr {
        match self.state.variables.get("IFS").map(|variable| &variable.value) {
            Some(super::state::Value::Scalar(text)) if text.known().is_some() => text.as_str().into(),
            _ => smol_str::SmolStr::new_static(" \t\n"),
        }
    }
}

fn joined(chunks: Vec<Chunk>) -> Text {
    let mut text = Text::default();
    for chunk in chunks {
        match chunk {
            Chunk::Text(field, _) if text.is_empty() => text = field.text,
            Chunk::Text(field, _) => text.push(&field.text),
            Chunk::Break => text.push_str(" "),
        }
    }
    text
}

fn without_backquote_escapes(text: &Text, is_quoted: bool) -> Text {
    let (mut plain, mut start) = (Text::default(), 0);
    let mut bytes = text.as_str().bytes().enumerate();
    while let Some((at, _)) = bytes.find(|(_, byte)| *byte == b'\\') {
        if bytes.next().is_some_and(|(_, next)| b"$`\\".contains(&next) || (is_quoted && next == b'"')) {
            plain.push_slice(text, start..at);
            start = at + 1;
        }
    }
    plain.push_slice(text, start..text.len());
    plain
}
