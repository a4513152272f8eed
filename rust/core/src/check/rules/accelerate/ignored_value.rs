//! Values that never reach the run.

use super::prelude::*;
use crate::libraries::accelerate::built_config;
use crate::libraries::{deepspeed, transformers};

rule! {
    /// A value in a launcher file never reaches the run.
    ///
    /// The launcher does not pass NVMe folders on, so DeepSpeed writes to a folder called `none`; put them in a
    /// DeepSpeed file. `rdzv_backend` and `enable_cpu_affinity` work only as flags on the command line, `use_cpu` only
    /// where a single process starts, and `zero3_init_flag` only at ZeRO stage 3.
    ///
    /// Before 1.16, a `gradient_clipping` of 0 gives DeepSpeed's default. Before 0.30 so does a missing one, whatever
    /// the Trainer's `max_grad_norm`.
    "launcher-ignored-value", Accelerate(check), Launch(check_init_flag), Launch(check_clipping)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let at_top = |name| {
        launcher
            .given(name)
            .filter(|entry| entry.origin.path.steps().len() == 1 && !entry.origin.is_in_script())
    };
    if let Some(entry) = at_top(keys::RDZV_BACKEND).filter(|entry| entry.written.as_text() != Some("static"))
    {
        out.add(Severity::warning_if(launcher.holds(when::RENDEZVOUS)), || {
            entry.about(|key| {
                format!(
                    "{key} has no effect in the file; the launch stays static unless you \
                     pass --rdzv_backend on the command line"
                )
            })
        });
    }
    if let Some(entry) = at_top(keys::ENABLE_CPU_AFFINITY).filter(|entry| entry.written.is_truthy()) {
        out.note(|| {
            entry.about(|key| {
                format!("{key} has no effect unless you pass --enable_cpu_affinity on the command line")
            })
        });
    }
    if let Some(entry) = launcher
        .given(keys::USE_CPU)
        .filter(|_| launcher.is_set_on(keys::USE_CPU) && launcher.holds(when::DISTRIBUTED))
    {
        out.warning(|| {
            entry.about(|key| {
                format!(
                    "{key} is not passed on under this distributed_type, so the script still takes the GPUs"
                )
            })
        });
    }
    if let Some(entry) = at_top(keys::FP16)
        .filter(|_| launcher.is_set_on(keys::FP16) && launcher.config.get("mixed_precision").is_some())
    {
        out.add(Severity::warning_if(launcher.choice(keys::MIXED_PRECISION) != Some("fp16")), || {
            entry
                .about(|key| format!("the old key {key} has no effect beside mixed_precision"))
                .on_key()
                .removable(true)
        });
    }
    let stage = built_config::stage(launcher)?;
    for (device, folder) in [
        (keys::OFFLOAD_OPTIMIZER_DEVICE, keys::OFFLOAD_OPTIMIZER_NVME_PATH),
        (keys::OFFLOAD_PARAM_DEVICE, keys::OFFLOAD_PARAM_NVME_PATH),
    ] {
        let on_nvme = launcher.choice(device).is_some_and(|name| name.eq_ignore_ascii_case("nvme"));
        match (launcher.given(folder), launcher.given(device)) {
            (Some(entry), _) | (_, Some(entry)) if on_nvme && stage == 3 => out.warning(|| {
                entry.about(|key| {
                    format!(
                        "despite {key}, the launcher passes no NVMe folder on, so DeepSpeed \
                         writes to one called none; use a DeepSpeed file"
                    )
                })
            }),
            (Some(entry), _) if entry.written.as_text() != Some("none") => {
                out.note(|| {
                    entry.about(|key| format!("{key} has no effect without offload to NVMe at ZeRO stage 3"))
                });
            }
            _ => {}
        }
    }
    Some(())
}

/// Reports a limit that is lost, because this release builds a DeepSpeed config without one.
fn check_clipping(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher =
        launch.accelerate.as_ref().filter(|launcher| built_config::leaves_out_clipping(launcher))?;
    let config = launch.deepspeed_settings().filter(|config| config.script().config_comes_from_launcher)?;
    built_config::stage(launcher)?;
    let standing = config.get(deepspeed::keys::CLIPPING)?;
    let (wanted, whose) =
        match launcher.value(keys::GRADIENT_CLIPPING).filter(|limit| limit.as_number().is_some()) {
            Some(limit) => (limit, "the gradient_clipping"),
            None => (
                config.script().trainer_argument(transformers::keys::MAX_GRAD_NORM)?,
                "the Trainer's max_grad_norm",
            ),
        };
    if wanted.as_number()? != standing.as_number()? {
        out.warning(|| {
            let version = launcher.schema.version;

            let place = if launcher.has(keys::GRADIENT_CLIPPING) {
                keys::GRADIENT_CLIPPING
            } else {
                keys::DISTRIBUTED_TYPE
            };
            launcher.about(place, |_| {
                format!(
                    "Accelerate {version} does not pass {whose} of {wanted} on, so \
                     DeepSpeed's default of {standing} applies"
                )
            })
        });
    }
    Some(())
}

/// Reports `zero3_init_flag` at a stage that switches it off.
fn check_init_flag(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher = launch.accelerate.as_ref().filter(|launcher| launcher.holds(when::DEEPSPEED))?;
    let stage = launch.deepspeed_settings()?.written(deepspeed::keys::STAGE)?.as_whole()?;
    if let Some(entry) = launcher
        .given(keys::ZERO3_INIT_FLAG)
        .filter(|_| launcher.is_set_on(keys::ZERO3_INIT_FLAG) && stage != 3)
    {
        out.warning(|| {
            entry
                .about(|key| {
                    format!(
                        "{key} needs ZeRO stage 3 to load the model in shards, and \
                         is switched off at stage {stage}"
                    )
                })
                .choose(false)
        });
    }
    Some(())
}
