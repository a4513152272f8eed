//! The checkpointing section's own dependencies.

use super::prelude::*;

rule! {
    /// `activation_checkpointing` asks for something that needs more.
    ///
    /// The section switches nothing on. It only tunes `deepspeed.checkpointing`, for a script that configures and calls
    /// that; Transformers' gradient checkpointing does not read it. Once it is configured, contiguous memory needs
    /// `partition_activations` and `number_checkpoints`.
    "activation-checkpointing", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_on(keys::CONTIGUOUS_CHECKPOINTS)
        && !(s.flag(keys::PARTITION_ACTIVATIONS)? && s.flag(keys::NUMBER_CHECKPOINTS)?)
    {
        out.warning(|| {
            s.about(keys::CONTIGUOUS_CHECKPOINTS, |key| {
                format!(
                    "{key} needs partition_activations and number_checkpoints, or \
                     deepspeed.checkpointing.configure fails"
                )
            })
            .choose(false)
        });
    } else if out.wants_advice()
        && s.schema.key(keys::CHECKPOINTING).children().any(|id| s.has(id) && s.is_on(id))
    {
        out.note(|| {
            s.about(keys::CHECKPOINTING, |key| {
                format!("{key} has an effect only if the script uses deepspeed.checkpointing")
            })
        });
    }
    Some(())
}
