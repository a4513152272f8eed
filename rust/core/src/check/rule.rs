//! What a rule is.

use super::{CheckOptions, Findings};
use crate::launch::{Input, Launch, ParsedFile};
use crate::libraries::{accelerate, deepspeed, transformers};
use crate::schema::Entry;

/// What a rule looks at. No scope reaches the disk: all files have been read by the time that rules run.
///
/// A rule that returns `None` has met a value that is bad or not known, and has no verdict.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// What the caller handed over, as a whole.
    Input(fn(&Input, &mut Findings) -> Option<()>),
    /// The text of each config file.
    File(fn(&ParsedFile, &mut Findings)),
    /// Each key that the DeepSpeed config sets. It may be spared valid numbers and flags under current keys.
    /// A rule's function takes one entry, and `rule!` puts the loop around it.
    DeepSpeedEntry(fn(&deepspeed::Settings, &[&Entry], &mut Findings)),
    /// The DeepSpeed config, under each possible host.
    DeepSpeed(fn(&deepspeed::Settings, &mut Findings) -> Option<()>),
    /// The file and flags of `accelerate launch`.
    Accelerate(fn(&accelerate::Launcher, &mut Findings) -> Option<()>),
    /// The Trainer's arguments.
    Trainer(fn(&transformers::Arguments, &mut Findings) -> Option<()>),
    /// Several parts of a launch together, or a launch and what the caller asks of it.
    Launch(fn(&Launch, &CheckOptions, &mut Findings) -> Option<()>),
}

/// One kind of fault.
#[derive(Debug)]
pub struct Rule {
    /// Its name, which never changes.
    pub name: &'static str,
    /// The lines of its doc comment.
    pub lines: &'static [&'static str],
    /// Where the fault can show, with a function for each.
    pub scopes: &'static [Scope],
}

impl Rule {
    /// The first line of the explanation.
    pub fn summary(&self) -> &'static str {
        self.lines[0].trim()
    }

    /// The whole explanation with its examples, as Markdown.
    pub fn explanation(&self) -> String {
        let lines: Vec<_> = self.lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        lines.join("\n") + &super::example::markdown(self.name)
    }
}

macro_rules! scope {
    (DeepSpeedEntry, $check:expr) => {
        $crate::check::Scope::DeepSpeedEntry(|settings, entries, out| {
            entries.iter().for_each(|entry| _ = $check(settings, entry, out))
        })
    };
    ($scope:ident, $check:expr) => {
        $crate::check::Scope::$scope($check)
    };
}

/// Declares a file's `RULE`. Its doc comment is what `trainconf explain` and docs/rules.md show,
/// before its examples in `data/rule_examples.txt`.
macro_rules! rule {
    ($(#[doc = $line:literal])+ $name:literal, $($scope:ident($check:expr)),+) => {
        $(#[doc = $line])+
        pub static RULE: $crate::check::Rule = $crate::check::Rule {
            name: $name,
            lines: &[$($line),+],
            scopes: &[$(scope!($scope, $check)),+],
        };
    };
}

/// Declares a folder's `RULES`: those of these files, in this order.
macro_rules! rules {
    ($($module:ident),+ $(,)?) => {
        pub(in crate::check) static RULES: &[&$crate::check::Rule] = &[$(&$module::RULE),+];
    };
}
