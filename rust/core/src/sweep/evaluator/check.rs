//! The checker, cut into pieces that each read few axes.

use std::sync::LazyLock;

use super::Refusal;
use super::point_settings::PointSettings;
use crate::check::rules::launch::will_not_fit;
use crate::check::{Collected, Rule, Scope, rules};
use crate::sweep::Sweep;
use crate::sweep::cursor::{AxisSet, Cursor};

type Scoped = (Refusal, &'static Rule, Scope);

/// Every rule with each of its scopes, in the order of their refusals. The budget has a turn of its own.
static SCOPES: LazyLock<Vec<Scoped>> = LazyLock::new(|| {
    let scopes = rules::scopes().filter(|(rule, _)| rule.name != will_not_fit::RULE.name);
    scopes.map(|(rule, scope)| (Refusal::for_rule(rule.name), rule, scope)).collect()
});

static FOR_ENTRIES: LazyLock<Vec<Scoped>> = LazyLock::new(|| {
    SCOPES.iter().filter(|(.., scope)| matches!(scope, Scope::DeepSpeedEntry(_))).copied().collect()
});

#[derive(Clone)]
pub(super) enum Check {
    /// Every rule for entries, on this entry.
    Entry(usize),
    /// A rule for the whole DeepSpeed config.
    Config(&'static Scoped),
    /// Rules for the Trainer's arguments or the whole launch.
    Launch(Vec<Scoped>),
}

impl Check {
    pub fn all(point: &mut PointSettings, sweep: &Sweep, cursor: &Cursor) -> Vec<Self> {
        let mut checks: Vec<_> = (0..point.for_rules(cursor).entries().len()).map(Self::Entry).collect();
        let mut together = Vec::new();
        for scoped in SCOPES.iter() {
            match scoped.2 {
                Scope::DeepSpeed(_) => checks.push(Self::Config(scoped)),
                Scope::Trainer(_) | Scope::Launch(_) if sweep.has_trainer() => {
                    // Most of these read no axis but those whose reads are not recorded, and can share one cache.
                    let alone = Self::Launch(vec![*scoped]);
                    match alone.run(point, sweep, cursor).1 & !point.unrecorded {
                        0 => together.push(*scoped),
                        _ => checks.push(alone),
                    }
                }
                _ => {}
            }
        }
        checks.extend((!together.is_empty()).then_some(Self::Launch(together)));
        checks
    }

    /// The first rule that gives an error and is not silenced, and the axes that were read to find it.
    pub fn run(&self, point: &mut PointSettings, sweep: &Sweep, cursor: &Cursor) -> (Refusal, AxisSet) {
        point.for_rules(cursor);
        let (launch, settings, mut found) = (point.launch(), point.settings(), Collected::counted());
        let (scopes, unrecorded) = match self {
            Self::Entry(_) => (FOR_ENTRIES.as_slice(), 0),
            Self::Config(scoped) => (std::slice::from_ref(*scoped), 0),
            Self::Launch(scopes) => (scopes.as_slice(), point.unrecorded),
        };
        let first = scopes.iter().find(|(refusal, rule, scope)| {
            let out = &mut found.for_rule(rule);
            match (self, scope) {
                (Self::Entry(entry), Scope::DeepSpeedEntry(check)) => {
                    check(settings, &[&settings.entries()[*entry]], out);
                    None
                }
                (_, Scope::DeepSpeed(check)) => check(settings, out),
                (_, Scope::Trainer(check)) => {
                    launch.trainer.as_ref().and_then(|arguments| check(arguments, out))
                }
                (_, Scope::Launch(check)) => check(launch, &point.without_budget, out),
                _ => None,
            };
            found.take_error_count() > 0
                && !sweep.ignores(rule.name)
                && (launch.releases.all().all(|chosen| chosen.release.is_known())
                    || is_reported(*refusal, sweep, cursor))
        });
        (first.map_or(Refusal::NONE, |(refusal, ..)| *refusal), point.take_reads() | unrecorded)
    }
}

/// Under a release that is not known, `check` makes warnings of some errors, so it has the last word.
#[cold]
fn is_reported(refusal: Refusal, sweep: &Sweep, cursor: &Cursor) -> bool {
    let report = sweep.point_at(0, &cursor.positions()).and_then(|point| sweep.report(&point));
    report.is_ok_and(|report| report.findings.iter().any(|finding| Refusal::for_finding(finding) == refusal))
}

/// Whether the budget admits the point, by the rule that `check` has for it, and the axes that were read.
/// `is_doubted` is set if it does so without being sure.
pub(super) fn test_budget(
    point: &mut PointSettings,
    sweep: &Sweep,
    cursor: &Cursor,
    is_doubted: &mut bool,
) -> (Refusal, AxisSet) {
    let (options, rule) = (&sweep.options().check, &will_not_fit::RULE);
    if options.budget.is_none() || sweep.ignores(rule.name) {
        return (Refusal::NONE, 0);
    }
    point.for_rules(cursor);
    let mut found = Collected::worded();
    for scope in rule.scopes {
        if let Scope::Launch(check) = scope {
            check(point.launch(), options, &mut found.for_rule(rule));
        }
    }
    *is_doubted |= !found.unchecked.is_empty();
    let refusal = found.findings.iter().map(Refusal::for_finding).min().unwrap_or_default();
    (refusal, point.take_reads() | point.unrecorded)
}
