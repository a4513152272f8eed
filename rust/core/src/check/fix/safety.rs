//! Takes the mark "safe" from each fix that could change what a working launch does.
//!
//! A rule marks a fix safe if it keeps the evident meaning. The rule sees only one host, though, and not what its edit
//! leads to. So here the edits are tried out, under every host that the launch may have.

use foldhash::HashMap;

use crate::check::{CheckOptions, Collected, check_settings, rules};
use crate::edit::{self, Edit};
use crate::finding::{Change, Finding, Fix, Holder, Severity};
use crate::launch::template::is_template;
use crate::launch::{DeepSpeedConfig, Launch};
use crate::libraries::deepspeed::{DEEPSPEED, Host, Settings, Target, effective, keys};
use crate::libraries::transformers::fill::{Fill, trainer_value};
use crate::schema::{KeyId, Release};
use crate::value::{Map, Value};

/// Groups of fixes are tried this many times under each host. Fixes that are still in doubt then count as unsafe.
const TRIES: usize = 128;

pub(in crate::check) fn mark_unsafe_fixes(findings: &mut [Finding], launch: &Launch, options: &CheckOptions) {
    if !findings.iter().any(|finding| finding.fix.as_ref().is_some_and(|fix| fix.safe)) {
        return;
    }
    for file in launch.files.iter().filter(|file| is_template(file)) {
        let is_in_file =
            |fix: &&mut Fix| fix.source.as_ref().is_some_and(|source| source.path == file.source.path);
        findings
            .iter_mut()
            .filter_map(|finding| finding.fix.as_mut())
            .filter(is_in_file)
            .for_each(|fix| fix.safe = false);
    }
    let Some(config) = &launch.deepspeed else { return };
    for host in possible_hosts(config, launch, options) {
        for index in harmful_under(host, findings, config, options.written_for(&DEEPSPEED)) {
            findings[index].fix.iter_mut().for_each(|fix| fix.safe = false);
        }
    }
}

/// A host that was only inferred rules out no other: the Trainer also runs a config without any `"auto"`.
fn possible_hosts(config: &DeepSpeedConfig, launch: &Launch, options: &CheckOptions) -> Vec<Host> {
    if options.launch.host.is_some() || launch.trainer.is_some() {
        config.under_hosts.iter().map(Settings::host).collect()
    } else if launch.accelerate.is_some() {
        vec![Host::Transformers, Host::Accelerate]
    } else {
        vec![Host::DeepSpeed, Host::Transformers, Host::Accelerate]
    }
}

/// The places in `findings` of the safe fixes to the DeepSpeed config that do harm under one host.
fn harmful_under(
    host: Host,
    findings: &[Finding],
    config: &DeepSpeedConfig,
    upgrade_from: Option<Release>,
) -> Vec<usize> {
    let likeliest = &config.under_hosts[0];
    let home = likeliest.origin_in_config(keys::ROOT);
    let file = home.source().map(|source| &source.path);
    let mut fixes: Vec<(usize, &[Edit])> = (findings.iter().enumerate())
        .filter_map(|(index, finding)| match finding.fix.as_ref()? {
            Fix { safe: true, change: Change::Edits(edits), source, .. }
                if source.as_ref().map(|source| &source.path) == file =>
            {
                Some((index, edits.as_slice()))
            }
            _ => None,
        })
        .collect();
    if fixes.is_empty() || !matches!(home.holder, Holder::Mapping | Holder::File(_)) {
        return Vec::new();
    }
    // Errors that the config has alone need no second count, and the cure of an error has to change something.
    let cures_own_error = |(index, _): &(usize, _)| {
        let Finding { rule, severity, .. } = findings[*index];
        severity == Severity::Error
            && rules::by_scope().launch.iter().all(|(other, _)| other.name != rule)
            && rules::by_scope().deepspeed.iter().any(|(other, _)| other.name == rule)
    };
    if config.under_hosts.len() == 1 && likeliest.host() == host && fixes.iter().all(cures_own_error) {
        return Vec::new();
    }
    let by_path = host == Host::DeepSpeed
        && (likeliest.is_read_by_path() || likeliest.host() != host && file.is_some());
    let before = Run::of(&config.config, Target { host, by_path, ..likeliest.target() });
    let older =
        upgrade_from.map(|release| Run::of(&config.config, Target { release, ..before.settings.target() }));
    if before.errors > 0 {
        // A host under which the config fails worse than under the likeliest, in either release, is not the real one.
        let is_ruled_out = config.under_hosts.iter().all(|settings| settings.host() != host)
            && older.as_ref().is_none_or(|older| older.errors > 0)
            && before.errors > count_errors(likeliest);
        // Curing an error has to change something. The other fixes must not, since the launch will work once it is cured.
        fixes.retain(|(index, _)| !is_ruled_out && findings[*index].severity != Severity::Error);
    }
    let older = older.map(|run| run.settings);
    let is_harmless = |group: &[(usize, &[Edit])]| {
        let edits: Vec<Edit> = group.iter().flat_map(|(_, edits)| edits.iter().cloned()).collect();
        edit::apply(&config.config, &edits)
            .is_ok_and(|fixed| Run::of(&fixed, before.settings.target()).is_like(&before, older.as_ref()))
    };
    // Nearly always the fixes are harmless together. If not, halving the group finds those that are to blame.
    let (mut groups, mut harmful, mut tries) = (vec![fixes.as_slice()], Vec::new(), 0..TRIES);
    while let Some(group) = groups.pop() {
        let is_tried = tries.next().is_some();
        if group.is_empty() || is_tried && is_harmless(group) {
            continue;
        }
        if is_tried && group.len() > 1 {
            groups.extend(<[_; 2]>::from(group.split_at(group.len() / 2)));
        } else {
            harmful.extend(group.iter().map(|(index, _)| *index));
        }
    }
    harmful
}

/// What a config does under one host.
struct Run {
    settings: Settings,
    errors: usize,
    /// The settings that make a difference, the batch numbers aside.
    effective: HashMap<KeyId, Value>,
}

impl Run {
    fn of(config: &Map, target: Target) -> Self {
        let settings = Settings::new(config, target);
        let effective = (settings.entries().iter())
            .filter_map(|entry| Some((entry.key.id, effective::entry(&settings, entry)?)))
            .collect();
        Self { errors: count_errors(&settings), effective, settings }
    }

    /// Whether this run differs from `before` only in keys that it adds, with the values of the `older` release.
    fn is_like(&self, before: &Self, older: Option<&Settings>) -> bool {
        let is_kept = |id: &KeyId| {
            self.effective.get(id) == before.effective.get(id)
                || !before.settings.has(*id)
                    && older.is_some_and(|older| has_old_value(&self.settings, *id, older))
        };
        self.errors <= before.errors
            && effective::batch(&self.settings) == effective::batch(&before.settings)
            && self.effective.keys().chain(before.effective.keys()).all(is_kept)
    }
}

fn count_errors(settings: &Settings) -> usize {
    let mut found = Collected::counted();
    check_settings(settings, &mut found);
    found.take_error_count()
}

/// Whether a key is certain to have the value that the older release used, under this name or its former one.
fn has_old_value(settings: &Settings, id: KeyId, older: &Settings) -> bool {
    // The Trainer fills such a key from its own argument, and raises if the config says something else.
    if settings.host() == Host::Transformers && Fill::of(id).is_some() && trainer_value(id, settings).is_err()
    {
        return false;
    }
    let key = settings.schema.key(id);
    let Some(old_key) =
        older.schema.find(key.path).or_else(|| older.schema.find(key.facts.text("formerly")?))
    else {
        return false;
    };
    let old_value = match older.has(old_key.id) {
        true => older.get(old_key.id).cloned(),
        false => effective::default(older, old_key),
    };
    old_value.is_some_and(|old| settings.get(id) == Some(&old))
}
