//! ZenFlow without what it needs.

use super::prelude::*;

rule! {
    /// `zero_optimization.zenflow` is set up in a way that it refuses.
    ///
    /// The section is on as soon as it is present. It needs optimizer offload. `select_interval` is `"auto"` exactly
    /// when `select_strategy` is, and must otherwise be at least `update_interval`.
    "zenflow", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !s.has_section(keys::ZENFLOW) {
        return None;
    }
    for id in [keys::ZENFLOW_SELECT_INTERVAL, keys::ZENFLOW_UPDATE_INTERVAL] {
        if s.text(id).is_some_and(|text| text != "auto") {
            out.error(|| s.about(id, "the only text that it takes is \"auto\""));
        }
    }
    let (select, update) = (s.int(keys::ZENFLOW_SELECT_INTERVAL), s.int(keys::ZENFLOW_UPDATE_INTERVAL));
    if update.is_some_and(|steps| steps < 1) {
        out.add(Severity::error_if(s.since(changes::ZENFLOW_INTERVAL_CHECKED)), || {
            s.about(keys::ZENFLOW_UPDATE_INTERVAL, "it must be at least 1")
        });
    }
    let strategy = s.text(keys::ZENFLOW_STRATEGY)?;
    if (strategy == "auto") == select.is_some() {
        out.error(|| {
            s.about(
                keys::ZENFLOW_SELECT_INTERVAL,
                "it must be \"auto\" if select_strategy is, and a number otherwise",
            )
        });
    } else if strategy == "step" && select != Some(0) && select < update {
        out.error(|| s.about(keys::ZENFLOW_SELECT_INTERVAL, "it must be at least update_interval"));
    }
    if matches!(s.stage()?, 1 | 2) && s.uses_zero_optimizer()? {
        if !s.offloads_optimizer()? {
            out.error(|| s.about(keys::ZENFLOW, "it needs offload_optimizer"));
        } else if s.is_on(keys::ZENFLOW_OFFLOAD) && !s.overlaps_communication()? {
            out.error(|| s.about(keys::ZENFLOW_OFFLOAD, "it needs overlap_comm"));
        }
    }
    Some(())
}
