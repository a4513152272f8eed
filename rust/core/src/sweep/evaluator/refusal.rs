//! Why a point is no run, as one byte.

use crate::check::rules::launch::will_not_fit;
use crate::check::{Rule, rules};
use crate::finding::{Finding, Severity};

/// Why a point is no run. Of several reasons, the one with the lowest number is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::sweep) struct Refusal(pub u8);

impl Refusal {
    // Lower numbers are places in `rules::all`.
    pub const CONSTRAINT: Self = Self(252);
    /// A constraint cannot be evaluated, which stops the sweep.
    pub const UNDECIDED: Self = Self(253);
    pub const WILL_NOT_FIT: Self = Self(254);
    pub const NONE: Self = Self(255);

    /// The refusal for an error of a rule.
    pub fn for_rule(name: &str) -> Self {
        let place =
            rules::all().position(|rule| rule.name == name).and_then(|place| u8::try_from(place).ok());
        place.map(Self).filter(|own| *own < Self::CONSTRAINT).expect("there are fewer than 252 rules")
    }

    /// What a finding does to its point.
    pub fn for_finding(finding: &Finding) -> Self {
        match finding.severity {
            Severity::Error => Self::for_rule(finding.rule),
            Severity::Warning if finding.rule == will_not_fit::RULE.name => Self::WILL_NOT_FIT,
            _ => Self::NONE,
        }
    }

    /// The rule behind it, unless it is a constraint's.
    pub fn rule(self) -> Option<&'static Rule> {
        if self == Self::WILL_NOT_FIT { Some(&will_not_fit::RULE) } else { rules::all().nth(self.0.into()) }
    }
}

impl Default for Refusal {
    fn default() -> Self {
        Self::NONE
    }
}
