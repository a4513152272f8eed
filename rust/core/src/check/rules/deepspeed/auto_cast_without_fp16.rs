//! Inputs cast to half for a model that is not.

use super::prelude::*;

rule! {
    /// `fp16.auto_cast` is on while fp16 is off.
    ///
    /// Since 0.17.1 DeepSpeed casts floating-point inputs to half whether or not fp16 is on, and the first forward
    /// pass of a bf16 or fp32 model then fails. A model that takes only token ids is spared, so this is a warning.
    "auto-cast-without-fp16", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.since(changes::FP16_SECTION_ALWAYS_READ)
        && s.flag(keys::AUTO_CAST)?
        && !s.flag(keys::FP16_ENABLED)?
    {
        out.warning(|| {
            s.about(keys::AUTO_CAST, |key| {
                format!(
                    "fp16 is off, but {key} still casts floating-point inputs to \
                     half, which the model will refuse"
                )
            })
            .choose(false)
        });
    }
    Some(())
}
