//! Data efficiency features without their required keys.

use super::prelude::*;

rule! {
    /// A feature under `data_efficiency` is on without a key that it needs.
    ///
    /// Curriculum learning needs `curriculum_metrics`, dynamic batching needs `max_tokens`, and `random_ltd` needs its
    /// layer counts and its schedule, even while the sections above them are off.
    "data-efficiency", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    for (switch, needed) in [
        (keys::CURRICULUM_ENABLED, keys::CURRICULUM_METRICS),
        (keys::DYNAMIC_BATCHING_ENABLED, keys::DYNAMIC_BATCHING_TOKENS),
    ] {
        if s.is_on(switch) && !s.has(needed) {
            out.error(|| s.about(needed, "it is missing, and its section is enabled"));
        }
    }
    if s.is_on(keys::RANDOM_LTD_ENABLED) {
        let has = |name: &str| {
            s.unknown_keys().iter().any(|entry| entry.section.id == keys::RANDOM_LTD && entry.name == name)
        };
        for name in ["total_layer_num", "random_ltd_layer_num", "random_ltd_schedule"]
            .into_iter()
            .filter(|name| !has(name))
        {
            out.error(|| {
                Finding::new(
                    s.origin(keys::RANDOM_LTD).child(name),
                    "it is missing, and its section is enabled",
                )
            });
        }
    }
    Some(())
}
