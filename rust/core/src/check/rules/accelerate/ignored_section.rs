//! Sections that the chosen launch does not read.

use super::prelude::*;

rule! {
    /// A section of a launcher file has no effect on this kind of launch.
    ///
    /// `deepspeed_config`, `fsdp_config` and `megatron_lm_config` are read only under their own `distributed_type`, and
    /// `fp8_config` only with `mixed_precision: fp8`. A DeepSpeed launch does not pass `dynamo_config` on.
    "launcher-ignored-section", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    launcher.get(keys::DISTRIBUTED_TYPE).filter(|_| launcher.has(keys::DISTRIBUTED_TYPE))?;
    for section in launcher.sections().into_iter().filter(|section| !launcher.is_read(section)) {
        let is_set =
            launcher.section(section.id).is_some_and(|keys| keys.iter().any(|(_, value)| !value.is_null()));
        let asks = section.id != keys::DYNAMO_CONFIG
            || launcher.choice(keys::DYNAMO_BACKEND).is_some_and(|name| name != "NO");
        if is_set && asks {
            let condition = section.facts.text("when_in_words")?;
            out.warning(|| {
                launcher.about(section.id, format!("Accelerate ignores this section unless {condition}"))
            });
        }
    }
    if launcher.config.get("dynamo_backend").is_some() && launcher.config.get("dynamo_config")?.is_truthy() {
        out.warning(|| {
            launcher.about(keys::DYNAMO_CONFIG, "the old key dynamo_backend replaces this whole section")
        });
    }
    Some(())
}
