//! ZenFlow without what it needs.

use super::prelude::*;

rule! {
    /// `zero_optimization.zenflow` is set up in a way that it refuses.
    ///
    /// The section is on as soon as it is present. It needs ZeRO (stage 1 or 2 before 0.18.1) with the whole optimizer
    /// offloaded, and Adam or AdamW without `torch_adam`. At stages 1 and 2 it needs `reduce_scatter`, and builds a
    /// torch AdamW from `optimizer.params` too. `select_interval` is `"auto"` exactly when `select_strategy` is, and
    /// must otherwise be at least `update_interval`.
    ///
    /// `update_interval` replaces `gradient_accumulation_steps`. Its default, `"auto"`, makes that 0, and since 0.18.3
    /// DeepSpeed divides the gradients by it. Both are warnings, as the run goes on.
    "zenflow", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.has_section(keys::ZENFLOW) {
        check_intervals(s, out);
        check_accumulation(s, out);
        check_optimizer(s, out);
    }
    Some(())
}

fn check_intervals(s: &Settings, out: &mut Findings) -> Option<()> {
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
    Some(())
}

fn check_accumulation(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_off(keys::MANAGED_ACCUMULATION) {
        out.warning(|| {
            s.about(
                keys::MANAGED_ACCUMULATION,
                "ZenFlow counts micro batches itself, and can fail while this is off",
            )
        });
    }
    if s.get(keys::ZENFLOW_UPDATE_INTERVAL)?.is_auto() && s.since(changes::GRADIENTS_ALWAYS_DIVIDED) {
        out.warning(|| {
            let message =
                "\"auto\", the default, sets the accumulation to 0, and dividing by that makes the loss NaN";
            s.about(keys::ZENFLOW_UPDATE_INTERVAL, message).choose(s.int(keys::ACCUMULATION).unwrap_or(1))
        });
    }
    let interval = s.zenflow_accumulation()?;
    let steps = match s.batch() {
        BatchState::Solved(batch) => batch.accumulation,
        _ => s.int(keys::ACCUMULATION)?,
    };
    // A config that states only its micro batch has asked for no accumulation in particular.
    let is_asked_for = s.has(keys::ACCUMULATION) || s.has(keys::GLOBAL_BATCH);
    if steps != interval {
        out.add(Severity::warning_if(is_asked_for), || {
            let message = format!(
                "it replaces the accumulation, so a step takes {interval} micro batches, not {steps}"
            );
            s.about(keys::ZENFLOW_UPDATE_INTERVAL, message)
        });
    }
    Some(())
}

fn check_optimizer(s: &Settings, out: &mut Findings) -> Option<()> {
    let mut needs = |id, need: &str| out.error(|| s.about(id, format!("ZenFlow needs {need}")));
    let stage = s.stage().filter(|_| s.trains())?;
    if stage == 0 || stage == 3 && !s.since(changes::ZENFLOW_AT_STAGE_3) {
        needs(keys::ZENFLOW, &format!("ZeRO stage 1 or 2, or since {} stage 3", changes::ZENFLOW_AT_STAGE_3));
        return None;
    }
    if !s.offloads_optimizer()? {
        needs(keys::ZENFLOW, "offload_optimizer");
        return None;
    }
    if !s.uses_zero_optimizer()? {
        needs(keys::ZENFLOW, "offload to the cpu, since a bf16 model has fp32 gradients at stage 1");
    }
    if s.is_on(keys::ZENFLOW_OFFLOAD) && s.overlaps_communication() == Some(false) {
        needs(keys::ZENFLOW_OFFLOAD, "overlap_comm for this");
    }
    if stage == 3 && s.number(keys::OFFLOAD_RATIO).is_some_and(|ratio| ratio < 1.0) {
        needs(keys::OFFLOAD_RATIO, "a ratio of 1");
    }
    if stage < 3 && s.is_off(keys::REDUCE_SCATTER) {
        needs(keys::REDUCE_SCATTER, "it on at stages 1 and 2");
    }
    // Only the Adam that DeepSpeed builds for ZenFlow takes the step's number. With overlap_step a worker steps instead.
    let is_swapped =
        s.uses_client_optimizer() && s.host() != Host::DeepSpeed && s.is_on(keys::FORCE_CPU_OPTIMIZER);
    if s.is_off(keys::ZENFLOW_OVERLAP_STEP) && (is_swapped || s.builds_other_than_cpu_adam()) {
        let id = if s.is_on(keys::TORCH_ADAM) { keys::TORCH_ADAM } else { keys::OPTIMIZER_TYPE };
        needs(
            if s.has(id) { id } else { keys::ZENFLOW },
            "an optimizer section for Adam or AdamW, without torch_adam",
        );
    } else if stage < 3 && !s.has_section(keys::OPTIMIZER_PARAMS) {
        needs(keys::OPTIMIZER_PARAMS, "this section at stages 1 and 2, even if it is empty");
    } else if stage < 3 {
        let is_taken_out = |id| {
            matches!(id, keys::TORCH_ADAM | keys::ADAM_W_MODE) && !s.since(changes::OPTIMIZER_PARAMS_COPIED)
        };
        for id in [keys::TORCH_ADAM, keys::ADAM_W_MODE, keys::BIAS_CORRECTION, keys::FP32_OPTIMIZER_STATES] {
            if s.has(id) && !is_taken_out(id) {
                out.error(|| {
                    s.about(id, "ZenFlow hands it on to torch's AdamW, which has no such parameter")
                        .on_key()
                        .removable(false)
                });
            }
        }
    }
    Some(())
}
