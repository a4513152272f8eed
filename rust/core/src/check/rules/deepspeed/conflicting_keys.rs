//! Two names for one setting.

use super::prelude::*;

rule! {
    /// One setting is given under two names.
    ///
    /// DeepSpeed refuses a deprecated key beside its replacement, even if the old one is false, and a `stage3_` key
    /// beside the same key without the prefix. Of `bf16` and `bfloat16` it reads only the first.
    "conflicting-keys", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let is_set = |id| {
        s.entry(id)
            .is_some_and(|entry| entry.implied_by.is_none() && !matches!(s.read(entry).1, State::Dropped))
    };
    for (old, new) in s.entries().iter().filter_map(|entry| Some((entry.key.id, entry.key.sets?))) {
        if is_set(old) && is_set(new) {
            let safe = s.flag(old) == Some(false)
                || s.get(old) == s.get(new)
                || s.schema.key(new).section.switch.and_then(|id| s.device(id)) == Some(Device::Cpu);
            out.error(|| {
                s.about(old, |key| {
                    format!("DeepSpeed refuses {key} beside its replacement, {}", s.origin(new))
                })
                .on_key()
                .removable(safe)
            });
        }
    }
    for (unknown, main) in s.unknown_keys().iter().filter_map(|unknown| Some((unknown, unknown.shadowed_by?)))
    {
        let refused = unknown.section.section.strict && !unknown.value.is_auto() && is_set(main);
        out.add(Severity::error_if(refused), || {
            let outcome = if refused {
                "and DeepSpeed refuses the two together"
            } else {
                "and DeepSpeed reads only one of them"
            };
            let finding = Finding::about(s.origin_of(unknown), |key| {
                format!("{key} is another name for {}, {outcome}", s.origin(main))
            });
            finding.on_key().removable(s.written(main) == Some(&unknown.value))
        });
    }
    Some(())
}
