//! Data sampling features without their one required key.

use super::prelude::*;

rule! {
    /// A feature under `data_efficiency.data_sampling` is on without the key that it needs.
    ///
    /// Curriculum learning needs `curriculum_metrics`, and dynamic batching needs `max_tokens`, even while the sections
    /// above them are off.
    "data-efficiency", Config(check)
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
    Some(())
}
