//! Defaults that differ from those of the release that a config was written for.

use crate::check::rules::prelude::*;
use crate::libraries::deepspeed::effective::{default, why_no_effect};
use crate::libraries::deepspeed::{Settings, Target};
use crate::libraries::transformers::fill::Fill;
use crate::schema::ValueType;

rule! {
    /// A key that the config leaves out has another default than in the release that it was written for.
    ///
    /// This rule runs when you name that release, with `--upgrade-from`. The best-known case is `gradient_clipping`,
    /// which went from off to 1.0 in 0.19.3. The fix writes the old value out, so the run stays as it was.
    ///
    /// The Trainer raises if such a value differs from its own argument. So for a key that it fills, the fix is safe
    /// only if the Trainer is ruled out, as by `--host deepspeed`, or its argument is known to be the old value. Under
    /// the Trainer the fix writes `"auto"`, and the message names the argument to pass.
    "changed-default", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    // The user has no place to write a default into a config that Accelerate builds.
    let config = launch.deepspeed.as_ref().filter(|config| config.built_from.is_none())?;
    let s = &config.under_hosts[0];
    let before = &Settings::new(&config.config, Target { release: options.upgrade_from?, ..s.target() });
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
                let finding =
                    s.about(key.id, format!("its default is {old} in {from} but {new} in {to}{advice}"));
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
