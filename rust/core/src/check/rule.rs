//! What a rule is.

use super::{Findings, ParsedFile};
use crate::libraries::deepspeed::Settings;
use crate::schema::Entry;

/// What a rule looks at. A rule that returns `None` has met a value that is bad or not filled, and has no verdict.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// The text of a file.
    File(fn(&ParsedFile, &mut Findings)),
    /// Each key that the config sets, in turn. It may be spared those that are [`Settings::is_plain`].
    Entry(fn(&Settings, &Entry, &mut Findings) -> Option<()>),
    /// The settings as a whole.
    Config(fn(&Settings, &mut Findings) -> Option<()>),
    /// Something more, which the code that has it passes to the rule.
    Special,
}

/// One kind of fault.
#[derive(Debug)]
pub struct Rule {
    /// Its name, which never changes.
    pub name: &'static str,
    /// The lines of its doc comment.
    pub lines: &'static [&'static str],
    /// What it looks at.
    pub scope: Scope,
}

impl Rule {
    /// The first line of the explanation.
    pub fn summary(&self) -> &'static str {
        self.lines[0].trim()
    }

    /// The whole explanation, as Markdown.
    pub fn explanation(&self) -> String {
        self.lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }
}

/// Declares a file's `RULE`. Its doc comment is what `trainconf explain` and docs/rules.md show.
macro_rules! rule {
    ($(#[doc = $line:literal])+ $name:literal, $($scope:tt)+) => {
        $(#[doc = $line])+
        pub static RULE: $crate::check::Rule =
            $crate::check::Rule { name: $name, lines: &[$($line),+], scope: $crate::check::Scope::$($scope)+ };
    };
}
