//! Sections that are tuned but off.

use super::prelude::*;

rule! {
    /// A section is filled in but never switched on.
    ///
    /// `fp16`, the monitors and the profiler need `"enabled": true`, offload needs a `device`, ZeRO needs a `stage`,
    /// and a scheduler needs a `type`. Without that key the rest of the section is ignored. Write the key as off to
    /// keep the section on purpose. A few old sections, such as `amp`, fail without it.
    "not-switched-on", Entry(check)
}

fn check(s: &Settings, given: &Given, out: &mut Findings) -> Option<()> {
    if let Some(name) = given.key.required.filter(|_| !given.key.removed)
        && s.open(given).0.as_map()?.get(name).is_none()
    {
        out.error(|| {
            Finding::new(
                s.path(given.key.id).child(name),
                "it is missing, and DeepSpeed needs it in this section",
            )
            .choose(false)
        });
    }
    let switch = match given.key.id {
        keys::ZERO => keys::STAGE,
        keys::SCHEDULER => keys::SCHEDULER_TYPE,
        keys::BF16 => keys::BF16_ENABLED,
        _ => given.key.switch?,
    };
    if s.has(switch) || s.open(given).0.as_map()?.is_empty() {
        return None;
    }
    let switch = s.schema.key(switch);
    let others = given.key.children().into_iter().map(|id| s.schema.key(id)).flat_map(|key| &key.needs);
    if others.copied().any(|other| other != switch.id && s.is_on(other)) {
        return None;
    }
    out.warning(|| {
        let finding =
            s.about(switch.id, format!("it is missing, so the rest of {} is ignored", given.key.name));
        // A misspelt switch has its own fix, which this one would forestall.
        let misspelt = s.strangers().iter().any(|stranger| stranger.section.id == given.key.id);
        if switch.kind == Kind::Bool && !misspelt { finding.choose(true) } else { finding }
    });
    Some(())
}
