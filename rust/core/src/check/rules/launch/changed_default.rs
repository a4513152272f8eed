//! Defaults that differ from those of the release that a config was written for.

use crate::check::rules::prelude::*;
use crate::finding::Holder;
use crate::libraries::accelerate::{ACCELERATE, effective};
use crate::libraries::deepspeed::effective::{default, why_no_effect};
use crate::libraries::deepspeed::{DEEPSPEED, Settings, Target};
use crate::libraries::transformers::TRANSFORMERS;
use crate::libraries::transformers::fill::Fill;
use crate::libraries::trl::{Class, TRL};
use crate::schema::{Schema, ValueType};

rule! {
    /// A setting that the launch leaves out has another default than in the release that it was written for.
    ///
    /// This rule runs when you name that release, with `--upgrade-from`. It covers the DeepSpeed config, the launcher
    /// file, and the arguments of the Trainer and TRL. The best-known case is DeepSpeed's `gradient_clipping`, which went
    /// from off to 1.0 in 0.19.3. In a file, the fix writes the old value out, so the run stays as it was.
    ///
    /// The Trainer raises if such a value differs from its own argument. So for a key that it fills, the fix is safe
    /// only if the Trainer is ruled out, as by `--host deepspeed`, or its argument is known to be the old value. Under
    /// the Trainer the fix writes `"auto"`, and the message names the argument to pass.
    "changed-default", Launch(check_deepspeed), Launch(check_launcher), Launch(check_arguments)
}

fn check_deepspeed(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    // The user has no place to write a default into a config that Accelerate builds.
    let config = launch.deepspeed.as_ref().filter(|config| config.built_from.is_none())?;
    let s = &config.under_hosts[0];
    let before =
        &Settings::new(&config.config, Target { release: options.written_for(&DEEPSPEED)?, ..s.target() });
    for key in s
        .schema
        .keys()
        .filter(|key| !s.has(key.id) && !key.removed && !key.deprecated && key.kind != ValueType::Section)
    {
        let old_key = before.schema.key(key.id);
        let (Some(old), Some(new)) = (default(before, old_key), default(s, key)) else { continue };
        if old_key.exists && old != new && why_no_effect(s, key).is_none() && key.read(&old).is_ok() {
            out.warning(|| {
                let (from, to) = (before.schema.version, s.schema.version);
                let fill = Fill::of(key.id).filter(|_| s.host() == Host::Transformers);
                let advice = fill.map_or(String::new(), |fill| {
                    format!("; to keep the old behaviour, write \"auto\" and pass --{} {old}", fill.words)
                });
                let finding = s.about(key.id, |key| {
                    format!("the default of {key} is {old} in {from} but {new} in {to}{advice}")
                });
                // If a deprecated key such as cpu_offload stands for the section, its own fix must write the section first.
                let switch = s.schema.key(key.parent).section.switch.and_then(|id| s.entry(id));
                if switch.is_some_and(|entry| entry.implied_by.is_some()) {
                    finding
                } else {
                    finding.respell(if fill.is_some() { "auto".into() } else { old })
                }
            });
        }
    }
    Some(())
}

fn check_launcher(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher = launch.accelerate.as_ref().filter(|launcher| !launcher.config.is_empty())?;
    let before = options.written_for(&ACCELERATE)?.schema;
    for argument in effective::arguments(launcher).iter().filter(|argument| !launcher.has(argument.key.id)) {
        let old_key = before.key(argument.key.id);
        let old = old_key.read(&old_key.default).ok().filter(|_| old_key.facts.get("under").is_some());
        if let Some(old) = old.filter(|old| !old.is_null() && differs(old, &argument.value)) {
            out.warning(|| {
                let (new, from, to) = (&argument.value, before.version, launcher.schema.version);
                Finding::about(launcher.place_for(argument.key.id), |key| {
                    format!("the default of {key} is {old} in Accelerate {from} but {new} in {to}")
                })
                .choose(old)
            });
        }
    }
    Some(())
}

/// Only a default that is known to apply counts, and only if a library supplies it.
fn check_arguments(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    options.upgrade_from.as_ref()?;
    let trainer = launch.trainer.as_ref()?;
    let of_trainer = (trainer.entries().iter())
        .filter_map(|entry| Some((entry.key.name, trainer.get(entry.key.id)?, trainer.origin(entry.key.id))));
    let of_trl = launch.trl.iter().flat_map(|trl| {
        let own = trl.values.iter().filter(|field| trainer.schema.find(&field.name).is_none());
        own.filter_map(|field| {
            Some((field.name.as_str(), trl.value(&field.name)?, trl.origin(&field.name)?.clone()))
        })
    });
    for (name, new, origin) in of_trainer.chain(of_trl) {
        let is_librarys = matches!(origin.holder, Holder::Library(title) if [TRANSFORMERS.title, TRL.title].contains(&title));
        let Some((old, before)) = is_librarys.then(|| old_default(name, launch, options)).flatten() else {
            continue;
        };
        if differs(old, new) {
            out.warning(|| {
                // If TRL has begun to replace the Trainer's default, the change is TRL's.
                let is_trls = matches!(origin.holder, Holder::Library(title) if title == TRL.title);
                let before =
                    options.written_for(&TRL).filter(|_| is_trls).map_or(before, |release| release.schema);
                let (title, from) = (before.library.title, before.version);
                let advice =
                    if old.is_null() { String::new() } else { format!("; to keep that, set it to {old}") };
                let place = launch.invocation.as_ref().map_or(origin, |invocation| invocation.origin());
                Finding::new(
                    place,
                    format!("{name} is now {new} by default, but {old} in {title} {from}{advice}"),
                )
            });
        }
    }
    Some(())
}

/// An argument's default under the old releases, and the release that declares it. TRL's classes may replace the Trainer's.
fn old_default(
    name: &str,
    launch: &Launch,
    options: &CheckOptions,
) -> Option<(&'static Value, &'static Schema)> {
    let old_class = |class: &Class| match options.written_for(&TRL) {
        Some(release) => Class::named(class.lineage()[0], release.schema),
        None => Some(*class),
    };
    let classes = launch.trl.iter().flat_map(|trl| &trl.classes).filter_map(old_class);
    let fields = classes.flat_map(|class| class.fields().map(move |key| (key, class.schema)));
    let (key, schema) = fields.filter(|(key, _)| key.name == name).last().or_else(|| {
        let schema = options.written_for(&TRANSFORMERS).map(|release| release.schema);
        let schema = schema.or(launch.trainer.as_ref().map(|trainer| trainer.schema))?;
        Some((schema.find(name)?, schema))
    })?;
    // A null that TRL's class turns into a value is not the value that the launch has.
    let is_open = key.default.is_null()
        && schema.library.package == TRL.package
        && launch.trainer.as_ref()?.schema.find(name).is_some();
    (!is_open).then_some((&key.default, schema))
}

/// Whether a default has changed in more than its spelling. A null leaves the value to other code.
fn differs(old: &Value, new: &Value) -> bool {
    let is_off = |value: &Value| !value.is_truthy() || value.as_text() == Some("no");
    let is_respelt =
        is_off(old) && is_off(new) || new.as_list().is_some_and(|items| items == std::slice::from_ref(old));
    old != new && !new.is_null() && !is_respelt
}
