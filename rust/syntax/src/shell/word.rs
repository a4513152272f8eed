//! One argument of a command, and where its text comes from.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use smol_str::SmolStr;

use super::text::{HOLE, Text};
use super::trace::Place;

/// A word after expansion.
#[derive(Clone)]
pub struct Word {
    /// What the program gets.
    pub text: Result<String, Unknown>,
    /// The word in the command.
    pub place: Place,
    pub(super) value: Arc<Text>,
    reads: Arc<Reads>,
}

/// A word that only a run could tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// Why, such as "$NPROC is not set".
    pub reason: String,
    /// The known start, such as `--lr=`.
    pub prefix: String,
    /// The known end.
    pub suffix: String,
    /// The unknown part is not quoted, so this may be no word or several.
    pub may_split: bool,
}

/// A variable being read, such as `$LR` or `${LR:-1e-5}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expansion {
    /// The variable.
    pub name: SmolStr,
    /// Where it is read.
    pub place: Place,
}

/// Each piece of written text that was read from a variable, with the place of that read.
#[derive(Debug, Default)]
pub(super) struct Reads(Mutex<Vec<(Place, Arc<Expansion>)>>);

impl Reads {
    pub fn add(&self, text: &Text, read: &Arc<Expansion>) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.extend(text.written_pieces().map(|(_, piece)| (piece, read.clone())));
    }
}

impl Word {
    pub(super) fn new(value: Text, may_split: bool, place: Place, reads: &Arc<Reads>) -> Self {
        let string = value.as_str();
        let text = match value.hole() {
            None => Ok(string.to_owned()),
            Some(hole) => Err(Unknown {
                reason: hole.reason.clone(),
                prefix: string.split(HOLE).next().unwrap_or_default().to_owned(),
                suffix: string.rsplit(HOLE).next().unwrap_or_default().to_owned(),
                may_split,
            }),
        };
        Self { text, place, value: Arc::new(value), reads: reads.clone() }
    }

    /// The text, if all of it is known.
    pub fn known(&self) -> Option<&str> {
        self.text.as_deref().ok()
    }

    /// Whether this may be no word or several.
    pub fn may_split(&self) -> bool {
        self.text.as_ref().is_err_and(|unknown| unknown.may_split)
    }

    /// The word without the first `bytes` of its known start, such as the value of `--lr=$LR`.
    pub fn after(&self, bytes: usize) -> Self {
        Self::new(
            self.value.slice(bytes..self.value.len()),
            self.may_split(),
            self.place.clone(),
            &self.reads,
        )
    }

    /// Other text in this word's place.
    pub fn with_text(&self, text: &str) -> Self {
        self.with_value(Text::computed(text), false)
    }

    pub(super) fn with_value(&self, value: Text, may_split: bool) -> Self {
        Self::new(value, may_split, self.place.clone(), &self.reads)
    }

    /// The text with `stand_in` for each unknown piece.
    pub fn text_with(&self, stand_in: &str) -> String {
        self.value.as_str().replace(HOLE, stand_in)
    }

    /// Where these bytes of the text stand literally in one piece: in the command, or in the assignment, array,
    /// default or here-document that they came from. Of an unknown word, the bytes of its prefix can be asked for.
    pub fn written_at(&self, range: Range<usize>) -> Option<Place> {
        self.value.written_at(range)
    }

    /// Whether the script also uses those written bytes for something else, so that an edit would change more
    /// than this word. Printing them does not count.
    pub fn is_shared(&self, range: Range<usize>) -> bool {
        let part = self.value.slice(range);
        let own: Vec<&Expansion> = part.expansions().collect();
        let reads = self.reads.0.lock().unwrap_or_else(PoisonError::into_inner);
        part.written_pieces().any(|(_, written)| {
            let overlaps = |piece: &Place| {
                piece.span.start < written.span.end
                    && written.span.start < piece.span.end
                    && piece.is_in_file_of(&written)
            };
            reads.iter().any(|(piece, read)| overlaps(piece) && !own.contains(&&**read))
        })
    }

    /// The variables that the text came through, the last read first.
    pub fn expansions(&self) -> Vec<Expansion> {
        let mut seen = foldhash::HashSet::default();
        let is_new =
            |read: &&Expansion| seen.insert((Arc::as_ptr(&read.place.source), read.place.span.clone()));
        self.value.expansions().filter(is_new).cloned().collect()
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Ok(text) => write!(f, "{text:?}"),
            Err(unknown) => write!(f, "{:?}", self.text_with(&format!("<{}>", unknown.reason))),
        }
    }
}
