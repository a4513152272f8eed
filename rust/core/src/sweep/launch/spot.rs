//! Where the words of a command stand in its script, and how other text is written there.
//!
//! A word may come through a variable, an array or the text of `bash -c`. So a place is never trusted: trial words
//! are written there, the script is read again, and the command must then have just the words expected.

use std::ops::Range;

use super::{Files, Reading};
use crate::error::{Error, Result};
use crate::finding::{Place, TextEdit};
use crate::libraries::slurm::quote;
use crate::read::Span;
use crate::shell::{Command, Trace, Word};
use crate::text::brief;

const PLAIN_TRIAL: &str = "trial";
/// They have all that a shell may take for something other than text, and need each kind of quotes.
const HARD_TRIALS: [&str; 4] = ["a  \"$b`c`*;!", "a  'b' \\ \"c", "'$a`b`\\", "a\nb"];
/// The most places that are tried for one stretch of words.
const MOST_TRIALS: usize = 48;

/// What surrounds a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quotes {
    None,
    /// Text that another shell will read, as after `bash -c` or `eval`.
    Double,
    Single,
    /// Quotes would reach the program, as in a variable that is split into words.
    Useless,
}

/// A stretch of the script that holds whole words of the command. An empty one stands just after a word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Spot {
    pub span: Span,
    quotes: Quotes,
}

impl Spot {
    /// The edit after which the command has these words here.
    pub fn edit(&self, words: &[impl AsRef<str>]) -> Result<TextEdit> {
        let words = words.iter().map(|word| self.spelt(word.as_ref())).collect::<Result<Vec<_>>>()?;
        let space = if self.span.is_empty() && !words.is_empty() { " " } else { "" };
        Ok(TextEdit { span: self.span.clone(), replacement: format!("{space}{}", words.join(" ")) })
    }

    fn spelt(&self, word: &str) -> Result<String> {
        if !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+.,/:=@%".contains(&byte))
        {
            return Ok(word.to_owned());
        }
        let quoted = quote::word(word)?;
        Ok(match self.quotes {
            Quotes::None => quoted,
            Quotes::Double => {
                ['\\', '"', '$', '`'].iter().fold(quoted, |text, c| text.replace(*c, &format!("\\{c}")))
            }
            Quotes::Single => quoted.replace('\'', r"'\''"),
            Quotes::Useless => {
                let cause = format!(
                    "\"{}\" needs quotes, but the script keeps these words in a variable that it splits; make that an array",
                    brief(word)
                );
                return Err(Error::config("", cause));
            }
        })
    }
}

/// The script of a launch, with the command that starts it.
pub(super) struct Script<'a> {
    files: &'a Files,
    trace: &'a Trace,
    /// The command's index in the trace.
    index: usize,
}

fn texts(words: &[Word]) -> Vec<String> {
    words.iter().map(|word| word.text_with("\0")).collect()
}

impl<'a> Script<'a> {
    pub fn of(files: &'a Files, reading: &'a Reading) -> Option<Self> {
        let index = *reading.launch().invocation.as_ref()?.placement.commands.last()?;
        Some(Self { files, trace: reading.input.trace.as_ref()?, index })
    }

    pub fn command(&self) -> &'a Command {
        &self.trace.commands[self.index]
    }

    /// The error for words that have no place in this script.
    pub fn refusal(&self, key: impl std::fmt::Display) -> Error {
        let place = &self.command().place;
        let cause = match self.holds(place) {
            true => {
                "this axis cannot be written into this command, whose words the script computes".to_owned()
            }
            false => "the training command stands in this other file, so sweep that one".to_owned(),
        };
        Error::config(key, cause).in_file(&place.source.path, Some(place.source.position(place.span.start)))
    }

    /// The stretch that some words of the command are written as.
    pub fn spot_of(&self, words: Range<usize>) -> Option<Spot> {
        let all = &self.command().words;
        let (first, last) = (&all[words.start], &all[words.end - 1]);
        let typed = (self.holds(&first.place) && self.holds(&last.place))
            .then_some(first.place.span.start..last.place.span.end);
        // Quotes around a piece of text are no part of its place.
        let starts =
            self.traces_of(first).into_iter().flat_map(|span| [span.start, span.start.saturating_sub(1)]);
        let ends = self.ends_of(last);
        let mut others: Vec<_> = starts.flat_map(|start| ends.iter().map(move |end| start..*end)).collect();
        others.sort_by_key(|span| (span.len(), span.start));
        others.dedup();
        let is_one_line = |span: &Span| {
            let text = self.files.entry.text.get(span.clone()).filter(|text| !text.is_empty());
            text.is_some_and(|text| !text.replace("\\\n", "").contains('\n'))
        };
        self.first_that_works(typed.into_iter().chain(others).filter(is_one_line), words)
    }

    /// The place for more words after one of the command's.
    pub fn spot_after(&self, word: usize) -> Option<Spot> {
        let ends = self.ends_of(&self.command().words[word]);
        self.first_that_works(ends.into_iter().map(|end| end..end), word + 1..word + 1)
    }

    /// The offset at which plain text joins the end of a word.
    ///
    /// That is the end of a variable's assignment if `may_follow` holds for each other word that changes with it, so
    /// that the script's further commands follow too.
    pub fn end_of(&self, index: usize, may_follow: impl Fn(usize) -> bool) -> Option<usize> {
        let (word, old) = (&self.command().words[index], texts(&self.command().words));
        let works = |end: &usize| {
            let edit = TextEdit { span: *end..*end, replacement: format!("/{PLAIN_TRIAL}") };
            self.words_after(edit).is_some_and(|new| {
                let is_right = |at: usize| match at == index {
                    true => new[at] == format!("{}/{PLAIN_TRIAL}", old[at]),
                    false => new[at] == old[at] || may_follow(at),
                };
                new.len() == old.len() && (0..old.len()).all(is_right)
            })
        };
        self.end_of_assignment(word).into_iter().chain(self.ends_of(word)).take(MOST_TRIALS).find(works)
    }

    fn end_of_assignment(&self, word: &Word) -> Option<usize> {
        let name = word.expansions().into_iter().next()?.name;
        let command = self.command();
        // A variable that is only the end of the path is a name, which may serve for much else.
        (word.place.text().trim_matches(['"', '$', '{', '}', '/']) == name).then_some(())?;
        let place = command.unexported(&name).or(command.exported(&name).map(|word| &word.place))?;
        let reads_it =
            |line: &&str| line.contains(&format!("${name}")) || line.contains(&format!("${{{name}"));
        let uses = || self.files.entry.text.lines().filter(reads_it);
        // A log cannot be opened in a folder that nothing has made.
        let needs_folder = uses().any(|line| line.contains('>') || line.contains("tee "));
        let is_usable = self.holds(place) && place.text().starts_with(&format!("{name}="));
        (is_usable && (!needs_folder || uses().any(|line| line.contains("mkdir")))).then_some(place.span.end)
    }

    /// Where the script writes the value of a variable that the command gets.
    pub fn assigned_value(&self, name: &str) -> Option<Span> {
        let place = &self.command().exported(name)?.place;
        let value = place.text().strip_prefix(name)?.strip_prefix('=').filter(|_| self.holds(place))?;
        Some(place.span.end - value.len()..place.span.end)
    }

    fn holds(&self, place: &Place) -> bool {
        place.source.path == self.files.entry.path
    }

    /// The stretches of the script that a word has come through, the command's own first.
    fn traces_of(&self, word: &Word) -> Vec<Span> {
        let length = word.text.as_ref().map_or_else(|unknown| unknown.prefix.len(), String::len);
        let pieces = [0..length.min(1), length.saturating_sub(1)..length]
            .into_iter()
            .filter(|bytes| !bytes.is_empty());
        let is_whole = |bytes: &Span| word.text_with("\0").get(bytes.clone()).is_some();
        let written = pieces.filter(is_whole).filter_map(|bytes| word.written_at(bytes));
        let reads = word.expansions().into_iter().map(|read| read.place);
        let places = [word.place.clone()].into_iter().chain(reads).chain(written);
        places.filter(|place| self.holds(place)).map(|place| place.span).collect()
    }

    fn ends_of(&self, word: &Word) -> Vec<usize> {
        let text = &self.files.entry.text;
        let with_quotes = |span: Span| {
            let closers = text[span.end..].chars().take(2).take_while(|c| "\"'\\".contains(*c));
            span.end..=span.end + closers.count()
        };
        self.traces_of(word).into_iter().flat_map(with_quotes).collect()
    }

    fn first_that_works(&self, spans: impl Iterator<Item = Span>, words: Range<usize>) -> Option<Spot> {
        let works = |spot: &Spot, trials: &[&str]| {
            let trials = [&["--trial"], trials].concat();
            let mut expected = texts(&self.command().words);
            expected.splice(words.clone(), trials.iter().map(|word| (*word).to_owned()));
            spot.edit(&trials).ok().and_then(|edit| self.words_after(edit)) == Some(expected)
        };
        let mut spots = spans.take(MOST_TRIALS).map(|span| Spot { span, quotes: Quotes::Useless });
        let plain = spots.find(|spot| works(spot, &[PLAIN_TRIAL]))?;
        let quoted =
            [Quotes::None, Quotes::Double, Quotes::Single].map(|quotes| Spot { quotes, ..plain.clone() });
        Some(quoted.into_iter().find(|spot| works(spot, &HARD_TRIALS)).unwrap_or(plain))
    }

    /// The command's words after an edit, unless that changes which commands the script runs.
    fn words_after(&self, edit: TextEdit) -> Option<Vec<String>> {
        let mut files = self.files.clone();
        files.edit_script(vec![edit]);
        let trace = files.read_any().ok()?.input.trace?;
        let is_alike = trace.commands.len() == self.trace.commands.len()
            && trace.faults.len() <= self.trace.faults.len();
        is_alike.then(|| texts(&trace.commands[self.index].words))
    }
}
