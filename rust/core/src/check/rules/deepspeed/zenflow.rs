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
            out.error(|| s.about(id, |key| format!("the only text that {key} takes is \"auto\"")));
        }
    }
    let (select, update) = (s.int(keys::ZENFLOW_SELECT_INTERVAL), s.int(keys::ZENFLOW_UPDATE_INTERVAL));
    if update.is_some_and(|steps| steps < 1) {
        out.add(Severity::error_if(s.since(changes::ZENFLOW_INTERVAL_CHECKED)), || {
            s.about(keys::ZENFLOW_UPDATE_INTERVAL, |key| format!("{key} must be at least 1"))
        });
    }
    let strategy = s.text(keys::ZENFLOW_STRATEGY)?;
    if (strategy == "auto") == select.is_some() {
        out.error(|| {
            s.about(keys::ZENFLOW_SELECT_INTERVAL, |key| {
                format!("{key} must be \"auto\" if select_strategy is, and a number otherwise")
            })
        });
    } else if strategy == "step" && select != Some(0) && select < update {
        out.error(|| {
            s.about(keys::ZENFLOW_SELECT_INTERVAL, |key| format!("{key} must be at least update_interval"))
        });
    }
    Some(())
}

fn check_accumulation(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_off(keys::MANAGED_ACCUMULATION) {
        out.warning(|| {
            s.about(keys::MANAGED_ACCUMULATION, |key| {
                format!("ZenFlow counts micro batches itself, and can fail while {key} is off")
            })
        });
    }
    if s.get(keys::ZENFLOW_UPDATE_INTERVAL)?.is_auto() && s.since(changes::GRADIENTS_ALWAYS_DIVIDED) {
        out.warning(|| {
            s.about(keys::ZENFLOW_UPDATE_INTERVAL, |key| {
                format!(
                    "{key} is \"auto\", the default, which sets the accumulation to 0, \
                     and dividing by that makes the loss NaN"
                )
            })
            .choose(s.int(keys::ACCUMULATION).unwrap_or(1))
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
            s.about(keys::ZENFLOW_UPDATE_INTERVAL, |key| {
                format!(
                    "{key} replaces the accumulation, so a step takes {interval} micro batches, not {steps}"
                )
            })
        });
    }
    Some(())
}

fn check_optimizer(s: &Settings, out: &mut Findings) -> Option<()> {
    let mut refuse = |id, fault: &str| out.error(|| s.about(id, |key| format!("{key} {fault}")));
    let stage = s.stage().filter(|_| s.trains())?;
    if stage == 0 || stage == 3 && !s.since(changes::ZENFLOW_AT_STAGE_3) {
        refuse(
            keys::ZENFLOW,
            &format!("needs ZeRO stage 1 or 2, or since {} stage 3", changes::ZENFLOW_AT_STAGE_3),
        );
        return None;
    }
    if !s.offloads_optimizer()? {
        refuse(keys::ZENFLOW, "needs offload_optimizer");
        return None;
    }
    if !s.uses_zero_optimizer()? {
        refuse(keys::ZENFLOW, "needs offload to the cpu, since a bf16 model has fp32 gradients at stage 1");
    }
    if s.is_on(keys::ZENFLOW_OFFLOAD) && s.overlaps_communication() == Some(false) {
        refuse(keys::ZENFLOW_OFFLOAD, "needs overlap_comm");
    }
    if stage == 3 && s.number(keys::OFFLOAD_RATIO).is_some_and(|ratio| ratio < 1.0) {
        refuse(keys::OFFLOAD_RATIO, "must be 1 under ZenFlow");
    }
    if stage < 3 && s.is_off(keys::REDUCE_SCATTER) {
        refuse(keys::REDUCE_SCATTER, "must be on under ZenFlow at stages 1 and 2");
    }
    // Only the Adam that DeepSpeed builds for ZenFlow takes the step's number. With overlap_step a worker steps instead.
    let is_swapped =
        s.uses_client_optimizer() && s.host() != Host::DeepSpeed && s.is_on(keys::FORCE_CPU_OPTIMIZER);
    if s.is_off(keys::ZENFLOW_OVERLAP_STEP) && (is_swapped || s.builds_other_than_cpu_adam()) {
        let id = if s.is_on(keys::TORCH_ADAM) { keys::TORCH_ADAM } else { keys::OPTIMIZER_TYPE };
        refuse(
            if s.has(id) { id } else { keys::ZENFLOW },
            "does not work: ZenFlow needs an optimizer section for Adam or AdamW, without torch_adam",
        );
    } else if stage < 3 && !s.has_section(keys::OPTIMIZER_PARAMS) {
        refuse(
            keys::OPTIMIZER_PARAMS,
            "is missing, and ZenFlow needs it at stages 1 and 2, even if it is empty",
        );
    } else if stage < 3 {
        let is_taken_out = |id| {
            matches!(id, keys::TORCH_ADAM | keys::ADAM_W_MODE) && !s.since(changes::OPTIMIZER_PARAMS_COPIED)
        };
        for id in [keys::TORCH_ADAM, keys::ADAM_W_MODE, keys::BIAS_CORRECTION, keys::FP32_OPTIMIZER_STATES] {
            if s.has(id) && !is_taken_out(id) {
                out.error(|| {
                    s.about(id, |key| {
                        format!("ZenFlow hands {key} on to torch's AdamW, which has no such parameter")
                    })
                    .on_key()
                    .removable(false)
                });
            }
        }
    }
    Some(())
}
