//! Sections that are tuned but off.

use super::prelude::*;

rule! {
    /// A section is filled in but never switched on.
    ///
    /// `fp16`, the monitors and the profiler need `"enabled": true`, offload needs a `device`, ZeRO needs a `stage`,
    /// and a scheduler needs a `type`. Without that key the rest of the section is ignored. Write the key as off to
    /// keep the section on purpose. A few old sections, such as `amp`, fail without it.
    "not-switched-on", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    if let Some(name) = entry.key.section.required.filter(|_| !entry.key.removed)
        && s.read(entry).0.as_map()?.get(name).is_none()
    {
        out.error(|| {
            Finding::about(s.origin(entry.key.id).child(name), |key| {
                format!("{key} is missing, and DeepSpeed needs it in this section")
            })
            .choose(false)
        });
    }
    let switch = match entry.key.id {
        keys::ZERO => keys::STAGE,
        keys::SCHEDULER => keys::SCHEDULER_TYPE,
        keys::BF16 => keys::BF16_ENABLED,
        _ => entry.key.section.switch?,
    };
    if s.has(switch) || s.read(entry).0.as_map()?.is_empty() {
        return None;
    }
    // SuperOffload does not wait for a device, and has a rule of its own.
    if switch == keys::OPTIMIZER_DEVICE && s.is_on(keys::SUPER_OFFLOAD) && s.stage() == Some(3) {
        return None;
    }
    let switch = s.schema.key(switch);
    let others = entry.key.children().map(|id| s.schema.key(id)).flat_map(|key| &key.effect.needs);
    if others.copied().any(|other| other != switch.id && s.is_on(other)) {
        return None;
    }
    out.warning(|| {
        let finding = s.about(switch.id, |subject| {
            format!("{subject} is missing, so the rest of {} is ignored", entry.key.name)
        });
        // An unknown key here may be the switch, misspelt. Adding the switch would block the fix that renames it.
        let misspelt = s.unknown_keys().iter().any(|unknown| unknown.section.id == entry.key.id);
        if switch.kind == ValueType::Bool && !misspelt { finding.choose(true) } else { finding }
    });
    Some(())
}
