//! Findings, their fixes, and the list that rules add them to.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;

use super::Rule;
use crate::edit::Edit;
use crate::error::Fault;
use crate::libraries::deepspeed::{Host, Settings};
use crate::path::KeyPath;
use crate::read::{Document, Span};
use crate::schema::KeyId;
use crate::source::Source;
use crate::value::Value;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A setting without effect, or advice.
    Note,
    /// It runs, but very likely not as meant.
    Warning,
    /// The run fails.
    Error,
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

/// What a fix does.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Changes keys and values.
    Edits(Vec<Edit>),
    /// Rewrites the file as strict JSON.
    StrictJson,
    /// Removes the overridden occurrences of repeated keys.
    DropDuplicates,
    /// Saves the file as plain UTF-8.
    Utf8,
}

/// A cure for a finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    /// What it does, in a few words.
    pub title: String,
    /// It keeps the evident meaning. Otherwise it chooses a value, or switches on what was ignored.
    pub safe: bool,
    /// The change.
    pub change: Change,
}

impl Fix {
    /// Sets a value.
    pub fn set(path: KeyPath, value: impl Into<Value>, safe: bool) -> Self {
        let value = value.into();
        Self {
            title: format!("set {path} to {value}"),
            safe,
            change: Change::Edits(vec![Edit::Set(path, value)]),
        }
    }

    /// Removes a key.
    pub fn remove(path: KeyPath, safe: bool) -> Self {
        Self { title: format!("remove {path}"), safe, change: Change::Edits(vec![Edit::Remove(path)]) }
    }

    /// Renames or moves a key.
    pub fn relocate(from: KeyPath, to: KeyPath, safe: bool) -> Self {
        let title = if from.parent() == to.parent() {
            format!("rename it to {}", to.name())
        } else {
            format!("move it to {to}")
        };
        Self { title, safe, change: Change::Edits(vec![Edit::Move(from, to)]) }
    }
}

/// Something that a rule has found.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The rule's name.
    pub rule: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The key; the root for the whole file.
    pub path: KeyPath,
    /// What is wrong, and what follows from it.
    pub message: String,
    /// A cure.
    pub fix: Option<Fix>,
    /// The file that holds the key.
    pub source: Option<Arc<Source>>,
    /// The text to point at in that file.
    pub span: Option<Span>,
    /// Line and column, from 1.
    pub position: Option<(usize, usize)>,
    on_key: bool,
}

impl Finding {
    /// A finding about the value at a path.
    pub fn new(path: KeyPath, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            rule: "",
            severity: Severity::Error,
            path,
            message,
            fix: None,
            source: None,
            span: None,
            position: None,
            on_key: false,
        }
    }

    pub(super) fn undecodable(path: &Path, fault: Fault) -> Self {
        let source = Source::decode(path, b"").ok().map(Arc::new);
        Self { source, position: fault.position, ..Self::new(KeyPath::root(), fault.cause) }
    }

    /// Points at the key instead of its value.
    pub fn on_key(self) -> Self {
        Self { on_key: true, ..self }
    }

    /// Points at this text.
    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    /// Offers a fix.
    pub fn with(self, fix: impl Into<Option<Fix>>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    /// Offers to give the key another value, which keeps the evident meaning.
    pub fn respell(self, value: impl Into<Value>) -> Self {
        let fix = Fix::set(self.path.clone(), value, true);
        self.with(fix)
    }

    /// Offers to give the key another value, which is a choice that the user must opt in to.
    pub fn choose(self, value: impl Into<Value>) -> Self {
        let fix = Fix::set(self.path.clone(), value, false);
        self.with(fix)
    }

    /// Offers to remove the key.
    pub fn removable(self, safe: bool) -> Self {
        let fix = Fix::remove(self.path.clone(), safe);
        self.with(fix)
    }
}

impl Settings {
    /// A finding about a key, at its path as the config spells it.
    pub fn about(&self, id: KeyId, message: impl Into<String>) -> Finding {
        Finding::new(self.path(id), message)
    }
}

/// Where rules put their findings. They pass closures, so that a sweep can count errors without wording them.
#[derive(Debug)]
pub struct Findings {
    rule: &'static str,
    worded: bool,
    errors: usize,
    list: Vec<Finding>,
}

impl Findings {
    /// Keeps every finding.
    pub fn worded() -> Self {
        Self { rule: "", worded: true, errors: 0, list: Vec::new() }
    }

    /// Keeps only the number of errors.
    pub fn counted() -> Self {
        Self { worded: false, ..Self::worded() }
    }

    /// Names the rule of the findings that follow.
    #[inline]
    pub fn under(&mut self, rule: &'static Rule) -> &mut Self {
        self.rule = rule.name;
        self
    }

    /// Whether warnings and notes are kept. If not, a rule that gives no error need not run.
    #[inline]
    pub fn wants_advice(&self) -> bool {
        self.worded
    }

    /// Adds a finding.
    #[inline]
    pub fn add(&mut self, severity: Severity, finding: impl FnOnce() -> Finding) {
        self.errors += usize::from(severity == Severity::Error);
        if self.worded {
            self.list.push(Finding { rule: self.rule, severity, ..finding() });
        }
    }

    /// Adds an error.
    #[inline]
    pub fn error(&mut self, finding: impl FnOnce() -> Finding) {
        self.add(Severity::Error, finding);
    }

    /// Adds a warning.
    #[inline]
    pub fn warning(&mut self, finding: impl FnOnce() -> Finding) {
        self.add(Severity::Warning, finding);
    }

    /// Adds a note.
    #[inline]
    pub fn note(&mut self, finding: impl FnOnce() -> Finding) {
        self.add(Severity::Note, finding);
    }

    /// Adds findings that have their rule and severity already.
    pub fn extend(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.errors += usize::from(finding.severity == Severity::Error);
            self.list.push(finding);
        }
    }

    /// The number of errors added since the last call.
    #[inline]
    pub fn take_error_count(&mut self) -> usize {
        std::mem::take(&mut self.errors)
    }

    /// The findings.
    pub fn into_list(self) -> Vec<Finding> {
        self.list
    }

    /// Places the findings that have no file yet in this one.
    pub(super) fn locate(&mut self, source: &Arc<Source>, document: Option<&Document>) {
        for finding in self.list.iter_mut().filter(|finding| finding.source.is_none()) {
            let by_path =
                || document.map_or(0..0, |document| document.span_of(&finding.path, !finding.on_key));
            let span = finding.span.clone().unwrap_or_else(by_path);
            finding.position = Some(source.position(span.start));
            finding.span = Some(span);
            finding.source = Some(Arc::clone(source));
        }
    }

    /// Joins the findings under two possible hosts. An error under one alone becomes a warning that names it.
    pub(super) fn under_either(likelier: (Host, Self), other: (Host, Self)) -> Vec<Finding> {
        let errors = |findings: &Self| -> HashSet<KeyPath> {
            findings
                .list
                .iter()
                .filter(|finding| finding.severity == Severity::Error)
                .map(|finding| finding.path.clone())
                .collect()
        };
        let (first, second) = (errors(&likelier.1), errors(&other.1));
        let softened = |host: Host, mut finding: Finding| {
            if finding.severity == Severity::Error
                && !(first.contains(&finding.path) && second.contains(&finding.path))
            {
                finding.severity = Severity::Warning;
                finding.message = format!("this fails if the host is {host}: {}", finding.message);
            }
            finding
        };
        let only_other = other
            .1
            .list
            .into_iter()
            .filter(|finding| finding.severity == Severity::Error && !first.contains(&finding.path));
        let joined = likelier.1.list.into_iter().map(|finding| softened(likelier.0, finding));
        joined.chain(only_other.map(|finding| softened(other.0, finding))).collect()
    }
}
