//! Sections that the chosen launch does not read.

use super::prelude::*;

rule! {
    /// A section of a launcher file has no effect on this kind of launch.
    ///
    /// `deepspeed_config`, `fsdp_config` and `megatron_lm_config` are read only under their own `distributed_type`, and
    /// `fp8_config` only with `mixed_precision: fp8`. A DeepSpeed launch does not pass `dynamo_config` on.
    "launcher-ignored-section", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    if matches!(launch.mode, Mode::Unknown | Mode::SageMaker) {
        return None;
    }
    for section in keys::SECTIONS.iter().filter(|section| !launch.reads(section.when)) {
        let is_set =
            launch.section(section.name).is_some_and(|keys| keys.iter().any(|(_, value)| !value.is_null()));
        let asks =
            section.when != When::Dynamo || launch.text("dynamo_backend").is_some_and(|name| name != "NO");
        if is_set && asks {
            out.warning(|| {
                Finding::new(
                    section.name.into(),
                    format!("Accelerate ignores this section unless {}", section.condition),
                )
            });
        }
    }
    if launch.config.get("dynamo_backend").is_some() && launch.config.get("dynamo_config")?.is_truthy() {
        out.warning(|| {
            Finding::new("dynamo_config".into(), "the old key dynamo_backend replaces this whole section")
        });
    }
    Some(())
}
