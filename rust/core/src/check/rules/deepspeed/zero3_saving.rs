//! What ZeRO stage 3 needs to save a model.

use super::prelude::*;

rule! {
    /// At ZeRO stage 3, saving will not give what may be expected.
    ///
    /// Each rank holds only a slice of the weights. Unless `stage3_gather_16bit_weights_on_model_save` is on, the hosts
    /// write no model file, and the weights must be rebuilt from a checkpoint. `elastic_checkpoint` is for stages 1
    /// and 2.
    "zero3-saving", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !out.wants_advice() || s.stage()? != 3 {
        return None;
    }
    if s.is_on(keys::ELASTIC_CHECKPOINT) {
        out.warning(|| {
            s.about(
                keys::ELASTIC_CHECKPOINT,
                "stage 3 has no elastic checkpoints; convert to a universal checkpoint instead",
            )
            .removable(false)
        });
    }
    if s.host() != Host::DeepSpeed && s.is_off(keys::GATHER_ON_SAVE) {
        out.note(|| {
            s.about(
                keys::GATHER_ON_SAVE,
                format!("while it is off, {} cannot save the model's weights as one file", s.host()),
            )
        });
    }
    Some(())
}
