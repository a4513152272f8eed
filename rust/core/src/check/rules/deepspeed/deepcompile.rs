//! Settings under `compile` that clash.

use super::prelude::*;

rule! {
    /// The `compile` section asks for passes or offloads that do not go together.
    ///
    /// DeepCompile offloads one of parameters, optimizer states and activations, and ZeRO's own offload of both
    /// parameters and optimizer counts as the first. The `autotp` pass runs alone. `autoep_non_moe` compiles what lies
    /// around the experts, and goes with no other parallelism, offload or DeepCompile. DeepSpeed checks these when the
    /// script calls `engine.compile()`, without which the section does nothing.
    ///
    /// At a ZeRO stage that it has no pass for, DeepCompile gives way to plain `torch.compile`, which is a warning.
    "deepcompile", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_on(keys::COMPILE_AROUND_EXPERTS) {
        check_regions(s, out);
    } else if s.is_on(keys::DEEPCOMPILE) {
        if s.has_compile_pass("autotp") {
            check_tensor_parallel_pass(s, out);
        } else if !s.has_compile_pass("autosp") {
            check_zero_passes(s, out);
        }
    }
    Some(())
}

fn check_regions(s: &Settings, out: &mut Findings) {
    let offloads = |id| s.device(id).is_some_and(|device| device != Device::None);
    let needs = [
        (s.flag(keys::EXPERTS_ENABLED) == Some(false), "expert_parallel"),
        (s.is_on(keys::DEEPCOMPILE), "deepcompile to be off"),
        (s.text(keys::EXPERT_BACKEND) == Some("deepep"), "the comm_backend \"comm\""),
        (s.int(keys::AUTOTP_SIZE).is_some_and(|size| size > 1), "AutoTP to be off"),
        (s.has_sequence_mesh(), "sequence parallelism to be off"),
        (s.script().model_kind == Some(ModelKind::Pipeline), "a model that is no pipeline"),
        (s.stage() == Some(3), "a ZeRO stage below 3"),
        (offloads(keys::OPTIMIZER_DEVICE) || offloads(keys::PARAM_DEVICE), "offload to be off"),
    ];
    for (_, need) in needs.into_iter().filter(|(lacking, _)| *lacking) {
        out.error(|| s.about(keys::COMPILE_AROUND_EXPERTS, |key| format!("{key} needs {need}")));
    }
}

fn check_tensor_parallel_pass(s: &Settings, out: &mut Findings) -> Option<()> {
    if ["autosp", "z1", "z3"].into_iter().any(|name| s.has_compile_pass(name)) {
        out.error(|| {
            s.about(keys::COMPILE_PASSES, |key| {
                format!("{key} has the autotp pass, which goes with no other")
            })
        });
    }
    if s.int(keys::AUTOTP_SIZE)? < 2 {
        out.warning(|| {
            s.about(keys::COMPILE_PASSES, |key| {
                format!(
                    "without an autotp_size above 1, the autotp pass in {key} \
                     gives way to plain torch.compile"
                )
            })
        });
        return None;
    }
    for (id, clashes) in [
        (keys::TP_OVERLAP, s.is_on(keys::TP_OVERLAP)),
        (keys::TP_EMBEDDING, s.is_on(keys::TP_EMBEDDING)),
        (keys::TP_LOSS_BACKEND, s.text(keys::TP_LOSS_BACKEND) == Some("fused_linear")),
    ] {
        if clashes {
            out.error(|| {
                s.about(id, |key| format!("DeepCompile's autotp pass refuses {key}")).removable(false)
            });
        }
    }
    Some(())
}

fn check_zero_passes(s: &Settings, out: &mut Findings) -> Option<()> {
    let stage = s.stage()?;
    if stage == 0 || stage == 2 && !s.since(changes::DEEPCOMPILE_AT_STAGE_2) {
        let falls_back = s.since(changes::DEEPCOMPILE_FALLS_BACK);
        out.add(Severity::error_if(!falls_back), || {
            let outcome = if falls_back { "so plain torch.compile runs instead" } else { "and refuses it" };
            s.about(keys::DEEPCOMPILE, |key| {
                format!("{key} is on, but DeepCompile has no pass for ZeRO stage {stage}, {outcome}")
            })
        });
    }
    if stage != 3 {
        return None;
    }
    let on_cpu = |id| s.device(id) == Some(Device::Cpu);
    let parameters = if s.is_on(keys::COMPILE_OFFLOAD_PARAMETERS) {
        Some("offload_parameters")
    } else {
        (on_cpu(keys::PARAM_DEVICE) && on_cpu(keys::OPTIMIZER_DEVICE))
            .then_some("ZeRO's offload of parameters and optimizer")
    };
    let states = s.is_on(keys::COMPILE_OFFLOAD_STATES);
    let mut refuse = |id, other: Option<&str>| {
        if let Some(other) = other {
            out.error(|| {
                s.about(id, |key| format!("DeepCompile refuses {key} together with {other}")).choose(false)
            });
        }
    };
    if states && s.since(changes::DEEPCOMPILE_OFFLOADS_CHECKED) {
        let by_zero = (s.offloads_optimizer() == Some(true)).then_some("ZeRO's offload_optimizer");
        refuse(keys::COMPILE_OFFLOAD_STATES, by_zero.or(parameters));
    }
    if s.is_on(keys::COMPILE_OFFLOAD_ACTIVATIONS) && s.since(changes::DEEPCOMPILE_ACTIVATION_OFFLOAD_ALONE) {
        refuse(keys::COMPILE_OFFLOAD_ACTIVATIONS, parameters.or(states.then_some("offload_opt_states")));
    }
    Some(())
}
