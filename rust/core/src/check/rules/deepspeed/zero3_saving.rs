//! What ZeRO stage 3 needs to save a model.

use super::prelude::*;

rule! {
    /// At ZeRO stage 3 or under AutoTP, saving will not give what may be expected.
    ///
    /// Each rank holds only a slice of the weights. Unless `stage3_gather_16bit_weights_on_model_save` is on, the hosts
    /// write no model file, and the weights must be rebuilt from a checkpoint. `elastic_checkpoint` is for stages 1
    /// and 2. With expert parallelism DeepSpeed can neither gather the weights nor save an optimizer on NVMe.
    /// Before 0.13.0 no run that offloads to NVMe can save a checkpoint.
    "zero3-saving", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !out.wants_advice() {
        return None;
    }
    if s.stage()? != 3 {
        if s.host_gathers_tensor_parallel_weights() && s.is_off(keys::GATHER_ON_SAVE) {
            out.warning(|| {
                s.about(keys::GATHER_ON_SAVE, |key| {
                    format!("while {key} is off, {} cannot save a model that AutoTP has split", s.host())
                })
                .choose(true)
            });
        }
        return None;
    }
    if s.is_on(keys::ELASTIC_CHECKPOINT) {
        out.warning(|| {
            s.about(keys::ELASTIC_CHECKPOINT, |key| {
                format!(
                    "{key} is on, but stage 3 has no elastic checkpoints; convert \
                     to a universal checkpoint instead"
                )
            })
            .removable(false)
        });
    }
    if !s.since(changes::NVME_CHECKPOINTS)
        && let Some(id) = [keys::OPTIMIZER_DEVICE, keys::PARAM_DEVICE].into_iter().find(|id| s.swaps(*id))
        && s.trains()
    {
        out.warning(|| {
            let first = changes::NVME_CHECKPOINTS;
            s.about(id, |key| {
                format!("{key} is nvme, and before {first} such a run raises at its first checkpoint")
            })
        });
    }
    if s.is_on(keys::EXPERTS_ENABLED) && s.swaps(keys::OPTIMIZER_DEVICE) {
        out.warning(|| {
            s.about(keys::OPTIMIZER_DEVICE, |key| {
                format!("{key} is nvme, but with expert parallelism, an optimizer on NVMe cannot be saved")
            })
        });
    }
    if s.is_on(keys::EXPERTS_ENABLED) && s.is_on(keys::GATHER_ON_SAVE) {
        out.warning(|| {
            s.about(keys::GATHER_ON_SAVE, |key| {
                format!("{key} is on, but with expert parallelism, gathering the weights fails")
            })
        });
    }
    if s.host() != Host::DeepSpeed && s.is_off(keys::GATHER_ON_SAVE) {
        out.note(|| {
            s.about(keys::GATHER_ON_SAVE, |key| {
                format!("while {key} is off, {} cannot save the model's weights as one file", s.host())
            })
        });
    }
    Some(())
}
