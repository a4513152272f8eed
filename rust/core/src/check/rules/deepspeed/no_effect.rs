//! Settings that nothing reads in this run.

use super::prelude::*;
use crate::libraries::deepspeed::effective::{Idle, idle};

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
        s.entries().iter().for_each(|entry| _ = check_entry(s, entry, out));
    }
    Some(())
}

#[inline]
fn check_entry(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let key = entry.key;
    // What a switch idles was switched off on purpose, and is not worth a note.
    if key.effect.stages == crate::schema::Effect::ALL_STAGES && !key.effect.unused
        || key.kind == ValueType::Section
        || key.deprecated
    {
        return None;
    }
    let reason =
        idle(s, key).filter(|reason| matches!(reason, Idle::Stage(_) | Idle::Unused | Idle::NotNvme(_)))?;
    let is_changed = *s.get(key.id)? != key.default && s.text(key.id) != Some("none");
    let asks = key.effect.requests_feature && is_changed;
    if !is_changed && (key.effect.requests_feature || !key.effect.needs.is_empty()) {
        return None;
    }
    out.add(Severity::warning_if(asks), || {
        let message = match reason {
            Idle::Stage(stage) => {
                let stages = key.effect.stage_numbers();
                format!("it has no effect at ZeRO stage {stage}, only at stage {}", listing(stages, "or"))
            }
            Idle::NotNvme(_) => "it has an effect only when the device is nvme".to_owned(),
            _ => "DeepSpeed accepts this key, but nothing reads it".to_owned(),
        };
        let finding = s.about(key.id, message).on_key();
        // A device takes the rest of its section along.
        let whole = if key.name == "device" && entry.implied_by.is_none() { key.parent } else { key.id };
        finding.with(asks.then(|| Fix::remove(s.origin(whole), false)))
    });
    Some(())
}
