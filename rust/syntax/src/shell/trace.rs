//! What following a script gives.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fault::Fault;
use super::state::{State, Value};
use super::word::{Reads, Word};
use crate::read::Span;
use crate::source::Source;

/// What a script would do.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The external commands on the path taken, in order. Shells that were followed are left out, and so are
    /// tools that only work on text, such as `dirname`.
    pub commands: Vec<Command>,
    /// What is broken on that path.
    pub faults: Vec<Fault>,
    /// What could not be followed.
    pub gaps: Vec<Gap>,
    /// The command at which the script is sure to end with a failure, such as an `exit 1`.
    pub stop: Option<Place>,
    /// The work that following it took, as the limit counts it.
    pub steps: usize,
}

impl Trace {
    /// Adds what one of the commands has started, and gives the indexes that the new commands get.
    pub fn absorb(&mut self, inner: Self) -> std::ops::Range<usize> {
        let first = self.commands.len();
        self.commands.extend(inner.commands);
        for mut fault in inner.faults {
            fault.commands.iter_mut().for_each(|index| *index += first);
            match self.faults.iter_mut().find(|known| known.place == fault.place && known.kind == fault.kind)
            {
                Some(known) => known.commands.extend(fault.commands),
                None => self.faults.push(fault),
            }
        }
        self.gaps.extend(inner.gaps);
        self.steps = self.steps.saturating_add(inner.steps);
        first..self.commands.len()
    }
}

/// Some bytes of a file.
#[derive(Clone)]
pub struct Place {
    /// The file.
    pub source: Arc<Source>,
    /// Byte offsets in its text.
    pub span: Span,
}

impl Place {
    /// The text that stands there.
    pub fn text(&self) -> &str {
        self.source.text.get(self.span.clone()).unwrap_or_default()
    }

    /// The line where it starts, from 1.
    pub fn line(&self) -> usize {
        self.source.position(self.span.start).0
    }

    pub(super) fn with_span(&self, span: Span) -> Self {
        Self { source: self.source.clone(), span }
    }

    pub(super) fn is_in_file_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) || self.source.path == other.source.path
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.span == other.span && self.is_in_file_of(other)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.source.position(self.span.start);
        write!(f, "{}:{line}:{column}", self.source.path.display())
    }
}

/// Something that could not be followed.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    /// Where it is written.
    pub place: Place,
    /// Why, as a sentence without its full stop.
    pub reason: String,
}

/// A program that the script starts.
#[derive(Clone)]
pub struct Command {
    /// The program and its arguments, after expansion. Never empty.
    pub words: Vec<Word>,
    /// The working folder, if it is known.
    pub cwd: Option<PathBuf>,
    /// The whole command.
    pub place: Place,
    /// False under a condition that is unknown.
    pub is_certain: bool,
    /// The command stands inside `$(...)`.
    pub is_substituted: bool,
    /// The script does not wait for it.
    pub is_background: bool,
    pub(super) state: Arc<State>,
    pub(super) reads: Arc<Reads>,
}

impl Command {
    /// A variable of the command's environment, counting assignments that stand before the command. The
    /// word's place is the assignment.
    pub fn exported(&self, name: &str) -> Option<&Word> {
        self.state.variables.get(name)?.as_exported_word(&self.reads)
    }

    /// The assignment of a variable that the script has set, but that the command does not get.
    pub fn unexported(&self, name: &str) -> Option<&Place> {
        let variable = self.state.variables.get(name)?;
        (matches!(variable.value, Value::Scalar(_)) && !variable.is_exported).then_some(&variable.place)
    }

    /// The names that [`Self::exported`] knows, in no order.
    pub fn exported_names(&self) -> impl Iterator<Item = &str> {
        self.state.variables.keys().map(|name| name.as_str()).filter(|name| self.exported(name).is_some())
    }

    /// Whether a sourced file that could not be read may have exported more.
    pub fn may_have_more_variables(&self) -> bool {
        self.state.unread_file.is_some()
    }

    /// What the script has put at an absolute path before this command, by a redirection, `tee`, `cp` or the
    /// like. A path inside a folder that was copied or cloned counts too.
    pub fn written(&self, path: &Path) -> Option<Written> {
        let (text, place) = self.state.written_at(path)?;
        Some(Written {
            content: text.map(|text| Word::new(text.clone(), false, place.clone(), &self.reads)),
            place: place.clone(),
        })
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}{} {:?}", self.place, if self.is_certain { "" } else { "?" }, self.words)
    }
}

/// A file or folder that the script makes itself.
#[derive(Clone, Debug)]
pub struct Written {
    /// The text, which may be partly or wholly unknown. `None` for a folder.
    pub content: Option<Word>,
    /// The command that last wrote it.
    pub place: Place,
}
