//! The releases in which TRL's behaviour changed. Each constant is the first release with the change.
//!
//! Paths are within the `trl` package.

use crate::schema::Version;

// Its own programs

/// The program for supervised training drops words that it does not know.
///
/// `scripts/sft.py`, `parse_args_and_config` at its foot.
pub const SFT_DROPS_UNKNOWN: Version = Version(0, 18, 0);

/// All its programs drop words that they do not know, and take a mixture of data sets.
///
/// `scripts/dpo.py`, `make_parser` and the lines below it; the same in its neighbours.
pub const PROGRAMS_DROP_UNKNOWN: Version = Version(0, 22, 0);

/// Its programs refuse unknown words again, and drop only unknown keys of a recipe.
///
/// `scripts/sft.py`, `parse_args_and_config` at its foot; the same in its neighbours.
pub const PROGRAMS_REFUSE_UNKNOWN: Version = Version(1, 0, 0);

// Groups of completions

/// The batch of one pass over all processes must be a multiple of `num_generations`, which must be at least 2.
///
/// `trainer/grpo_trainer.py`, `GRPOTrainer.__init__`.
pub const GROUPS_CHECKED: Version = Version(0, 15, 0);

/// The groups are formed over all accumulated passes.
///
/// `trainer/grpo_trainer.py`, `GRPOTrainer.__init__`.
pub const GROUPS_SPAN_ACCUMULATION: Version = Version(0, 17, 0);

/// `generation_batch_size` must be a multiple of the batch over all processes. Until then a slip of brackets asked only
/// for a multiple of one process's batch.
///
/// `trainer/grpo_config.py`, `GRPOConfig.__post_init__`.
pub const GENERATION_BATCH_SPANS_PROCESSES: Version = Version(0, 19, 1);

/// The batch of evaluation is not checked, until [`EVALUATION_GROUPS_CHECKED_AGAIN`].
///
/// `trainer/grpo_config.py`, `GRPOConfig.__post_init__`.
pub const EVALUATION_GROUPS_UNCHECKED: Version = Version(0, 20, 0);

/// The batch of evaluation must be a multiple of `num_generations` again.
///
/// `trainer/grpo_config.py`, `GRPOConfig.__post_init__`.
pub const EVALUATION_GROUPS_CHECKED_AGAIN: Version = Version(0, 22, 0);

/// The batch of evaluation is held against `num_generations_eval`, if that is set.
///
/// `trainer/grpo_config.py`, `GRPOConfig.__post_init__`.
pub const EVALUATION_HAS_OWN_GROUPS: Version = Version(0, 26, 1);

/// `auto_find_batch_size` is refused, since a halved batch would break the groups.
///
/// `trainer/grpo_config.py`, `GRPOConfig.__post_init__`.
pub const BATCH_SEARCH_REFUSED: Version = Version(1, 9, 0);

/// `sync_ref_model` is refused while `beta` is 0, and `log_completions_hub_repo` without `log_completions`.
///
/// `trainer/grpo_trainer.py`, `GRPOTrainer.__init__`; `trainer/grpo_config.py`, `GRPOConfig.__post_init__`.
pub const IDLE_OPTIONS_REFUSED: Version = Version(0, 28, 0);

// The memory of supervised training

/// A quantized model no longer has its other weights raised to fp32.
///
/// `trainer/sft_trainer.py`, `SFTTrainer.__init__`.
pub const NO_KBIT_PREPARATION: Version = Version(0, 26, 0);

/// The loss is computed a few tokens at a time, unless `loss_type` or Liger says otherwise.
///
/// `trainer/sft_config.py`, `SFTConfig.__post_init__`.
pub const LOSS_CHUNKED_BY_DEFAULT: Version = Version(1, 7, 0);

/// Every `loss_type` is computed in that way.
///
/// `trainer/sft_trainer.py`, `SFTTrainer.__init__`.
pub const LOSS_ALWAYS_CHUNKED: Version = Version(1, 15, 0);

/// `gradient_checkpointing` is null by default, and no longer true. Null still switches checkpointing on.
///
/// `trainer/base_config.py`, `_BaseConfig.__post_init__`.
pub const CHECKPOINTING_NULL_BY_DEFAULT: Version = Version(1, 20, 0);
