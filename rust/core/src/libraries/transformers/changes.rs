//! The releases in which the behaviour of Transformers changed. Each constant is the first release with the change.
//!
//! Paths are within the `transformers` package. Which arguments a release has is in the generated data instead.

use crate::schema::Version;

// The parser

/// A field's flag can be spelt with dashes too.
///
/// `hf_argparser.py`, `HfArgumentParser._parse_dataclass_field`.
pub const FLAGS_WITH_DASHES: Version = Version(4, 46, 0);

/// Text that starts with a brace is read as JSON, for the arguments that take a dict.
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const JSON_IN_ARGUMENTS: Version = Version(4, 40, 0);

// Steps and schedules

/// The steps of warm-up must not be negative. Until [`ONE_WARMUP_STEP_ALLOWED`], 1 is refused too.
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const WARMUP_STEPS_CHECKED: Version = Version(4, 42, 0);

/// A warm-up of exactly one step is accepted again.
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const ONE_WARMUP_STEP_ALLOWED: Version = Version(4, 44, 0);

/// `warmup_steps` below 1 is a share of the run, and `warmup_ratio`, while it lasts, overwrites it. Until then the
/// ratio counted only while the steps were 0.
///
/// `training_args.py`, `TrainingArguments.get_warmup_steps`.
pub const WARMUP_STEPS_MAY_BE_SHARE: Version = Version(5, 0, 0);

/// With `save_strategy` "best", `load_best_model_at_end` no longer needs the two strategies to be equal.
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const BEST_MODEL_WITH_ANY_STRATEGY: Version = Version(4, 48, 0);

/// `torch_empty_cache_steps` must be above 0.
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const CACHE_STEPS_CHECKED: Version = Version(4, 50, 0);

// DeepSpeed

/// The Trainer starts DeepSpeed through Accelerate, and no longer by itself. An `optimizer` section then needs a
/// `scheduler` section, until [`OWN_SCHEDULE_FOR_DEEPSPEED_OPTIMIZER`].
///
/// `deepspeed.py`, `deepspeed_init` and `deepspeed_optim_sched`.
pub const DEEPSPEED_THROUGH_ACCELERATE: Version = Version(4, 30, 0);

/// The Trainer's schedule works with DeepSpeed's optimizer again.
///
/// `integrations/deepspeed.py`, `deepspeed_optim_sched`.
pub const OWN_SCHEDULE_FOR_DEEPSPEED_OPTIMIZER: Version = Version(4, 34, 0);

/// DeepSpeed and FSDP refuse `auto_find_batch_size`, and `save_only_model` beside `load_best_model_at_end`.
///
/// `trainer.py`, `Trainer.create_accelerator_and_postprocess`.
pub const SHARDED_RUNS_CHECKED: Version = Version(4, 38, 0);

/// Only ZeRO stage 3 refuses `auto_find_batch_size`.
///
/// `trainer.py`, `Trainer.create_accelerator_and_postprocess`.
pub const BATCH_SEARCH_BELOW_STAGE_3: Version = Version(4, 45, 0);

/// At stage 3, `stage3_prefetch_bucket_size` is filled with an integer, and no longer with a fraction.
///
/// `integrations/deepspeed.py`, `HfTrainerDeepSpeedConfig.trainer_config_finalize`.
pub const WHOLE_PREFETCH_BUCKET: Version = Version(4, 45, 0);

/// The Trainer leaves its `Accelerator` to read the accumulation from the launcher, where `auto` is no number.
/// It does so until [`ACCUMULATION_PASSED_AGAIN`].
///
/// `trainer.py`, `Trainer.create_accelerator_and_postprocess`.
pub const ACCUMULATION_LEFT_TO_LAUNCHER: Version = Version(4, 46, 2);

/// The Trainer, which has divided the loss already, tells DeepSpeed not to divide it by the accumulation.
///
/// `trainer.py`, `Trainer.training_step`.
pub const DEEPSPEED_TOLD_NOT_TO_DIVIDE: Version = Version(4, 49, 0);

/// `autotp_size` is read, and above 1 the model is split by DeepSpeed's `tp_model_init`.
///
/// `integrations/deepspeed.py`, `deepspeed_init`.
pub const AUTOTP_READ: Version = Version(4, 50, 0);

/// The world size is divided by `autotp_size`, even if that is 0.
///
/// `trainer.py`, `Trainer.get_total_train_batch_size`.
pub const AUTOTP_DIVIDES_WORLD: Version = Version(4, 53, 0);

/// Beside an `optimizer` section, Adafactor is refused when `optim` names it too, and not only its own flag.
///
/// `integrations/deepspeed.py`, `deepspeed_optim_sched`.
pub const ADAFACTOR_REFUSED_BY_NAME: Version = Version(4, 57, 0);

/// Adafactor beside an `optimizer` section is ignored like any other optimizer, and no longer refused.
///
/// `integrations/deepspeed.py`, `deepspeed_optim_sched`.
pub const ADAFACTOR_IGNORED: Version = Version(5, 0, 0);

/// The keys of the `amp` section are no longer filled.
///
/// `integrations/deepspeed.py`, `HfTrainerDeepSpeedConfig.trainer_config_process`.
pub const APEX_DROPPED: Version = Version(5, 0, 0);

/// The Trainer gives its `Accelerator` the accumulation again.
///
/// `trainer.py`, `Trainer.create_accelerator_and_postprocess`.
pub const ACCUMULATION_PASSED_AGAIN: Version = Version(5, 2, 0);

/// A run without warm-up fills in one step of it, and no longer 0.
///
/// `integrations/deepspeed.py`, `HfTrainerDeepSpeedConfig.trainer_config_finalize`.
pub const WARMUP_OF_AT_LEAST_ONE_STEP: Version = Version(5, 18, 0);

/// From here on, releases treat a DeepSpeed config alike. A later change in this part of the file must move it.
///
/// `integrations/deepspeed.py`, `HfTrainerDeepSpeedConfig`.
pub const LAST_FOR_DEEPSPEED_CONFIGS: Version = WARMUP_OF_AT_LEAST_ONE_STEP;

// FSDP

/// The keys of the FSDP config may be written with or without `fsdp_`.
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const FSDP_PREFIX_OPTIONAL: Version = Version(4, 32, 0);

/// FSDP's own activation checkpointing is refused beside the Trainer's.
///
/// `trainer.py`, `Trainer.create_accelerator_and_postprocess`.
pub const TWO_CHECKPOINTINGS_REFUSED: Version = Version(4, 33, 0);

/// `fsdp` knows the hybrid strategies.
///
/// `trainer_utils.py`, `FSDPOption`.
pub const HYBRID_SHARDING: Version = Version(4, 36, 0);

/// Loading on one rank alone is refused without `sync_module_states`, until [`FSDP_2_BY_DEFAULT`].
///
/// `training_args.py`, `TrainingArguments.__post_init__`.
pub const EFFICIENT_LOADING_NEEDS_SYNC: Version = Version(4, 41, 0);

/// `save_only_model` is refused with a sharded state dict.
///
/// `trainer.py`, `Trainer.create_accelerator_and_postprocess`.
pub const SHARDED_STATE_NEEDS_FULL_SAVE: Version = Version(4, 50, 0);

/// FSDP 2 is the default and wraps layers unasked. The words of `fsdp` only set defaults of the FSDP config, which
/// is not opened without `fsdp`.
///
/// `training_args.py`, `TrainingArguments._process_fsdp_args`.
pub const FSDP_2_BY_DEFAULT: Version = Version(5, 10, 0);
