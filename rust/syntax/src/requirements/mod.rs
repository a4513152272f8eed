//! The files in which a Python project says which releases it needs. None of them is run.

mod conda;
mod lock;
mod pip;
mod pyproject;
mod setup;
mod wanted;

pub use wanted::{Range, Wanted};

use crate::error::Result;
use crate::read::Span;
use crate::source::Source;

/// What a file asks of one package.
#[derive(Clone, Debug)]
pub struct Requirement {
    /// The name as [`package_name`] spells it.
    pub package: String,
    pub wanted: Wanted,
    /// The extra, dependency group or Python variable that lists it. None if it is always installed.
    pub group: Option<String>,
    pub span: Span,
}

/// What one file says. Whatever is only for systems other than Linux is left out.
#[derive(Debug, Default)]
pub struct Requirements {
    pub listed: Vec<Requirement>,
    /// The files that `-r` and `-c` name.
    pub included: Vec<(String, Span)>,
    /// What stands in the place of a requirement and is none, each with the package that it starts with.
    pub unread: Vec<(String, Span)>,
}

impl Requirements {
    /// Reads a file as the kind that its name says. Any other name is taken for a file of pip's.
    pub fn of(source: &Source) -> Result<Self> {
        let mut found = Self::default();
        let ending = source.path.extension().unwrap_or_default().to_string_lossy();
        let name = source.path.file_name().unwrap_or_default().to_string_lossy();
        match &*ending {
            "toml" if name.starts_with("pylock.") => lock::read(&source.text, &mut found),
            "lock" if name.starts_with("Pipfile") => lock::read_pipenv(source, &mut found)?,
            "toml" => pyproject::read(source, &mut found)?,
            "yml" | "yaml" => conda::read(source, &mut found)?,
            "py" => setup::read_script(&source.text, &mut found),
            "cfg" => setup::read_config(&source.text, &mut found),
            "lock" if source.text.contains("[[package]]") => lock::read(&source.text, &mut found),
            _ => pip::read(&source.text, &mut found),
        }
        Ok(found)
    }

    fn add(&mut self, name: &str, wanted: Wanted, group: Option<&str>, span: Span) {
        self.listed.push(Requirement {
            package: package_name(name),
            wanted,
            group: group.map(Into::into),
            span,
        });
    }

    fn could_not_read(&mut self, text: &str, span: Span) {
        let name = split_name(text.trim()).map_or("", |(name, _)| name);
        self.unread.push((package_name(name), span));
    }
}

/// The one spelling of a package's name: lower case, with single hyphens between its words.
pub fn package_name(written: &str) -> String {
    let words: Vec<_> = written.trim().split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

/// The name that a text starts with, and the rest.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len());
    text.starts_with(|c: char| c.is_ascii_alphanumeric()).then(|| text.split_at(end))
}

/// Each line without its ending, with the byte where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some((start, line.trim_end_matches(['\r', '\n'])))
    })
}
