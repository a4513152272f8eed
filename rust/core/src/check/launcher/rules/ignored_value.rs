//! Values that never reach the run.

use super::prelude::*;
use crate::check::launcher::plugin;

rule! {
    /// A value in a launcher file never reaches the run.
    ///
    /// The launcher does not pass NVMe folders on, so DeepSpeed writes to a folder called `none`; put them in a
    /// DeepSpeed file. `rdzv_backend` and `enable_cpu_affinity` work only as flags on the command line, `use_cpu` only
    /// where a single process starts, and `zero3_init_flag` only at ZeRO stage 3.
    "launcher-ignored-value", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    let at_top = |name| launch.given(name).filter(|entry| entry.path.steps().len() == 1);
    if let Some(entry) = at_top("rdzv_backend").filter(|entry| entry.written.as_text() != Some("static")) {
        out.add(Severity::warning_if(launch.reads(When::Rendezvous)), || {
            entry.about("the launch stays static unless you pass --rdzv_backend on the command line")
        });
    }
    if let Some(entry) = at_top("enable_cpu_affinity").filter(|entry| entry.written.is_truthy()) {
        out.note(|| {
            entry.about("it has no effect unless you pass --enable_cpu_affinity on the command line")
        });
    }
    if let Some(entry) =
        launch.given("use_cpu").filter(|_| launch.is_on("use_cpu") && launch.is_distributed())
    {
        out.warning(|| {
            entry.about("this distributed_type does not pass it on, so the script still takes the GPUs")
        });
    }
    if let Some(entry) =
        at_top("fp16").filter(|_| launch.is_on("fp16") && launch.config.get("mixed_precision").is_some())
    {
        out.add(Severity::warning_if(launch.text("mixed_precision") != Some("fp16")), || {
            entry.about("this old key has no effect beside mixed_precision").on_key().removable(true)
        });
    }
    let stage = plugin::stage(launch)?;
    check_init_flag(launch, stage, out);
    for (device, folder) in [
        ("offload_optimizer_device", "offload_optimizer_nvme_path"),
        ("offload_param_device", "offload_param_nvme_path"),
    ] {
        let on_nvme = launch.text(device).is_some_and(|name| name.eq_ignore_ascii_case("nvme"));
        match (launch.given(folder), launch.given(device)) {
            (Some(entry), _) | (_, Some(entry)) if on_nvme && stage == 3 => out.warning(|| {
                entry.about("the launcher passes no NVMe folder on, so DeepSpeed writes to one called none; use a DeepSpeed file")
            }),
            (Some(entry), _) if entry.written.as_text() != Some("none") => {
                out.note(|| entry.about("it has no effect without offload to NVMe at ZeRO stage 3"));
            }
            _ => {}
        }
    }
    Some(())
}

/// Reports `zero3_init_flag` at a stage that switches it off.
pub fn check_init_flag(launch: &Launch, stage: i64, out: &mut Findings) {
    if let Some(entry) =
        launch.given("zero3_init_flag").filter(|_| launch.is_on("zero3_init_flag") && stage != 3)
    {
        out.under(&RULE).warning(|| {
            entry
                .about(format!(
                    "loading the model in shards needs ZeRO stage 3, and is switched off at stage {stage}"
                ))
                .choose(false)
        });
    }
}
