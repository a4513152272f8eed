//! Data efficiency features without their required keys.

use super::nested::Nested;
use super::prelude::*;

rule! {
    /// A feature under `data_efficiency`, or the older `curriculum_learning`, is on without a key that it needs.
    ///
    /// Curriculum learning needs `curriculum_metrics`, dynamic batching needs `max_tokens`, and `random_ltd` needs its
    /// layer counts and its schedule, even while the sections above them are off. Each kind of schedule has its own
    /// keys under `schedule_config`. Those of a metric are read only if DeepSpeed builds the data loader, so a fault
    /// there is a warning.
    "data-efficiency", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    for (switch, needed) in [
        (keys::CURRICULUM_ENABLED, keys::CURRICULUM_METRICS),
        (keys::DYNAMIC_BATCHING_ENABLED, keys::DYNAMIC_BATCHING_TOKENS),
    ] {
        if s.is_on(switch) && !s.has(needed) {
            out.error(|| s.about(needed, |key| format!("{key} is missing, and its section is enabled")));
        }
    }
    let section_of = |id| Nested::at(s, s.schema.key(id).parent);
    if s.is_on(keys::CURRICULUM_ENABLED) {
        for metric in Nested::at(s, keys::CURRICULUM_METRICS).children() {
            metric.require(&["difficulty_type", "clustering_type"], Severity::Warning, out);
            check_curriculum(&metric, Severity::Warning, out);
        }
    }
    if s.is_on(keys::OLD_CURRICULUM_ENABLED) {
        check_curriculum(&section_of(keys::OLD_CURRICULUM_ENABLED), Severity::Error, out);
    }
    if s.is_on(keys::RANDOM_LTD_ENABLED) {
        check_token_dropping(&section_of(keys::RANDOM_LTD_ENABLED), out);
    }
    Some(())
}

fn check_curriculum(curriculum: &Nested, severity: Severity, out: &mut Findings) -> Option<()> {
    curriculum.require(&["min_difficulty", "max_difficulty", "schedule_type"], severity, out);
    let (kind, schedule) = (curriculum.child("schedule_type"), curriculum.child("schedule_config"));
    kind.choose_among(&["fixed_discrete", "fixed_linear", "fixed_root", "custom"], severity, out);
    let needed: &[&str] = match kind.text()? {
        "fixed_discrete" => &["difficulty", "max_step"],
        "fixed_linear" => &["total_curriculum_step", "difficulty_step"],
        "fixed_root" => &["total_curriculum_step", "difficulty_step", "root_degree"],
        _ => return None,
    };
    if schedule.require(needed, severity, out) && kind.text() == Some("fixed_discrete") {
        let count = |name| Some(schedule.child(name).value?.as_list()?.len());
        if count("max_step")? == 0 || count("difficulty")? != count("max_step")? + 1 {
            out.add(severity, || {
                schedule.child("max_step").about(|key| {
                    format!("{key} needs a step for each difficulty but the last, and at least one")
                })
            });
        }
    }
    Some(())
}

fn check_token_dropping(section: &Nested, out: &mut Findings) -> Option<()> {
    section.require(
        &["total_layer_num", "random_ltd_layer_num", "random_ltd_schedule"],
        Severity::Error,
        out,
    );
    // These two are read when the script wraps its layers.
    section.child("hidden_state_order").choose_among(
        &["batch_seq_dim", "seq_batch_dim"],
        Severity::Warning,
        out,
    );
    section.child("model_type").choose_among(&["encoder", "decoder"], Severity::Warning, out);
    let rates = section.child("layer_token_lr_schedule");
    if rates.value.is_some()
        && rates.require(&["enabled"], Severity::Error, out)
        && rates.child("enabled").is_on()
    {
        out.error(|| {
            rates
                .child("enabled")
                .about(|key| format!("DeepSpeed refuses {key}, since it has no such schedule"))
                .choose(false)
        });
    }
    let schedule = Some(section.child("random_ltd_schedule")).filter(|schedule| schedule.value.is_some())?;
    let is_whole = schedule.require(
        &["min_value", "max_value", "schedule_type", "schedule_config"],
        Severity::Error,
        out,
    );
    if is_whole && schedule.child("min_value").number()? < schedule.child("max_value").number()? {
        schedule.child("schedule_type").choose_among(&["fixed_linear"], Severity::Error, out);
        schedule.child("schedule_config").require(&["require_steps", "seq_per_step"], Severity::Error, out);
    }
    Some(())
}
