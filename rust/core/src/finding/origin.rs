//! Where a value comes from.

use std::fmt;
use std::sync::Arc;

use crate::path::KeyPath;
use crate::read::Document;
use crate::shell::Place;
use crate::source::Source;
use crate::text::brief;
use crate::value::Text;

/// A config file, with the place of each key if it could be parsed.
#[derive(Debug)]
pub struct KeyedFile {
    pub source: Arc<Source>,
    pub document: Option<Arc<Document>>,
}

/// A flag or a variable of a script.
#[derive(Debug)]
pub struct ScriptText {
    /// The flag's name, or whatever is best shown for it.
    pub name: Place,
    /// Its value, at the assignment if it comes through a variable. A flag may have none.
    pub value: Option<Place>,
    /// The name is written out at its place and serves nothing else, so a fix may change it there.
    pub name_is_editable: bool,
    /// The same for the value.
    pub value_is_editable: bool,
    /// The flag with its value, if that is one stretch of text that can be removed.
    pub whole: Option<Place>,
}

/// What holds a value.
#[derive(Clone, Debug, Default)]
pub enum Holder {
    /// A config that the caller passed as a mapping.
    #[default]
    Mapping,
    File(Arc<KeyedFile>),
    Script(Arc<ScriptText>),
    /// A config that is itself the text of another value.
    Inline(Arc<Origin>),
    /// A keyword or flag given to trainconf.
    Caller,
    /// Nobody wrote the value: this library supplies it.
    Library(&'static str),
}

/// Where a value is written, or would be if it were set.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub holder: Holder,
    /// The key within a config, or else the name of the flag or keyword.
    pub path: KeyPath,
    /// The value is computed from what is written there, so a fix cannot write it back.
    pub is_derived: bool,
}

/// What a message calls a value: its key or flag, or else the whole that holds it.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a>(&'a Origin);

impl ScriptText {
    /// A stretch of a script that is only pointed at.
    pub fn at(place: Place) -> Self {
        Self { name: place, value: None, name_is_editable: false, value_is_editable: false, whole: None }
    }

    pub(super) fn editable_value(&self) -> Option<&Place> {
        self.value.as_ref().filter(|_| self.value_is_editable)
    }
}

impl Origin {
    /// The whole of what a holder holds.
    pub fn top(holder: Holder) -> Self {
        Self::new(holder, KeyPath::root())
    }

    pub fn new(holder: Holder, path: impl Into<KeyPath>) -> Self {
        Self { holder, path: path.into(), is_derived: false }
    }

    /// A stretch of a script. `name` is the path of a finding about it, and may be empty.
    pub fn in_script(place: Place, name: &str) -> Self {
        let path = if name.is_empty() { KeyPath::root() } else { KeyPath::root().child(name) };
        Self::new(Holder::Script(Arc::new(ScriptText::at(place))), path)
    }

    /// The origin of a value that is computed from this one.
    pub fn derived(self) -> Self {
        Self { is_derived: true, ..self }
    }

    /// A keyword given to trainconf.
    pub fn caller(keyword: &'static str) -> Self {
        Self::new(Holder::Caller, KeyPath::from_iter([Text::new_static(keyword)]))
    }

    /// Another key of the same holder.
    pub fn at(&self, path: impl Into<KeyPath>) -> Self {
        Self::new(self.holder.clone(), path)
    }

    pub fn child(&self, name: impl Into<Text>) -> Self {
        self.at(self.path.child(name))
    }

    /// Another key of the same section.
    pub fn sibling(&self, name: impl Into<Text>) -> Self {
        self.at(self.path.parent().child(name))
    }

    /// The file that holds the value, if one does.
    pub fn source(&self) -> Option<&Arc<Source>> {
        match &self.holder {
            Holder::File(file) => Some(&file.source),
            Holder::Script(text) => Some(&text.name.source),
            Holder::Inline(outer) => outer.source(),
            Holder::Mapping | Holder::Caller | Holder::Library(_) => None,
        }
    }

    /// The text to point at: the value, or else its name. A key that is absent gets its nearest section.
    pub fn place(&self, of_value: bool) -> Option<Place> {
        match &self.holder {
            Holder::File(file) => {
                let span = file.document.as_ref().map(|document| document.span_of(&self.path, of_value));
                Some(Place { source: Arc::clone(&file.source), span: span.unwrap_or(0..0) })
            }
            Holder::Script(text) => {
                Some(text.value.as_ref().filter(|_| of_value).unwrap_or(&text.name).clone())
            }
            Holder::Inline(outer) => outer.place(true),
            Holder::Mapping | Holder::Caller | Holder::Library(_) => None,
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject(self)
    }

    /// Whether the value is a flag or a variable of a script.
    pub fn is_in_script(&self) -> bool {
        matches!(self.holder, Holder::Script(_))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A path of fewer bytes is never cut short, so it needs no copy.
        const SHORT: usize = 100;
        let Origin { path, .. } = self.0;
        match path.steps().iter().map(|step| step.len() + 1).sum() {
            0 if self.0.is_in_script() => f.write_str("the command"),
            0 => f.write_str("the config"),
            1..SHORT => path.fmt(f),
            _ => f.write_str(&brief(&path.to_string())),
        }
    }
}
