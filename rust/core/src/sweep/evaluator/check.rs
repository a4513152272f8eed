//! The checker, cut into pieces that each read few axes.

use super::Refusal;
use crate::check::{Collected, Scope, rules};
use crate::libraries::deepspeed::Settings;
use crate::sweep::Sweep;
use crate::sweep::cursor::AxisSet;

#[derive(Clone, Copy)]
pub(super) enum Check {
    /// Every rule for entries, on this entry.
    Entry(usize),
    /// The rule for the whole config that has this place in [`rules::deepspeed_scopes`].
    Config(usize),
}

impl Check {
    pub fn all(settings: &Settings) -> impl Iterator<Item = Self> {
        let scopes = rules::deepspeed_scopes().iter().enumerate();
        let whole = scopes.filter(|(_, (_, scope))| matches!(scope, Scope::DeepSpeed(_)));
        (0..settings.entries().len()).map(Self::Entry).chain(whole.map(|(place, _)| Self::Config(place)))
    }

    /// The first rule that gives an error and is not silenced, and the axes that were read to find it.
    pub fn run(self, settings: &Settings, sweep: &Sweep) -> (Refusal, AxisSet) {
        let (scopes, mut found) = (rules::deepspeed_scopes(), Collected::counted());
        let mut places = match self {
            Self::Entry(_) => 0..scopes.len(),
            Self::Config(place) => place..place + 1,
        };
        let first = places.find(|place| {
            let (rule, scope) = scopes[*place];
            match (self, scope) {
                (Self::Entry(entry), Scope::DeepSpeedEntry(check)) => {
                    check(settings, &settings.entries()[entry], &mut found.for_rule(rule))
                }
                (Self::Config(_), Scope::DeepSpeed(check)) => check(settings, &mut found.for_rule(rule)),
                _ => return false,
            };
            found.take_error_count() > 0 && !sweep.ignores(rule.name)
        });
        (first.map_or(Refusal::NONE, |place| Refusal(place as u8)), settings.take_marks_read())
    }
}
