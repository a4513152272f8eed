//! The sections that are absent unless they are asked for.

use super::BuildOptions;
use super::draft::{ConfigDraft, refuse_owned};
use crate::error::Result;
use crate::libraries::deepspeed::batch::positive;

pub(super) fn write(options: &BuildOptions, draft: &mut ConfigDraft) -> Result<()> {
    draft.extend(
        "activation_checkpointing",
        "activation_checkpointing",
        &options.activation_checkpointing,
    )?;
    let features = [
        ("hybrid_engine", "hybrid_engine", &options.hybrid_engine),
        ("autotuning", "autotuning", &options.autotuning),
        ("flops_profiler", "flops_profiler", &options.flops_profiler),
        ("tensorboard", "tensorboard", &options.tensorboard),
        ("wandb", "wandb", &options.wandb),
        ("csv", "csv_monitor", &options.csv),
    ];
    for (keyword, section, settings) in features {
        let Some(settings) = settings else { continue };
        refuse_owned(
            keyword,
            settings,
            &[("enabled", &format!("{keyword} itself, which is on when given"))],
        )?;
        draft.set(keyword, &format!("{section}.enabled"), true)?;
        draft.extend(keyword, section, settings)?;
    }
    let Some(steps) = options.log_every else { return Ok(()) };
    draft.set("log_every", "steps_per_print", positive("log_every", steps)?)
}
