//! Cures for findings, as changes to the text of whichever file holds the value.

use std::sync::Arc;

use super::{Holder, Origin, Place, ScriptText};
use crate::edit::{self, Edit};
use crate::read::{Reader, Span, parse};
use crate::source::{Encoding, Source};
use crate::value::Value;

/// A cure for a finding. It changes one file, or the mapping that the caller passed.
#[derive(Clone, Debug)]
pub struct Fix {
    /// What it does, in a few words.
    pub title: String,
    /// It never changes what a working launch does. Otherwise it chooses a value, or switches on what was ignored.
    pub safe: bool,
    /// The file that it changes; none for a mapping.
    pub source: Option<Arc<Source>>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Changes keys and values of a config. In a file, its comments and layout are kept.
    Edits(Vec<Edit>),
    /// Replaces stretches of a script.
    Text(Vec<TextEdit>),
    /// Rewrites the file as strict JSON.
    StrictJson,
    /// Removes the overridden occurrences of repeated keys.
    DropDuplicates,
    /// Saves the file as plain UTF-8.
    Utf8,
    /// The value is written where no edit can reach it.
    Impossible,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextEdit {
    pub span: Span,
    pub replacement: String,
}

impl Fix {
    /// A change to the config that holds `origin`.
    pub fn in_config(origin: &Origin, title: impl Into<String>, safe: bool, change: Change) -> Self {
        let is_editable = matches!(origin.holder, Holder::Mapping | Holder::File(_)) && !origin.is_derived;
        let change = if is_editable { change } else { Change::Impossible };
        Self { title: title.into(), safe, source: origin.source().cloned(), change }
    }

    /// Replaces a stretch of a script.
    pub fn replace_text(
        place: &Place,
        replacement: impl Into<String>,
        title: impl Into<String>,
        safe: bool,
    ) -> Self {
        let edit = TextEdit { span: place.span.clone(), replacement: replacement.into() };
        Self {
            title: title.into(),
            safe,
            source: Some(Arc::clone(&place.source)),
            change: Change::Text(vec![edit]),
        }
    }

    pub fn set(origin: Origin, value: impl Into<Value>, safe: bool) -> Self {
        let value = value.into();
        let title = format!("set {origin} to {value}");
        match editable_flag(&origin).and_then(ScriptText::editable_value).zip(bare_word(&value)) {
            Some((place, word)) => Self::replace_text(place, word, title, safe),
            None => Self::in_config(
                &origin,
                title,
                safe,
                Change::Edits(vec![Edit::Set(origin.path.clone(), value)]),
            ),
        }
    }

    pub fn remove(origin: Origin, safe: bool) -> Self {
        let title = format!("remove {origin}");
        match editable_flag(&origin).and_then(|flag| flag.whole.as_ref()) {
            Some(whole) => Self::replace_text(&with_its_space(whole), "", title, safe),
            None => {
                Self::in_config(&origin, title, safe, Change::Edits(vec![Edit::Remove(origin.path.clone())]))
            }
        }
    }

    /// Renames a flag, or renames or moves a key within its config.
    pub fn relocate(from: Origin, to: Origin, safe: bool) -> Self {
        let title = if from.path.steps_above() == to.path.steps_above() {
            ["rename it to ", to.path.name()].concat()
        } else {
            format!("move it to {to}")
        };
        match editable_flag(&from).filter(|flag| flag.name_is_editable) {
            Some(flag) => Self::replace_text(&flag.name, to.path.name(), title, safe),
            None => Self::in_config(
                &from,
                title,
                safe,
                Change::Edits(vec![Edit::Move(from.path.clone(), to.path)]),
            ),
        }
    }

    pub fn is_possible(&self) -> bool {
        self.change != Change::Impossible
    }
}

impl Change {
    /// The file with this change made, or `None` if that cannot be done or changes nothing.
    pub fn applied_to(&self, source: &Source) -> Option<Source> {
        let reader = || match source.meant_reader() {
            Reader::MeantJson if parse(&source.text, Reader::MeantJson).is_err() => Reader::Hjson,
            meant => meant,
        };
        let mut changed = source.with_text(match self {
            Self::Edits(edits) => edit::rewrite(&source.text, reader(), edits).ok()?,
            Self::Text(edits) => spliced(&source.text, edits)?,
            Self::StrictJson => edit::strict_json(&source.text).ok()?,
            Self::DropDuplicates => edit::drop_duplicates(&source.text, reader()).ok()?,
            Self::Utf8 => source.text.clone(),
            Self::Impossible => return None,
        });
        if *self == Self::Utf8 {
            changed.encoding = Encoding::Utf8;
        }
        (changed.text != source.text || changed.encoding != source.encoding).then_some(changed)
    }
}

/// The text with the edits made, unless two of them overlap.
fn spliced(text: &str, edits: &[TextEdit]) -> Option<String> {
    let mut edits: Vec<&TextEdit> = edits.iter().collect();
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        out.extend([text.get(copied..edit.span.start)?, &edit.replacement]);
        copied = edit.span.end;
    }
    out.push_str(text.get(copied..)?);
    Some(out)
}

fn editable_flag(origin: &Origin) -> Option<&ScriptText> {
    match &origin.holder {
        Holder::Script(flag) if !origin.is_derived => Some(flag),
        _ => None,
    }
}

/// A value as a word that the shell reads alike inside and outside any quotes.
fn bare_word(value: &Value) -> Option<String> {
    let word = value.as_text().map_or_else(|| value.to_string(), str::to_owned);
    let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+.,/:".contains(&byte);
    (value.depth() == 0 && !value.is_null() && !word.is_empty() && word.bytes().all(is_bare)).then_some(word)
}

/// A flag with the blanks before it, and with the line break too if it has a continued line to itself.
fn with_its_space(flag: &Place) -> Place {
    let before = flag.source.text[..flag.span.start].trim_end_matches([' ', '\t']);
    let before = before.strip_suffix("\\\n").map_or(before, |rest| rest.trim_end_matches([' ', '\t']));
    Place { source: Arc::clone(&flag.source), span: before.len()..flag.span.end }
}
