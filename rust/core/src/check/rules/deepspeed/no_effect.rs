//! Settings that nothing reads in this run.

use super::prelude::*;
use crate::libraries::deepspeed::effective::{NoEffect, why_no_effect};
use crate::schema::Effect;

rule! {
    /// A setting does nothing in this run.
    ///
    /// Each ZeRO stage reads only some of its section, and a few keys are read by nothing at all. That is a note,
    /// unless the key asks for a feature that the run will then lack, such as parameter offload or hpZ below stage 3.
    /// Such settings do not count in a run id.
    "no-effect", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if out.wants_advice() {
        let stage = s.stage().map_or(Effect::ALL_STAGES, |stage| 1 << stage);
        let is_surely_read =
            |effect: &Effect| effect.stages & stage == stage && !effect.unused && !effect.needs_nvme;
        let doubtful = s.entries().iter().filter(|entry| !is_surely_read(&entry.key.effect));
        doubtful.for_each(|entry| _ = check_entry(s, entry, out));
    }
    Some(())
}

fn check_entry(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let key = entry.key;
    // Only keys that depend on the ZeRO stage, or that nothing reads, are reported. The keys of a section that is
    // switched off do nothing either, but its author knows that.
    if key.effect.stages == Effect::ALL_STAGES && !key.effect.unused
        || key.kind == ValueType::Section
        || key.deprecated
    {
        return None;
    }
    let reason = why_no_effect(s, key)
        .filter(|reason| matches!(reason, NoEffect::Stage(_) | NoEffect::Unused | NoEffect::NotNvme(_)))?;
    let is_changed = *s.get(key.id)? != key.default && s.text(key.id) != Some("none");
    let wants_feature = key.effect.requests_feature && is_changed;
    if !is_changed && (key.effect.requests_feature || !key.effect.needs.is_empty()) {
        return None;
    }
    out.add(Severity::warning_if(wants_feature), || {
        let finding = s.about(key.id, |subject| match reason {
            NoEffect::Stage(stage) => {
                let stages = key.effect.stage_numbers();
                format!(
                    "{subject} has no effect at ZeRO stage {stage}, only at stage {}",
                    listing(stages, "or")
                )
            }
            NoEffect::NotNvme(_) => format!("{subject} has an effect only when the device is nvme"),
            _ => format!("DeepSpeed accepts {subject}, but nothing reads it"),
        });
        // An offload section means nothing without its device, so the fix removes all of it.
        let whole = if key.name == "device" && entry.implied_by.is_none() { key.parent } else { key.id };
        finding.on_key().with(wants_feature.then(|| Fix::remove(s.origin(whole), false)))
    });
    Some(())
}
