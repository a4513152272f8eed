//! Parameters that the scheduler's constructor refuses.

use super::constructor_parameters::report_parameters;
use super::prelude::*;

rule! {
    /// `scheduler.params` lacks something that the scheduler needs, or holds something that it refuses.
    ///
    /// The section goes straight to the constructor, and must be there even if it is empty. The warm-up schedulers
    /// differ: `WarmupLR` takes no `total_num_steps`, and `WarmupCosineLR` takes ratios in place of learning rates.
    "scheduler-params", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let class = s.scheduler().filter(|_| s.trains())?;
    if !s.has(keys::SCHEDULER_PARAMS) {
        out.error(|| {
            s.about(keys::SCHEDULER_PARAMS, |key| {
                format!("{key} is missing, and DeepSpeed needs it even if it is empty")
            })
            .respell(Map::default())
        });
        return None;
    }
    let section = s.has_section(keys::SCHEDULER_PARAMS).then(|| s.schema.key(keys::SCHEDULER_PARAMS))?;
    report_parameters(s, section.id, Some(class), |name| class.takes(name), out);
    for id in class
        .required
        .iter()
        .filter_map(|name| section.child(name))
        .map(|(id, _)| id)
        .filter(|id| !s.has(*id))
    {
        out.error(|| {
            let finding = s.about(id, |key| format!("{key} is missing, and {} needs it", class.name));
            if s.host().fills(s.schema.key(id)) { finding.choose("auto") } else { finding }
        });
    }
    if !s.since(changes::WARMUP_PEAK_OPTIONAL) && s.written(keys::WARMUP_MAX_LR).is_some_and(Value::is_null) {
        out.error(|| {
            s.about(keys::WARMUP_MAX_LR, |key| {
                format!("before {} {key} must be a number", changes::WARMUP_PEAK_OPTIONAL)
            })
        });
    }
    // An unknown warm-up type usually falls back to "log". These are the cases in which it fails instead.
    let is_container = matches!(s.written(keys::WARMUP_TYPE), Some(Value::List(_) | Value::Map(_)));
    let lacks_fallback =
        is_container || class.name == "WarmupCosineLR" && !s.since(changes::COSINE_WARMUP_TYPE_FALLS_BACK);
    if lacks_fallback && class.takes("warmup_type") && s.get(keys::WARMUP_TYPE).is_none() {
        out.error(|| {
            s.about(keys::WARMUP_TYPE, |key| format!("{} fails on this {key}", class.name)).removable(false)
        });
    }
    let has = |name| section.child(name).is_some_and(|(id, _)| s.has(id));
    if class.name == "OneCycleLR" && !(has("total_steps") || has("epochs") && has("steps_per_epoch")) {
        out.error(|| {
            s.about(section.id, |key| {
                format!("OneCycleLR needs total_steps, or epochs and steps_per_epoch, in {key}")
            })
        });
    }
    if class.name == "OneCycle" {
        let is_bad = |id, zero_too| {
            s.has(id) && s.number(id).is_some_and(|steps| steps < 0.0 || zero_too && steps == 0.0)
        };
        for (id, zero_too) in [(keys::CYCLE_FIRST_STEPS, true), (keys::CYCLE_SECOND_STEPS, false)] {
            if is_bad(id, zero_too) {
                out.add(Severity::error_if(s.since(changes::CYCLE_STEPS_CHECKED)), || {
                    s.about(id, |key| format!("{key} is too small for a cycle"))
                });
            }
        }
    }
    Some(())
}
