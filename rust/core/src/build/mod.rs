//! DeepSpeed configs and Accelerate launcher configs from typed options.
//!
//! The builders write only keys that take effect, and refuse an option that cannot, under its own name.
//!
//! ```
//! use trainconf::build::{BuildOptions, Dtype, build};
//!
//! let config = build(&BuildOptions {
//!     stage: 2,
//!     precision: Some(Dtype::Bf16.into()),
//!     world_size: Some(8),
//!     global_batch: Some(256.into()),
//!     micro_batch: Some(4.into()),
//!     ..BuildOptions::default()
//! })?;
//! assert_eq!(config.get("gradient_accumulation_steps"), Some(&8.into()));
//! # Ok::<(), trainconf::Error>(())
//! ```

mod batch;
mod defects;
mod draft;
mod features;
mod forms;
mod fsdp;
mod launcher;
mod optimizer;
mod options;
mod overrides;
mod precision;
mod releases;
mod zero;

use crate::check;
use crate::error::{Error, Result};
use crate::launch::{LaunchOptions, Releases};
pub use crate::libraries::deepspeed::Host;
use crate::libraries::deepspeed::{Settings, Target};
pub use crate::training::{Device, Dtype};
use crate::value::Map;
pub use fsdp::{FsdpOptions, Sharded, Wrap};
pub use launcher::{LauncherOptions, build_launcher};
pub use options::{BuildOptions, Setting, Task};
pub use precision::float_dtype;
pub use releases::ReleaseSource;

use draft::ConfigDraft;

/// Builds a DeepSpeed config in which [`check`](check::check) finds neither an error nor a warning,
/// unless the options ask for something that the release trains wrongly.
pub fn build(options: &BuildOptions) -> Result<Map> {
    build_with_warnings(options).map(|(config, _)| config)
}

/// As [`build_with_warnings`], for a caller who has named no stage. That is 0, unless only stage 1 trains rightly.
pub fn build_at_lowest_stage(options: &BuildOptions) -> Result<(Map, Vec<String>)> {
    let at = |stage| build_with_warnings(&BuildOptions { stage, ..options.clone() });
    let plain = at(0)?;
    let sharded = (!plain.1.is_empty()).then(|| at(1).ok()).flatten();
    Ok(sharded.filter(|(_, warnings)| warnings.is_empty()).unwrap_or(plain))
}

/// As [`build`], with a warning for each such defect, and for releases that may fail together.
pub fn build_with_warnings(options: &BuildOptions) -> Result<(Map, Vec<String>)> {
    let run = options.releases.run_with_deepspeed(options.deepspeed.as_deref())?;
    let release = run.deepspeed_release();
    let overrides = overrides::normalized(&options.overrides, release.schema);
    let options = &overrides::adopted(options, &overrides)?;
    let host = options.effective_host()?;
    if options.task == Task::Eval {
        refuse_training_options(options)?;
    }
    let run = LaunchOptions { world_size: options.world_size, host: Some(host), ..run };
    let target = Releases::new(&run).under_host(host, &Target::new(release, host, options.world_size), &run);
    let mut draft = ConfigDraft::default();
    let training = options.training(host)?;
    batch::write(&training, host, &mut draft)?;
    precision::write(options, &training, &mut draft)?;
    zero::write(options, &training, host, &mut draft)?;
    optimizer::write(options, &target, &mut draft)?;
    features::write(options, &mut draft)?;
    draft.lay_over(overrides);

    let settings = Settings::new(&draft.config, target);
    draft.refuse_idle_keys(&settings)?;
    defects::avoid(&settings, &mut draft)?;
    let findings = check::check(&draft.config, &run.into()).findings;
    let (defects, others): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .partition(|finding| defects::is_warning_of_one(finding) || releases::is_possible_conflict(finding));
    draft.refuse_findings(&others)?;
    Ok((draft.config, defects.into_iter().map(|defect| defect.message).collect()))
}

fn refuse_training_options(options: &BuildOptions) -> Result<()> {
    let given = [
        ("accumulation", options.accumulation.is_some()),
        ("accumulation_dtype", options.accumulation_dtype.is_some()),
        ("loss_scaling", !options.loss_scaling.is_empty()),
        ("offload_optimizer", options.offload_optimizer != Device::None),
        ("gather_on_save", options.gather_on_save.is_some()),
        ("optimizer", options.optimizer.is_some()),
        ("lr", options.lr.is_some()),
        ("betas", options.betas.is_some()),
        ("eps", options.eps.is_some()),
        ("weight_decay", options.weight_decay.is_some()),
        ("optimizer_params", !options.optimizer_params.is_empty()),
        ("scheduler", options.scheduler.is_some()),
        ("warmup_steps", options.warmup_steps.is_some()),
        ("total_steps", options.total_steps.is_some()),
        ("scheduler_params", !options.scheduler_params.is_empty()),
        ("gradient_clipping", options.gradient_clipping.is_some()),
        ("activation_checkpointing", !options.activation_checkpointing.is_empty()),
        ("hybrid_engine", options.hybrid_engine.is_some()),
        ("autotuning", options.autotuning.is_some()),
        ("flops_profiler", options.flops_profiler.is_some()),
        ("zero.reduce_bucket_size", options.zero.get("reduce_bucket_size").is_some()),
        ("zero.reduce_scatter", options.zero.get("reduce_scatter").is_some()),
        ("zero.contiguous_gradients", options.zero.get("contiguous_gradients").is_some()),
        ("zero.sub_group_size", options.zero.get("sub_group_size").is_some()),
        ("log_every", options.log_every.is_some()),
        ("tensorboard", options.tensorboard.is_some()),
        ("wandb", options.wandb.is_some()),
        ("csv", options.csv.is_some()),
    ];
    without_effect(given, "when task is \"eval\", which takes no optimizer step")
}

/// Refuses the first option that is marked as given.
fn without_effect<'a>(options: impl IntoIterator<Item = (&'a str, bool)>, when: &str) -> Result<()> {
    match options.into_iter().find(|(_, given)| *given) {
        Some((keyword, _)) => Err(Error::config(keyword, format!("has no effect {when}"))),
        None => Ok(()),
    }
}
