//! The other features that automatic expert parallelism does not go with.

use super::prelude::*;

pub fn check(s: &Settings, out: &mut Findings) {
    let mut refuse = |id, clashes: bool, case: &str| {
        if clashes {
            out.error(|| {
                s.about(id, |key| {
                    format!(
                        "DeepSpeed {} refuses this value of {key} with expert parallelism{case}",
                        s.schema.version
                    )
                })
            });
        }
    };
    with_zero(s, &mut refuse);
    if s.since(changes::EXPERTS_WITH_AUTOTP) {
        with_tensor_parallelism(s, &mut refuse);
    }
    let reorders = s.is_on(keys::DATA_BEFORE_EXPERTS);
    refuse(keys::DATA_BEFORE_EXPERTS, reorders && s.has_sequence_mesh(), " on a sequence-parallel mesh");
    with_quantization(s, out);
    with_optimizer(s, out);
}

fn with_optimizer(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.has_section(keys::ZENFLOW) {
        out.warning(|| {
            s.about(keys::ZENFLOW, |key| {
                format!("{key} selects columns of matrices, and can fail on the stacked weights of experts")
            })
        });
    }
    if s.uses_client_optimizer() && matches!(s.stage()?, 1 | 2) {
        // Any other script may have given its experts a group of their own.
        let is_plain = s.script().client_optimizer == Some(true) || s.host() == Host::Transformers;
        out.add(Severity::error_if(is_plain), || {
            s.about(keys::EXPERTS_ENABLED, |key| {
                format!(
                    "{key} is on, but at ZeRO stages 1 and 2, experts need parameter groups marked as MoE, \
                     which DeepSpeed makes only for the config's optimizer section"
                )
            })
        });
    }
    Some(())
}

fn with_zero(s: &Settings, refuse: &mut impl FnMut(KeyId, bool, &str)) -> Option<()> {
    let stage = s.stage()?;
    if stage < 3 {
        for id in s.keys_that_experts_need()? {
            refuse(*id, s.is_off(*id), " while it is off");
        }
    } else if !s.since(changes::EXPERTS_AT_STAGE_3) {
        refuse(keys::STAGE, true, "; use stage 2");
    } else {
        let above = |id, least| s.int(id).is_some_and(|size| size > least);
        let at_stage_3 = " at ZeRO stage 3";
        refuse(keys::QUANTIZED_GRADIENTS, s.is_on(keys::QUANTIZED_GRADIENTS), at_stage_3);
        refuse(keys::HPZ_SIZE, above(keys::HPZ_SIZE, 1), at_stage_3);
        let mics = above(keys::MICS_SHARD_SIZE, 0) && !s.schema.key(keys::MICS_SHARD_SIZE).removed;
        refuse(keys::MICS_SHARD_SIZE, mics, at_stage_3);
        refuse(keys::SEQUENCE_PARALLEL, s.has_sequence_mesh(), at_stage_3);
    }
    Some(())
}

fn with_tensor_parallelism(s: &Settings, refuse: &mut impl FnMut(KeyId, bool, &str)) -> Option<()> {
    let presets = s.text(keys::TP_PRESET).zip(s.text(keys::EXPERT_PRESET));
    refuse(
        keys::TP_PRESET,
        presets.is_some_and(|(tensor, expert)| tensor != expert),
        " of another preset_model",
    );
    if s.int(keys::AUTOTP_SIZE)? < 2 {
        return None;
    }
    let mut refuse = |id, clashes| refuse(id, clashes, " and AutoTP together");
    for id in [keys::DEEPCOMPILE, keys::DATA_BEFORE_EXPERTS, keys::EXPERT_ASYNC_SPLIT] {
        refuse(id, s.is_on(id));
    }
    refuse(keys::EXPERT_BACKEND, s.text(keys::EXPERT_BACKEND) == Some("deepep"));
    // Later releases refuse AutoTP on any such mesh, which another rule reports.
    refuse(keys::SEQUENCE_PARALLEL, s.has_sequence_mesh() && !s.since(changes::AUTOTP_REFUSES_MESH));
    let stage = s.stage()?;
    refuse(keys::STAGE, stage == 3 && !s.since(changes::EXPERTS_WITH_AUTOTP_AT_STAGE_3));
    if !s.since(changes::EXPERTS_WITH_AUTOTP_AND_OFFLOAD) {
        for (section, device) in
            [(keys::OFFLOAD_OPTIMIZER, keys::OPTIMIZER_DEVICE), (keys::OFFLOAD_PARAM, keys::PARAM_DEVICE)]
        {
            refuse(if s.has(device) { device } else { section }, s.has(device) || s.has_section(section));
        }
        return Some(());
    }
    refuse(keys::PARAM_DEVICE, s.device(keys::PARAM_DEVICE).is_some_and(|device| device != Device::None));
    let device = s.device(keys::OPTIMIZER_DEVICE).filter(|device| *device != Device::None)?;
    refuse(keys::OPTIMIZER_DEVICE, stage != 3 || device != Device::Cpu || s.builds_muon());
    Some(())
}

fn with_quantization(s: &Settings, out: &mut Findings) {
    if !s.is_on(keys::SUBCHANNEL_ENABLED) {
        return;
    }
    // The default patterns select the experts, and others may leave them out.
    let selects_experts = !s.has(keys::SUBCHANNEL_MODULES) && !s.has(keys::SUBCHANNEL_EXCLUDED);
    for (id, clashes) in [
        (keys::EXPERT_GATE_UP, s.text(keys::EXPERT_GATE_UP) == Some("fused")),
        (keys::EXPERT_OVERLAP, s.is_on(keys::EXPERT_OVERLAP)),
        (keys::EXPERT_FLUSH_PERIOD, s.int(keys::EXPERT_FLUSH_PERIOD).is_some_and(|period| period > 1)),
        (keys::EXPERT_ROW_WEIGHTING, s.text(keys::EXPERT_ROW_WEIGHTING) == Some("activation")),
    ] {
        if clashes {
            out.add(Severity::error_if(selects_experts), || {
                s.about(id, |key| {
                    format!("DeepSpeed refuses {key} for experts that quantization.subchannel selects")
                })
            });
        }
    }
}
