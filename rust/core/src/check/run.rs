//! Runs the registry's rules on whatever each of them looks at.

use super::findings::under_either;
use super::fix::mark_unsafe_fixes;
use super::releases::Judge;
use super::{CheckOptions, Collected, Report, Scope, rules};
use crate::finding::{Finding, Holder, Severity, Unchecked};
use crate::launch::{DeepSpeedConfig, Input, Launch};
use crate::libraries::deepspeed::Settings;

pub fn check_input(input: &Input, options: &CheckOptions) -> Report {
    let mut found = Collected::worded();
    for (rule, scope) in rules::scopes() {
        if let Scope::Input(check) = scope {
            check(input, &mut found.for_rule(rule));
        }
    }
    for gap in input.trace.iter().flat_map(|trace| &trace.gaps) {
        let line = format!("line {} of {}", gap.place.line(), gap.place.source.path.display());
        found.unchecked.push(Unchecked::new(line, gap.reason.as_str()));
    }
    let mut judge = Judge::new(input, options);
    for launch in &input.launches {
        let Collected { findings, unchecked, .. } = judge.check(launch);
        found.findings.extend(findings);
        found.unchecked.extend(unchecked);
    }
    Report::new(found, input, options)
}

pub(super) fn check_launch(launch: &Launch, options: &CheckOptions) -> Collected {
    let mut found = Collected::worded();
    for (rule, scope) in rules::scopes() {
        let out = &mut found.for_rule(rule);
        match (scope, &launch.accelerate, &launch.trainer) {
            (Scope::File(check), ..) => launch.files.iter().for_each(|file| check(file, out)),
            (Scope::Accelerate(check), Some(launcher), _) => _ = check(launcher, out),
            (Scope::Trainer(check), _, Some(arguments)) => _ = check(arguments, out),
            _ => {}
        }
    }
    found.findings.extend(launch.deepspeed.iter().flat_map(check_deepspeed));
    for (rule, scope) in rules::scopes() {
        if let Scope::Launch(check) = scope {
            check(launch, options, &mut found.for_rule(rule));
        }
    }
    mark_unsafe_fixes(&mut found.findings, launch, options);
    let built_from = launch.deepspeed.as_ref().and_then(|config| config.built_from.as_ref());
    found.findings = (found.findings.into_iter())
        .map(|mut finding| {
            if let Some(section) = built_from.filter(|_| is_about_unwritten_value(&finding)) {
                finding.primary.origin = section.clone();
            }
            finding.outside_inline_config()
        })
        .collect();
    found
}

fn check_deepspeed(config: &DeepSpeedConfig) -> Vec<Finding> {
    let under = |settings: &Settings| {
        let mut found = Collected::worded();
        check_settings(settings, &mut found);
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
    let unusual: Vec<_> = settings.entries().iter().filter(|entry| !settings.is_plain(entry)).collect();
    for (rule, scope) in rules::deepspeed_scopes() {
        let out = &mut found.for_rule(rule);
        match scope {
            Scope::DeepSpeedEntry(check) => unusual.iter().for_each(|entry| _ = check(settings, entry, out)),
            Scope::DeepSpeed(check) => _ = check(settings, out),
            _ => {}
        }
    }
}
