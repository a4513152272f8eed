//! The checker, cut into pieces that each read few axes.

use super::Refusal;
use crate::check::{Findings, Rule, Scope, rules};
use crate::finding::{Finding, Severity};
use crate::libraries::deepspeed::Settings;
use crate::sweep::Sweep;
use crate::sweep::cursor::Dials;

#[derive(Clone, Copy)]
pub(super) enum Check {
    /// Every rule for entries, on this given entry.
    Entry(usize),
    /// This rule for the whole config.
    Config(&'static Rule),
}

impl Check {
    pub fn all(settings: &Settings) -> impl Iterator<Item = Self> {
        let whole = rules::DEEPSPEED.iter().filter(|rule| matches!(rule.scope, Scope::Config(_)));
        (0..settings.entries().len()).map(Self::Entry).chain(whole.copied().map(Self::Config))
    }

    /// The first rule that gives an error and is not silenced, and the dials that were read to find it.
    pub fn run(self, settings: &Settings, sweep: &Sweep) -> (Refusal, Dials) {
        let mut counted = Findings::counted();
        self.report(settings, &mut counted);
        let reads = settings.take_marks_read();
        if counted.take_error_count() == 0 {
            return (Refusal::NONE, reads);
        }
        // A rule may report under another's name, which only a worded finding shows.
        let mut worded = Findings::worded();
        self.report(settings, &mut worded);
        settings.take_marks_read();
        let counts = |finding: &Finding| finding.severity == Severity::Error && !sweep.ignores(finding.rule);
        let place = |finding: Finding| rules::DEEPSPEED.iter().position(|rule| rule.name == finding.rule);
        let first = worded.into_list().into_iter().filter(counts).filter_map(place).min();
        (first.map_or(Refusal::NONE, |place| Refusal(place as u8)), reads)
    }

    fn report(self, settings: &Settings, out: &mut Findings) {
        match self {
            Self::Entry(entry) => {
                for rule in rules::DEEPSPEED {
                    if let Scope::Entry(check) = rule.scope {
                        check(settings, &settings.entries()[entry], out.under(rule));
                    }
                }
            }
            Self::Config(rule) => {
                if let Scope::Config(check) = rule.scope {
                    check(settings, out.under(rule));
                }
            }
        }
    }
}
