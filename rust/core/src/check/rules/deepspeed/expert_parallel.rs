//! Settings of automatic expert parallelism that clash.

use super::prelude::*;

rule! {
    /// `expert_parallel` asks for a kernel or a schedule without what that needs, or meets a feature that it refuses.
    ///
    /// Most of these options belong to the `deepep` backend or to grouped matrix products, and DeepSpeed checks them in
    /// `initialize`, before it looks at the model. `deepep` moves bf16 alone.
    ///
    /// At ZeRO stages 1 and 2 experts need `reduce_scatter` and an optimizer that DeepSpeed builds, and at stage 2
    /// contiguous gradients. Stage 3 takes them since 0.19.3, without hpZ, quantized gradients or a sequence-parallel
    /// mesh. Together with AutoTP they refuse DeepCompile, `deepep`, and any offload but that of the optimizer to the CPU
    /// at stage 3, which came in 0.20.2.
    "expert-parallel", DeepSpeed(check)
}

/// The keys that name an attribute of a module or of the model's config.
const ATTRIBUTES: [&str; 9] = [
    "expert_w1",
    "expert_w2",
    "expert_w3",
    "num_experts_attr",
    "top_k_attr",
    "router_pattern",
    "expert_pattern",
    "shared_experts_pattern",
    "shared_experts_gate_pattern",
];

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_on(keys::EXPERTS_ENABLED) {
        check_values(s, out);
        check_kernels(s, out);
        super::expert_combinations::check(s, out);
    }
    Some(())
}

fn check_values(s: &Settings, out: &mut Findings) {
    let section = s.schema.key(s.schema.key(keys::EXPERTS_ENABLED).parent);
    for (id, _) in ATTRIBUTES.into_iter().filter_map(|name| section.child(name)) {
        let is_name =
            |value: &Value| value.as_text().is_some_and(|name| !name.is_empty() && !name.contains('.'));
        if s.get(id).is_some_and(|value| !value.is_null() && !is_name(value)) {
            out.error(|| {
                s.about(id, |key| format!("{key} must be the name of one attribute, without a dot"))
            });
        }
    }
    if matches!(s.get(keys::EXPERT_TOP_K), Some(Value::Int(..1) | Value::Bool(_))) {
        out.add(Severity::error_if(s.since(changes::EXPERT_COUNT_CHECKED)), || {
            s.about(keys::EXPERT_TOP_K, |key| format!("{key} must be at least 1, or \"auto\""))
                .removable(false)
        });
    }
    let spreads = s.text(keys::EXPERT_BACKEND) == Some("deepep") && s.int(keys::EXPERT_SIZE) > Some(1);
    if let Some(dtype) = s.model_dtype().filter(|dtype| spreads && *dtype != Dtype::Bf16) {
        // Without a 16-bit mode DeepSpeed leaves the model as the script made it, which may be bf16.
        out.add(Severity::error_if(dtype == Dtype::Fp16), || {
            s.about(keys::EXPERT_BACKEND, |key| format!("{key} is deepep, which needs a model in bf16"))
        });
    }
}

fn check_kernels(s: &Settings, out: &mut Findings) -> Option<()> {
    let mut needs = |id, lacking: bool, need: &str| {
        if lacking {
            out.error(|| s.about(id, |key| format!("{key} needs {need}")));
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
    needs(
        keys::EXPERT_SKIP_RECOMPUTE,
        s.is_on(keys::EXPERT_SKIP_RECOMPUTE) && s.text(keys::EXPERT_LAYER_PATTERN).is_some(),
        "a preset in place of moe_layer_pattern",
    );
    for (id, kernel) in
        [(keys::EXPERT_COMBINE, "fused_weighted_sum"), (keys::EXPERT_ROW_WEIGHTING, "activation")]
    {
        needs(id, is(id, kernel) && is(keys::EXPERT_SCORE_APPLY, "pre"), "the score_apply \"post\"");
    }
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
