//! Pairs of features that DeepSpeed refuses.

use super::prelude::*;

rule! {
    /// Two features cannot be used together in this release.
    ///
    /// This covers summed gradients, unmanaged accumulation, Muon, automatic tensor and sequence parallelism, and
    /// sub-channel quantization, each of which rules out some ZeRO stages or other features. The message names the
    /// pair.
    "incompatible-features", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let mut refuse = |id, clashes: bool, other: &str| {
        if clashes {
            out.error(|| {
                s.about(id, |key| {
                    format!(
                        "DeepSpeed {} refuses this value of {key} together with {other}",
                        s.schema.version
                    )
                })
            });
        }
    };
    let deepcompile = s.is_on(keys::DEEPCOMPILE);
    if s.text(keys::ALLREDUCE_OP) == Some("sum") {
        refuse(keys::ALLREDUCE_OP, s.stage() == Some(3), "ZeRO stage 3");
        refuse(keys::ALLREDUCE_OP, s.has_section(keys::ZENFLOW), "ZenFlow");
        refuse(keys::ALLREDUCE_OP, deepcompile, "DeepCompile");
    }
    if s.is_off(keys::MANAGED_ACCUMULATION) {
        let offloads = |id| s.device(id).is_some_and(|device| device != Device::None);
        refuse(
            keys::MANAGED_ACCUMULATION,
            s.stage()? < 2 && s.overlaps_communication()?,
            "overlap_comm below ZeRO stage 2",
        );
        refuse(keys::MANAGED_ACCUMULATION, deepcompile, "DeepCompile");
        refuse(keys::MANAGED_ACCUMULATION, s.is_on(keys::AMP_ENABLED), "amp");
        refuse(
            keys::MANAGED_ACCUMULATION,
            !s.since(changes::UNMANAGED_ACCUMULATION_WITH_OFFLOAD)
                && (offloads(keys::OPTIMIZER_DEVICE) || offloads(keys::PARAM_DEVICE)),
            "offload",
        );
    }
    if s.builds_muon() {
        let (stage, scatters) = (s.stage()?, s.flag(keys::REDUCE_SCATTER)?);
        refuse(keys::OPTIMIZER_TYPE, stage == 3 && !s.since(changes::MUON_AT_STAGE_3), "ZeRO stage 3");
        refuse(
            keys::OPTIMIZER_TYPE,
            stage == 3 && s.since(changes::MUON_AT_STAGE_3) && scatters,
            "reduce_scatter at ZeRO stage 3",
        );
        refuse(
            keys::OPTIMIZER_TYPE,
            stage == 3 && s.since(changes::MUON_AT_STAGE_3) && s.is_on(keys::QUANTIZED_GRADIENTS),
            "zero_quantized_gradients",
        );
        let is_pipeline = s.script().model_kind == Some(ModelKind::Pipeline);
        let is_split = s.script().model_kind.is_some()
            || s.is_on(keys::EXPERTS_ENABLED)
            || s.int(keys::AUTOTP_SIZE).is_some_and(|size| size > 1);
        let is_limited = s.since(changes::BF16_OPTIMIZER_LIMITS_MUON);
        if s.since(changes::BF16_OPTIMIZER_REFUSES_MUON) && (is_split || !is_limited) {
            let is_wrapped = stage == 1 && s.uses_zero_optimizer() == Some(false)
                || stage == 0 && is_pipeline && s.is_on(keys::BF16_ENABLED);
            let other = match is_limited {
                true => "the bf16 optimizer, for experts, a pipeline or AutoTP",
                false => "the bf16 optimizer, which fp32 gradients select at stage 1",
            };
            refuse(keys::OPTIMIZER_TYPE, is_wrapped, other);
        }
        let lacks_offload = s.since(changes::MUON_OFFLOAD_REFUSED)
            && !s.since(changes::MUON_OFFLOAD_ALLOWED)
            && matches!(stage, 1 | 2);
        refuse(
            keys::OPTIMIZER_TYPE,
            lacks_offload && scatters && s.offloads_optimizer()?,
            "offload and reduce_scatter",
        );
    }
    if let Some(size) = s.int(keys::AUTOTP_SIZE).filter(|size| *size > 1) {
        refuse(
            keys::AUTOTP_SIZE,
            !s.since(changes::AUTOTP_AT_STAGE_3) && s.stage() == Some(3),
            "ZeRO stage 3",
        );
        refuse(keys::AUTOTP_SIZE, s.is_on(keys::SUBCHANNEL_ENABLED), "sub-channel quantization");
        refuse(
            keys::TP_SIZE,
            s.since(changes::TP_SIZES_MUST_AGREE)
                && s.int(keys::TP_SIZE).is_some_and(|other| other != 1 && other != size),
            "another autotp_size",
        );
        refuse(
            keys::AUTOTP_SIZE,
            s.since(changes::AUTOTP_REFUSES_MESH)
                && (s.uses_autosp() || s.has(keys::DATA_PARALLEL) && s.has(keys::SEQUENCE_PARALLEL)),
            "a sequence-parallel mesh",
        );
    }
    if s.uses_autosp() {
        refuse(keys::COMPILE_PASSES, !deepcompile, "compile.deepcompile off");
        refuse(keys::COMPILE_PASSES, s.stage()? >= 2, "ZeRO stage 2 or 3");
    }
    Some(())
}
