//! Where values come from, what is found about them, and how that is cured.

mod fix;
mod known;
mod origin;

pub use fix::{Change, Fix, TextEdit};
pub use known::{Known, Reason, Unchecked};
pub use origin::{Holder, KeyedFile, Origin, ScriptText, Subject};

use std::sync::Arc;

use crate::path::KeyPath;
use crate::read::Span;
pub use crate::shell::Place;
use crate::source::Source;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// A setting without effect, or advice.
    Note,
    /// The launch runs, but very likely not as meant.
    Warning,
    /// The launch cannot run as written, or drops part of its own command.
    Error,
}

/// Something that a rule has found.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The rule's name, which the registry fills in.
    pub rule: &'static str,
    pub severity: Severity,
    /// What is wrong, and what follows from it. It names its subject, since it is shown without the path.
    pub message: String,
    pub primary: Label,
    /// Other places that have a part in it, in any file.
    pub related: Vec<Label>,
    pub fix: Option<Fix>,
}

/// A place that a finding points at.
#[derive(Clone, Debug)]
pub struct Label {
    pub origin: Origin,
    /// What the place has to do with the finding. The primary label has the message instead.
    pub note: String,
    spot: Spot,
}

/// Which part of its origin a label marks. Lines are looked up only when a finding is shown.
#[derive(Clone, Debug)]
enum Spot {
    Value,
    Name,
    Span(Span),
    /// A line and column of a file whose text cannot be shown.
    Position(usize, usize),
}

impl Severity {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    /// An error if the run fails, else a warning.
    pub fn error_if(fails: bool) -> Self {
        if fails { Self::Error } else { Self::Warning }
    }

    /// A warning if it is likely a mistake, else a note.
    pub fn warning_if(mistaken: bool) -> Self {
        if mistaken { Self::Warning } else { Self::Note }
    }
}

impl Label {
    /// The text to mark, if a file holds it.
    pub fn place(&self) -> Option<Place> {
        match &self.spot {
            Spot::Value => self.origin.place(true),
            Spot::Name => self.origin.place(false),
            Spot::Span(span) => Some(Place { source: Arc::clone(self.source()?), span: span.clone() }),
            Spot::Position(..) => None,
        }
    }

    /// The file that holds the marked text. A flag's value may be written in another file than the flag.
    pub fn source(&self) -> Option<&Arc<Source>> {
        match (&self.origin.holder, &self.spot) {
            (Holder::Script(text), Spot::Value) => Some(&text.value.as_ref().unwrap_or(&text.name).source),
            _ => self.origin.source(),
        }
    }

    /// Line and column, from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        match self.spot {
            Spot::Position(line, column) => Some((line, column)),
            _ => self.place().map(|place| place.source.position(place.span.start)),
        }
    }
}

impl Finding {
    /// A finding about a value, worded around the name of its key or flag.
    pub fn about(origin: Origin, wording: impl FnOnce(Subject) -> String) -> Self {
        let message = wording(origin.subject());
        Self::new(origin, message)
    }

    /// A finding whose message has a subject already, such as a file or several arguments.
    pub fn new(origin: Origin, message: impl Into<String>) -> Self {
        Self {
            rule: "",
            severity: Severity::Error,
            message: message.into(),
            primary: Label { origin, note: String::new(), spot: Spot::Value },
            related: Vec::new(),
            fix: None,
        }
    }

    /// The key or flag that it is about; the root for a whole file.
    pub fn path(&self) -> &KeyPath {
        &self.primary.origin.path
    }

    /// Points at the key or flag instead of its value.
    pub fn on_key(self) -> Self {
        self.marking(Spot::Name)
    }

    /// Points at this text of its file.
    pub fn at(self, span: Span) -> Self {
        self.marking(Spot::Span(span))
    }

    /// Points at a line and column of a file that could not be decoded.
    pub fn at_position(self, (line, column): (usize, usize)) -> Self {
        self.marking(Spot::Position(line, column))
    }

    fn marking(mut self, spot: Spot) -> Self {
        self.primary.spot = spot;
        self
    }

    /// Shows a second place, if a file holds it.
    pub fn also(mut self, origin: Origin, note: impl Into<String>) -> Self {
        if origin.source().is_some() {
            self.related.push(Label { origin, note: note.into(), spot: Spot::Value });
        }
        self
    }

    /// Offers a fix, unless the value is written where nothing can edit it.
    pub fn with(self, fix: impl Into<Option<Fix>>) -> Self {
        Self { fix: fix.into().filter(Fix::is_possible), ..self }
    }

    /// Offers to write another value, which keeps the evident meaning.
    pub fn respell(self, value: impl Into<Value>) -> Self {
        let fix = Fix::set(self.primary.origin.clone(), value, true);
        self.with(fix)
    }

    /// Offers to write another value, which is a choice that the user must opt in to.
    pub fn choose(self, value: impl Into<Value>) -> Self {
        let fix = Fix::set(self.primary.origin.clone(), value, false);
        self.with(fix)
    }

    /// Offers to remove the key or flag.
    pub fn removable(self, safe: bool) -> Self {
        let fix = Fix::remove(self.primary.origin.clone(), safe);
        self.with(fix)
    }

    /// Moves a finding inside an inline config to the value that holds that config, which is all that can be shown.
    pub fn leave_inline_config(&mut self) {
        if let Holder::Inline(outer) = self.primary.origin.holder.clone() {
            self.message = format!("in {}, {}", outer.subject(), self.message);
            self.primary = Label { origin: (*outer).clone(), note: String::new(), spot: Spot::Value };
        }
    }
}
