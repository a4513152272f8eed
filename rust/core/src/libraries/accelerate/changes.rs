//! The releases in which Accelerate's behaviour changed. Each constant is the first release with the change.
//!
//! Paths are within the `accelerate` package. Changes to a single argument of the launcher are in `overlay.hjson` instead.

use crate::schema::Version;

// A DeepSpeed config

/// Accumulation that the launcher leaves open stays `"auto"`, and a number in the config stands. Until then the
/// first became 1 before the Trainer saw it, and the `Accelerator`'s own number replaced the second.
///
/// `utils/dataclasses.py`, `DeepSpeedPlugin.__post_init__`; `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const ACCUMULATION_LEFT_OPEN: Version = Version(0, 23, 0);

/// Creating a model in shards no longer needs the key `train_batch_size`.
///
/// `utils/dataclasses.py`, `DeepSpeedPlugin.set_deepspeed_weakref`.
pub const GLOBAL_BATCH_OPTIONAL: Version = Version(0, 24, 0);

/// The key `train_micro_batch_size_per_gpu` may be absent, as long as nothing is computed from it.
///
/// `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const MICRO_BATCH_OPTIONAL: Version = Version(1, 0, 0);

/// The config that Accelerate builds has `"gradient_clipping": "auto"`, unless the launcher gives a number.
///
/// `utils/dataclasses.py`, `DeepSpeedPlugin.__post_init__`.
pub const CLIPPING_LEFT_OPEN: Version = Version(0, 30, 0);

/// `stage3_prefetch_bucket_size` is filled with an integer, and no longer with a fraction.
///
/// `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const WHOLE_PREFETCH_BUCKET: Version = Version(0, 31, 0);

/// The precision fp8 switches DeepSpeed's bf16 on.
///
/// `utils/dataclasses.py`, `DeepSpeedPlugin.set_mixed_precision`.
pub const FP8_RUNS_IN_BF16: Version = Version(0, 34, 0);

/// JSON itself may stand in place of a config's path.
///
/// `utils/deepspeed.py`, `HfDeepSpeedConfig.__init__`.
pub const JSON_IN_PLACE_OF_PATH: Version = Version(1, 4, 0);

/// `autotp_size` is read, and refused if DeepSpeed is too old for it.
///
/// `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const AUTOTP_READ: Version = Version(1, 6, 0);

/// A run without warm-up fills in one step of it, and no longer 0.
///
/// `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const WARMUP_OF_AT_LEAST_ONE_STEP: Version = Version(1, 15, 0);

/// The config that Accelerate builds keeps a clipping of 0. Until then it left the key to DeepSpeed's default.
///
/// `utils/dataclasses.py`, `DeepSpeedPlugin.__post_init__`.
pub const NO_CLIPPING_KEPT: Version = Version(1, 16, 0);

/// From here on, releases treat a DeepSpeed config alike. A later change in this part of the file must move it.
///
/// `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const LAST_FOR_DEEPSPEED_CONFIGS: Version = NO_CLIPPING_KEPT;

// The launcher

/// The launcher tests whether its port is free, which needs a number. Until [`PORT_TESTED_ON_FIRST_MACHINE`] every
/// machine does.
///
/// `utils/launch.py`, `prepare_multi_gpu_env` and `prepare_deepspeed_cmd_env`.
pub const PORT_TESTED: Version = Version(0, 21, 0);

/// Only the machine of rank 0 tests the port.
///
/// `utils/launch.py`, `prepare_multi_gpu_env` and `prepare_deepspeed_cmd_env`.
pub const PORT_TESTED_ON_FIRST_MACHINE: Version = Version(0, 25, 0);

/// A file may leave `num_processes` to the command line.
///
/// `commands/config/config_args.py`, `ClusterConfig`.
pub const PROCESSES_OPTIONAL: Version = Version(0, 34, 0);

/// A flag outweighs a key in a section of the file. Until then the key won.
///
/// `commands/launch.py`, `_validate_launch_command`.
pub const FLAGS_OUTWEIGH_SECTIONS: Version = Version(1, 5, 0);

// FSDP

/// Without named classes, the layers that a Transformers model declares are wrapped.
///
/// `utils/dataclasses.py`, `FullyShardedDataParallelPlugin.set_auto_wrap_policy`.
pub const MODEL_NAMES_ITS_LAYERS: Version = Version(0, 22, 0);

/// The model's layers are looked up letter by letter, and so never found, until [`LAYER_NAMES_MENDED`].
///
/// `utils/dataclasses.py`, `FullyShardedDataParallelPlugin.set_auto_wrap_policy`.
pub const LAYER_NAMES_BROKEN: Version = Version(0, 34, 0);

/// The fault of [`LAYER_NAMES_BROKEN`] is gone.
///
/// `utils/dataclasses.py`, `FullyShardedDataParallelPlugin.set_auto_wrap_policy`.
pub const LAYER_NAMES_MENDED: Version = Version(0, 34, 1);

/// FSDP 2 can save a whole state dict.
///
/// `utils/dataclasses.py`, `FullyShardedDataParallelPlugin.set_state_dict_type`.
pub const FULL_STATE_IN_FSDP_2: Version = Version(1, 7, 0);

/// FSDP 2 refuses to load on one rank alone under the FP8 backend `AO`.
///
/// `accelerator.py`, `Accelerator.prepare`.
pub const AO_REFUSES_EFFICIENT_LOADING: Version = Version(1, 8, 0);

/// The default of `fsdp_min_num_params` is an integer. Until then it was 1e8, whose text `int` refuses.
///
/// `commands/launch.py`, `launch_command_parser`.
pub const WHOLE_DEFAULT_LAYER_SIZE: Version = Version(1, 13, 0);
