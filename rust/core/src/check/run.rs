//! Runs the registry's rules on whatever each of them looks at.

use std::cell::LazyCell;

use smallvec::SmallVec;

use super::findings::under_either;
use super::fix::mark_unsafe_fixes;
use super::releases::Judge;
use super::{CheckOptions, Collected, Report, Scope, rules};
use crate::finding::{Finding, Holder, Severity, Unchecked};
use crate::launch::{DeepSpeedConfig, Input, Launch};
use crate::libraries::deepspeed::Settings;

/// Some of the rules that need only a DeepSpeed config: a flag for each place in their list.
#[derive(Clone, Copy, Debug)]
pub(super) struct RuleSet([bool; Self::ROOM]);

impl RuleSet {
    pub const ROOM: usize = 80;
    pub const ALL: Self = Self([true; Self::ROOM]);
    const NONE: Self = Self([false; Self::ROOM]);
}

pub fn check_input(input: &Input, options: &CheckOptions) -> Report {
    check_input_by(RuleSet::ALL, input, options)
}

/// As [`check_input`], where the other rules about a DeepSpeed config are known to find nothing.
pub(super) fn check_input_by(wanted: RuleSet, input: &Input, options: &CheckOptions) -> Report {
    let mut found = Collected::worded();
    for (rule, scope) in &rules::by_scope().input {
        if let Scope::Input(check) = scope {
            check(input, &mut found.for_rule(rule));
        }
    }
    for gap in input.trace.iter().flat_map(|trace| &trace.gaps) {
        let line = format!("line {} of {}", gap.place.line(), gap.place.source.path.display());
        found.unchecked.push(Unchecked::new(line, gap.reason.as_str()));
    }
    let mut judge = Judge::new(wanted, input, options);
    for launch in &input.launches {
        let Collected { findings, unchecked, .. } = judge.check(launch);
        found.add_findings(findings);
        found.unchecked.extend(unchecked);
    }
    Report::new(found, input, options)
}

pub(super) fn check_launch(wanted: RuleSet, launch: &Launch, options: &CheckOptions) -> Collected {
    let mut found = Collected::worded();
    let lists = rules::by_scope();
    let (of_parts, of_launch) = match launch.is_config_in_memory() {
        true => (&[][..], &lists.lone_config),
        false => (&lists.parts[..], &lists.launch),
    };
    for (rule, scope) in of_parts {
        let out = &mut found.for_rule(rule);
        match (scope, &launch.accelerate, &launch.trainer) {
            (Scope::File(check), ..) => launch.files.iter().for_each(|file| check(file, out)),
            (Scope::Accelerate(check), Some(launcher), _) => _ = check(launcher, out),
            (Scope::Trainer(check), _, Some(arguments)) => _ = check(arguments, out),
            _ => {}
        }
    }
    if let Some(config) = &launch.deepspeed {
        found.add_findings(check_deepspeed(wanted, config));
    }
    for (rule, scope) in of_launch {
        if let Scope::Launch(check) = scope {
            check(launch, options, &mut found.for_rule(rule));
        }
    }
    mark_unsafe_fixes(&mut found.findings, launch, options);
    let built_from = launch.deepspeed.as_ref().and_then(|config| config.built_from.as_ref());
    for finding in &mut found.findings {
        if let Some(section) = built_from.filter(|_| is_about_unwritten_value(finding)) {
            finding.primary.origin = section.clone();
        }
        finding.leave_inline_config();
    }
    found
}

fn check_deepspeed(wanted: RuleSet, config: &DeepSpeedConfig) -> Vec<Finding> {
    let under = |settings: &Settings| {
        let mut found = Collected::worded();
        check_settings_by(wanted, settings, &mut found);
        // Advice on a value that Accelerate supplies is of no use, since the user has no place to write it.
        found
            .findings
            .retain(|finding| finding.severity == Severity::Error || !is_about_unwritten_value(finding));
        (settings.host(), found.findings)
    };
    match config.under_hosts.as_slice() {
        [likelier, other] => under_either(under(likelier), under(other)),
        hosts => under(&hosts[0]).1,
    }
}

fn is_about_unwritten_value(finding: &Finding) -> bool {
    matches!(finding.primary.origin.holder, Holder::Library(_))
}

/// Runs every rule that needs only the DeepSpeed config.
pub fn check_settings(settings: &Settings, found: &mut Collected) {
    check_settings_by(RuleSet::ALL, settings, found);
}

/// Runs some of those rules, and gives the ones that have more to say than a count can hold.
pub(super) fn check_settings_by(wanted: RuleSet, settings: &Settings, found: &mut Collected) -> RuleSet {
    let unusual = LazyCell::new(|| {
        let mut entries = SmallVec::<[_; 32]>::new();
        entries.extend(settings.entries().iter().filter(|entry| !settings.is_plain(entry)));
        entries
    });
    let mut unfinished = RuleSet::NONE;
    for (place, (rule, scope)) in rules::by_scope().deepspeed.iter().enumerate().take(RuleSet::ROOM) {
        if !wanted.0[place] {
            continue;
        }
        let out = &mut found.for_rule(rule);
        match scope {
            Scope::DeepSpeedEntry(check) => check(settings, &unusual, out),
            Scope::DeepSpeed(check) => _ = check(settings, out),
            _ => {}
        }
        unfinished.0[place] = found.take_has_more();
    }
    unfinished
}
