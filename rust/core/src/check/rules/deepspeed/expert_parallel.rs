//! Settings of automatic expert parallelism that clash.

use super::prelude::*;

rule! {
    /// `expert_parallel` asks for a kernel or a schedule without what that needs.
    ///
    /// Most of these options belong to the `deepep` backend or to grouped matrix products, and DeepSpeed checks them in
    /// `initialize`, before it looks at the model.
    "expert-parallel", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !s.is_on(keys::EXPERTS_ENABLED) {
        return None;
    }
    let mut needs = |id, lacking: bool, need: &str| {
        if lacking {
            out.error(|| s.about(id, format!("this setting needs {need}")));
        }
    };
    let is = |id, text| s.text(id) == Some(text);
    let size = s.int(keys::EXPERT_SIZE)?;
    let (deepep, ungrouped) = (is(keys::EXPERT_BACKEND, "deepep"), !s.flag(keys::EXPERT_GROUPED_MM)?);
    let (spread, by_deepep) = (deepep && size > 1, "comm_backend \"deepep\" and an autoep_size above 1");
    let tensor_parallel = s.int(keys::AUTOTP_SIZE).is_some_and(|size| size > 1);
    needs(
        keys::EXPERT_BACKEND,
        deepep && s.int(keys::EXPERT_MAX_TOKENS) == Some(0),
        "comm_max_tokens_per_rank",
    );
    needs(keys::EXPERT_GATE_UP, is(keys::EXPERT_GATE_UP, "fused") && ungrouped, "use_grouped_mm");
    needs(
        keys::EXPERT_COMBINE,
        is(keys::EXPERT_COMBINE, "fused_weighted_sum") && spread,
        "another comm_backend",
    );
    let weights_rows =
        is(keys::EXPERT_ROW_WEIGHTING, "fused") || is(keys::EXPERT_ROW_WEIGHTING, "activation");
    needs(keys::EXPERT_ROW_WEIGHTING, weights_rows && !spread, by_deepep);
    needs(keys::EXPERT_SKIP_RECOMPUTE, s.is_on(keys::EXPERT_SKIP_RECOMPUTE) && !spread, by_deepep);
    let overlaps = s.is_on(keys::EXPERT_OVERLAP);
    needs(keys::EXPERT_OVERLAP, overlaps && !spread, by_deepep);
    needs(
        keys::EXPERT_OVERLAP,
        overlaps && (ungrouped || matches!(s.stage(), Some(0 | 3))),
        "use_grouped_mm and ZeRO stage 1 or 2",
    );
    if let Some(period) = s.int(keys::EXPERT_FLUSH_PERIOD) {
        let hindered = ungrouped || overlaps || tensor_parallel || s.is_off(keys::MANAGED_ACCUMULATION);
        let hindered = hindered
            || is(keys::EXPERT_ROW_WEIGHTING, "activation")
            || s.has_section(keys::ZENFLOW)
            || s.is_on(keys::DEEPCOMPILE);
        let need = "use_grouped_mm and managed accumulation, without overlap_weight_grad, activation row weighting, AutoTP, ZenFlow or DeepCompile";
        needs(keys::EXPERT_FLUSH_PERIOD, period > 1 && hindered, need);
        needs(
            keys::EXPERT_DEFERRED_ROWS,
            period == 1 && s.is_on(keys::EXPERT_DEFERRED_ROWS),
            "a deferred_dw_flush_period above 1",
        );
    }
    if tensor_parallel {
        let first = changes::EXPERTS_WITH_AUTOTP;
        needs(
            keys::EXPERT_SIZE,
            !s.since(first) || size == 1,
            &format!("autotp_size off, or since {first} a size above 1"),
        );
    }
    let too_many = s.int(keys::EXPERT_LIMITED_GROUPS)? > s.int(keys::EXPERT_GROUPS)?;
    needs(keys::EXPERT_LIMITED_GROUPS, too_many, "at least as many num_expert_groups");
    Some(())
}
