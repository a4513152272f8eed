//! A string whose pieces know where they come from, and of which some may be unknown.
//!
//! An unknown piece is one NUL byte, which no shell value can hold. So a partly known string can be split, joined
//! and even parsed as a script like any other.

use std::ops::Range;
use std::sync::Arc;

use super::trace::Place;
use super::word::Expansion;
use crate::source::Source;

/// What stands for an unknown piece.
pub const HOLE: char = '\0';

/// A piece remembers this many reads. Only a loop passes a value on more often.
const REMEMBERED_READS: usize = 128;

#[derive(Clone, Debug, Default)]
pub struct Text {
    string: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
struct Piece {
    end: usize,
    origin: Origin,
    reads: Option<Arc<Link>>,
}

#[derive(Clone, Debug)]
enum Origin {
    Written(Arc<Source>, usize),
    Computed,
    Unknown(Arc<Hole>),
}

#[derive(Debug)]
struct Link {
    read: Arc<Expansion>,
    earlier: Option<Arc<Link>>,
    count: usize,
}

/// An unknown piece.
#[derive(Debug)]
pub struct Hole {
    pub reason: String,
    pub kind: HoleKind,
}

/// The little that is known of an unknown piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoleKind {
    Any,
    NotEmpty,
    /// Not empty, and never split into words.
    Number,
    /// A variable that is left to the caller. A test whether it is set finds it unset.
    Unset,
    /// An argument that is left to the caller. Every test finds it empty.
    Argument,
}

impl HoleKind {
    pub fn is_left_to_caller(self) -> bool {
        matches!(self, Self::Unset | Self::Argument)
    }
}

impl Text {
    fn of(string: String, origin: Origin) -> Self {
        let piece = Piece { end: string.len(), origin, reads: None };
        Self { pieces: if string.is_empty() { Vec::new() } else { vec![piece] }, string }
    }

    pub fn of_source(source: &Arc<Source>) -> Self {
        Self::of(source.text.clone(), Origin::Written(source.clone(), 0))
    }

    /// Known text that is written nowhere.
    pub fn computed(string: impl Into<String>) -> Self {
        let mut string = string.into();
        string.retain(|c| c != HOLE);
        Self::of(string, Origin::Computed)
    }

    pub fn unknown(reason: impl Into<String>, kind: HoleKind) -> Self {
        Self::of(HOLE.into(), Origin::Unknown(Arc::new(Hole { reason: reason.into(), kind })))
    }

    /// What some work on this partly unknown text gives: an unknown with the same reason.
    pub fn blurred(&self, kind: HoleKind) -> Self {
        let reason = self.hole().map_or("the value is not known", |hole| &hole.reason);
        Self::unknown(reason, kind).derived_from(self)
    }

    /// The string, with [`HOLE`] for each unknown piece.
    pub fn as_str(&self) -> &str {
        &self.string
    }

    pub fn known(&self) -> Option<&str> {
        self.hole().is_none().then_some(&self.string)
    }

    pub fn len(&self) -> usize {
        self.string.len()
    }

    pub fn is_empty(&self) -> bool {
        self.string.is_empty()
    }

    /// The steps that copying it costs.
    pub fn weight(&self) -> usize {
        self.pieces.len() + self.len() / 64
    }

    pub fn holes(&self) -> impl Iterator<Item = &Arc<Hole>> {
        self.pieces.iter().filter_map(|piece| match &piece.origin {
            Origin::Unknown(hole) => Some(hole),
            _ => None,
        })
    }

    pub fn hole(&self) -> Option<&Arc<Hole>> {
        self.holes().next()
    }

    /// The first hole, if the text consists of what is left to the caller and nothing else.
    pub fn left_to_caller(&self) -> Option<&Arc<Hole>> {
        self.hole()
            .filter(|_| self.holes().filter(|hole| hole.kind.is_left_to_caller()).count() == self.len())
    }

    /// Whether it is sure to hold something.
    pub fn is_filled(&self) -> bool {
        let may_be_empty = |hole: &&Arc<Hole>| !matches!(hole.kind, HoleKind::NotEmpty | HoleKind::Number);
        self.holes().filter(may_be_empty).count() < self.len()
    }

    /// The text when the caller gives nothing for the holes that `is_dropped` picks.
    pub fn without_holes(&self, is_dropped: impl Fn(HoleKind) -> bool) -> Self {
        let mut rest = Self::default();
        for (range, piece) in self.ranges() {
            if !matches!(&piece.origin, Origin::Unknown(hole) if is_dropped(hole.kind)) {
                rest.push_slice(self, range);
            }
        }
        rest
    }

    pub fn push(&mut self, other: &Self) {
        self.push_slice(other, 0..other.len());
    }

    pub fn push_str(&mut self, computed: &str) {
        self.push(&Self::computed(computed));
    }

    /// Appends some bytes of `other`. A range that is not inside it adds nothing.
    pub fn push_slice(&mut self, other: &Self, range: Range<usize>) {
        let Some(added) = other.string.get(range.clone()).filter(|added| !added.is_empty()) else { return };
        let base = self.len();
        self.string.push_str(added);
        let first = other.pieces.partition_point(|piece| piece.end <= range.start);
        let mut start = other.start_of(first);
        for piece in &other.pieces[first..] {
            let origin = match &piece.origin {
                Origin::Written(source, at) => {
                    Origin::Written(source.clone(), at + range.start.saturating_sub(start))
                }
                origin => origin.clone(),
            };
            let end = base + piece.end.min(range.end) - range.start;
            self.pieces.push(Piece { end, origin, reads: piece.reads.clone() });
            start = piece.end;
            if start >= range.end {
                break;
            }
        }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut part = Self::default();
        part.push_slice(self, range);
        part
    }

    /// The piece that `part`, a substring of [`Self::as_str`], covers.
    pub fn part(&self, part: &str) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(self.string.as_ptr().addr());
        self.slice(start..start.saturating_add(part.len()))
    }

    pub fn join<'a>(texts: impl IntoIterator<Item = &'a Self>, between: &str) -> Self {
        let mut joined = Self::default();
        for (index, text) in texts.into_iter().enumerate() {
            if index > 0 {
                joined.push_str(between);
            }
            joined.push(text);
        }
        joined
    }

    fn start_of(&self, piece: usize) -> usize {
        piece.checked_sub(1).map_or(0, |before| self.pieces[before].end)
    }

    fn ranges(&self) -> impl Iterator<Item = (Range<usize>, &Piece)> {
        self.pieces.iter().enumerate().map(|(index, piece)| (self.start_of(index)..piece.end, piece))
    }

    /// Each piece that is written somewhere: its offset in the text, and its place.
    pub fn written_pieces(&self) -> impl Iterator<Item = (usize, Place)> {
        self.ranges().filter_map(|(range, piece)| match &piece.origin {
            Origin::Written(source, at) => {
                Some((range.start, Place { source: source.clone(), span: *at..at + range.len() }))
            }
            _ => None,
        })
    }

    /// Where some bytes stand in one piece.
    pub fn written_at(&self, range: Range<usize>) -> Option<Place> {
        self.string.get(range.clone())?;
        let index = self.pieces.partition_point(|piece| piece.end <= range.start);
        let Origin::Written(source, at) = &self.pieces.get(index)?.origin else { return None };
        let start = at + range.start - self.start_of(index);
        let span = start..start + range.len();
        let is_whole = range.end <= self.pieces[index].end || {
            let part = self.slice(range);
            let follows = |(offset, place): &(usize, Place)| {
                Arc::ptr_eq(&place.source, source) && place.span.start == start + offset
            };
            part.written_pieces().filter(follows).count() == part.pieces.len()
        };
        is_whole.then(|| Place { source: source.clone(), span })
    }

    /// A place to show for some bytes: where they are written, or where a variable brought them in.
    pub fn place_near(&self, range: Range<usize>) -> Option<Place> {
        self.written_at(range.clone()).or_else(|| {
            let part = self.slice(range);
            let written = part.written_pieces().map(|(_, place)| place).find(|place| place.span.len() > 1);
            written.or_else(|| Some(part.pieces.first()?.history().last()?.read.place.clone()))
        })
    }

    /// Notes that the text has just come out of a variable.
    pub fn note_read(&mut self, read: &Arc<Expansion>) {
        for piece in &mut self.pieces {
            let count = piece.reads.as_ref().map_or(0, |link| link.count) + 1;
            if count <= REMEMBERED_READS {
                piece.reads = Some(Arc::new(Link { read: read.clone(), earlier: piece.reads.take(), count }));
            }
        }
    }

    /// The same text, remembering the variables that `input` came through.
    pub fn derived_from(mut self, input: &Self) -> Self {
        let links: Vec<&Link> = input.pieces.iter().flat_map(Piece::history).take(8).collect();
        for link in links.iter().rev() {
            self.note_read(&link.read);
        }
        self
    }

    pub fn expansions(&self) -> impl Iterator<Item = &Expansion> {
        self.pieces.iter().flat_map(Piece::history).map(|link| &*link.read)
    }
}

impl Piece {
    fn history(&self) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.reads.as_deref(), |link| link.earlier.as_deref())
    }
}

/// A word, an element of an array or an argument.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub text: Text,
    /// It holds an unknown piece that may stand for no word or several.
    pub may_split: bool,
}

impl From<Text> for Field {
    fn from(text: Text) -> Self {
        Self { text, may_split: false }
    }
}
