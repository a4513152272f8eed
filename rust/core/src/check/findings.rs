//! Where rules put what they find.

use std::cell::Cell;

use foldhash::HashSet;

use super::Rule;
use crate::finding::{Finding, Severity, Unchecked};
use crate::libraries::deepspeed::Host;
use crate::path::KeyPath;

/// What a number of rules have found.
#[derive(Debug, Default)]
pub struct Collected {
    /// Findings are kept, not only counted.
    is_worded: bool,
    errors: usize,
    /// A rule has more to say than a count can hold.
    has_more: Cell<bool>,
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
}

/// One rule's way into a [`Collected`]. Rules pass closures, so that a sweep can count errors without wording them.
#[derive(Debug)]
pub struct Findings<'a> {
    rule: &'static Rule,
    into: &'a mut Collected,
}

impl Collected {
    /// Keeps every finding.
    pub fn worded() -> Self {
        Self { is_worded: true, ..Self::default() }
    }

    /// Keeps only the number of errors.
    pub fn counted() -> Self {
        Self::default()
    }

    #[inline]
    pub fn for_rule(&mut self, rule: &'static Rule) -> Findings<'_> {
        Findings { rule, into: self }
    }

    pub(super) fn add_findings(&mut self, findings: Vec<Finding>) {
        if self.findings.is_empty() { self.findings = findings } else { self.findings.extend(findings) }
    }

    /// The number of errors added since the last call.
    #[inline]
    pub fn take_error_count(&mut self) -> usize {
        std::mem::take(&mut self.errors)
    }

    /// Whether, since the last call, a rule has found anything or has asked whether to look for advice.
    #[inline]
    pub(super) fn take_has_more(&mut self) -> bool {
        self.has_more.take()
    }
}

impl Findings<'_> {
    /// Whether warnings and notes are kept. If not, a rule that gives no error need not run.
    #[inline]
    pub fn wants_advice(&self) -> bool {
        self.into.has_more.set(true);
        self.into.is_worded
    }

    #[inline]
    pub fn add(&mut self, severity: Severity, finding: impl FnOnce() -> Finding) {
        self.into.errors += usize::from(severity == Severity::Error);
        self.into.has_more.set(true);
        if self.into.is_worded {
            self.word(severity, finding);
        }
    }

    /// Most of a rule's code is its wording. Kept apart, it leaves the tests of all rules close together in memory.
    #[cold]
    #[inline(never)]
    fn word(&mut self, severity: Severity, finding: impl FnOnce() -> Finding) {
        self.into.findings.push(Finding { rule: self.rule.name, severity, ..finding() });
    }

    #[inline]
    pub fn error(&mut self, finding: impl FnOnce() -> Finding) {
        self.add(Severity::Error, finding);
    }

    #[inline]
    pub fn warning(&mut self, finding: impl FnOnce() -> Finding) {
        self.add(Severity::Warning, finding);
    }

    #[inline]
    pub fn note(&mut self, finding: impl FnOnce() -> Finding) {
        self.add(Severity::Note, finding);
    }

    /// Says that something could not be looked at.
    pub fn unchecked(&mut self, what: Unchecked) {
        self.into.has_more.set(true);
        self.into.unchecked.push(what);
    }
}

/// Joins the findings under two possible hosts. An error under one alone becomes a warning that names it.
pub(super) fn under_either(likelier: (Host, Vec<Finding>), other: (Host, Vec<Finding>)) -> Vec<Finding> {
    let is_error = |finding: &Finding| finding.severity == Severity::Error;
    let errors = |findings: &[Finding]| -> HashSet<KeyPath> {
        findings.iter().filter(|finding| is_error(finding)).map(|finding| finding.path().clone()).collect()
    };
    let (first, second) = (errors(&likelier.1), errors(&other.1));
    let softened = |host: Host, mut finding: Finding| {
        if is_error(&finding) && !(first.contains(finding.path()) && second.contains(finding.path())) {
            finding.severity = Severity::Warning;
            finding.message = format!("{}; this fails if the host is {host}", finding.message);
        }
        finding
    };
    let only_other =
        other.1.into_iter().filter(|finding| is_error(finding) && !first.contains(finding.path()));
    let joined = likelier.1.into_iter().map(|finding| softened(likelier.0, finding));
    joined.chain(only_other.map(|finding| softened(other.0, finding))).collect()
}
