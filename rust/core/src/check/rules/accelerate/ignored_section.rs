//! Sections that the chosen launch does not read.

use super::prelude::*;
use crate::libraries::transformers::changes::DEEPSPEED_THROUGH_ACCELERATE;

rule! {
    /// A section of a launcher file has no effect on this kind of launch.
    ///
    /// `deepspeed_config`, `fsdp_config` and `megatron_lm_config` are read only under their own `distributed_type`, and
    /// `fp8_config` only with `mixed_precision: fp8`. A DeepSpeed launch does not pass `dynamo_config` on. Accelerate reads
    /// `fp8_config` only from 1.4 on, and a Trainer before Transformers 4.30 uses neither its DeepSpeed nor its FSDP.
    "launcher-ignored-section", Accelerate(check), Launch(check_trainer)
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
                launcher.about(section.id, |key| {
                    format!("Accelerate ignores the section {key} unless {condition}")
                })
            });
        }
    }
    if launcher.config.get("dynamo_backend").is_some() && launcher.config.get("dynamo_config")?.is_truthy() {
        out.warning(|| {
            launcher.about(keys::DYNAMO_CONFIG, |key| {
                format!("the old key dynamo_backend replaces the whole of {key}")
            })
        });
    }
    Some(())
}

fn check_trainer(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher = launch.accelerate.as_ref().filter(|launcher| launcher.is_bypassed)?;
    let trainer = launch.trainer.as_ref()?;
    let kinds = [(when::DEEPSPEED, "deepspeed"), (when::FSDP, "fsdp")];
    let (_, argument) = kinds.into_iter().find(|(kind, _)| launcher.holds(*kind))?;
    if !trainer.value(argument)?.is_truthy() {
        out.warning(|| {
            launcher.about(keys::DISTRIBUTED_TYPE, |key| {
                format!(
                    "before Transformers {DEEPSPEED_THROUGH_ACCELERATE} the Trainer ignores \
                     {key}, and trains unsharded; give it --{argument}"
                )
            })
        });
    }
    Some(())
}
