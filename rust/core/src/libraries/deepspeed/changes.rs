//! The releases in which DeepSpeed's behaviour changed. Each constant is the first release with the change.
//!
//! Paths are within the `deepspeed` package. Changes to a single key's type or range are in `overlay.hjson` instead.

use crate::schema::Version;

// Precision

/// ZeRO takes gradients of another dtype than the model's. Until then only stage 1 did, for bf16 with fp32 gradients,
/// and it then offloaded nothing.
///
/// `runtime/engine.py`, `DeepSpeedEngine._do_optimizer_sanity_check`.
pub const ZERO_TAKES_ANY_GRADIENT_DTYPE: Version = Version(0, 10, 1);

/// Without ZeRO, a pipeline model in bf16 can accumulate its gradients in bf16.
///
/// `runtime/engine.py`, `DeepSpeedEngine._do_optimizer_sanity_check`.
pub const BF16_GRADIENTS_IN_PIPELINES: Version = Version(0, 12, 5);

/// The fused fp16 optimizer calls its timers unchecked, and so fails with a fixed loss scale, until
/// [`FUSED_ADAM_TAKES_FIXED_SCALE`].
///
/// `runtime/fp16/fused_optimizer.py`, `FP16_Optimizer.step`.
pub const FUSED_ADAM_NEEDS_TIMERS: Version = Version(0, 10, 1);

/// The keys of the `fp16` section are read even while fp16 is off. Until then `auto_cast` and the master weights
/// counted only with fp16 on, and bf16 fixed the loss scale at 1.
///
/// `runtime/precision_config.py`, `get_float16_config`; before, `runtime/config.py`, `get_loss_scale` and its neighbours.
pub const FP16_SECTION_ALWAYS_READ: Version = Version(0, 17, 1);

/// The fused fp16 optimizer can take a step with a fixed loss scale. It is then built without timers, which it used
/// to call all the same.
///
/// `runtime/fp16/fused_optimizer.py`, `FP16_Optimizer.step`.
pub const FUSED_ADAM_TAKES_FIXED_SCALE: Version = Version(0, 17, 1);

/// Without ZeRO, a bf16 model can accumulate its gradients in bf16, and does by default. It then gets the optimizer
/// wrappers of fp16.
///
/// `runtime/engine.py`, `DeepSpeedEngine.get_data_types` and `_do_optimizer_sanity_check`.
pub const BF16_GRADIENTS_WITHOUT_ZERO: Version = Version(0, 17, 6);

/// fp16's wrapper of the optimizer divides bf16 gradients by fp16's loss scale, until [`BF16_IGNORES_LOSS_SCALE`].
///
/// `runtime/engine.py`, `DeepSpeedEngine.backward`.
pub const BF16_DIVIDED_BY_LOSS_SCALE: Version = Version(0, 18, 3);

/// That wrapper is given no loss scale for bf16.
///
/// `runtime/engine.py`, `DeepSpeedEngine._configure_fp16_optimizer`.
pub const BF16_IGNORES_LOSS_SCALE: Version = Version(0, 18, 6);

/// bf16 with fp32 gradients gets `BF16_Optimizer` again. Since [`BF16_GRADIENTS_WITHOUT_ZERO`] it got fp16's wrapper.
///
/// `runtime/constants.py`, `DDP_BFLOAT16`.
pub const BF16_OPTIMIZER_RESTORED: Version = Version(0, 18, 5);

/// Without ZeRO, a bf16 model can no longer accumulate its gradients in fp32.
///
/// `runtime/engine.py`, `DeepSpeedEngine._do_optimizer_sanity_check`.
pub const FP32_GRADIENTS_NEED_ZERO: Version = Version(0, 18, 5);

/// `torch_autocast` no longer needs communication in fp32.
///
/// `runtime/torch_autocast.py`, `_validate_auto_cast_settings`.
pub const AUTOCAST_WITH_ANY_COMMUNICATION: Version = Version(0, 17, 6);

/// Stage 3 scales the loss under fp16 autocast. Until then it made a scaler and never used it.
///
/// `runtime/zero/stage3.py`, `DeepSpeedZeroOptimizer_Stage3.backward`.
pub const AUTOCAST_SCALES_AT_STAGE_3: Version = Version(0, 17, 6);

/// `torch_autocast` can be on together with `fp16` or `bf16`.
///
/// `runtime/torch_autocast.py`, `_validate_auto_cast_settings`.
pub const AUTOCAST_WITH_16_BIT_MODEL: Version = Version(0, 18, 3);

/// 16-bit master weights work at ZeRO stages 1 and 3 as well as 2.
///
/// `runtime/config.py`, `DeepSpeedConfig._do_error_check`.
pub const MASTER_WEIGHTS_AT_ANY_STAGE: Version = Version(0, 18, 3);

/// With offload, bf16 optimizer states need DeepSpeed's CPU Adam, as bf16 master weights alone do.
///
/// `runtime/base_optimizer.py`, `ZeROOptimizer._configure_master_weights`.
pub const BF16_STATES_NEED_CPU_ADAM: Version = Version(0, 19, 1);

/// A list under `keep_in_fp32_modules` is refused if it names a parameter that the run cannot keep in fp32.
///
/// `runtime/engine.py`, `DeepSpeedEngine._warn_listed_params_not_kept`.
pub const FP32_PARAMETERS_NEED_STAGE_3: Version = Version(0, 20, 2);

/// Dynamic loss scaling refuses a window or a minimum that is not above 0.
///
/// `runtime/precision_config.py`, `DeepSpeedFP16Config._validate_dynamic_loss_scale_params`.
pub const DYNAMIC_SCALE_CHECKED: Version = Version(0, 19, 3);

// Optimizers

/// `Adagrad` builds Adagrad without offload too. Until then the type shared Adam's code, and built Adam there.
///
/// `runtime/engine.py`, `DeepSpeedEngine._configure_basic_optimizer`.
pub const ADAGRAD_WITHOUT_OFFLOAD: Version = Version(0, 9, 2);

/// `Muon` is a type of DeepSpeed's own. Until then the name selected torch's class.
///
/// `runtime/engine.py`, `DeepSpeedEngine._configure_basic_optimizer`.
pub const MUON_BUILT_IN: Version = Version(0, 17, 6);

/// ZeRO counts Muon among its tested optimizers. Until then it imported the class from a module that does not exist.
///
/// `runtime/zero/utils.py`, `ZERO_SUPPORTED_OPTIMIZERS`, which `is_zero_supported_optimizer` reads.
pub const MUON_TESTED_WITH_ZERO: Version = Version(0, 18, 5);

/// Muon works at ZeRO stage 3, though not with reduce-scatter or quantized gradients.
///
/// `runtime/zero/stage3.py`, `DeepSpeedZeroOptimizer_Stage3.__init__`; refused before in `runtime/engine.py`,
/// `DeepSpeedEngine._configure_basic_optimizer`.
pub const MUON_AT_STAGE_3: Version = Version(0, 18, 9);

/// ZeRO stages 1 and 2 refuse Muon with both reduce-scatter and offload, until [`MUON_OFFLOAD_ALLOWED`].
///
/// `runtime/zero/stage_1_and_2.py`, `DeepSpeedZeroOptimizer.__init__`.
pub const MUON_OFFLOAD_REFUSED: Version = Version(0, 19, 3);

/// The refusal of [`MUON_OFFLOAD_REFUSED`] is gone.
///
/// `runtime/zero/stage_1_and_2.py`, `DeepSpeedZeroOptimizer.__init__`.
pub const MUON_OFFLOAD_ALLOWED: Version = Version(0, 19, 8);

/// Muon takes `ns_method`, and refuses a value that it does not know.
///
/// `runtime/zero/muon/original_muon.py`, `MuonWithAuxAdam.__init__`.
pub const MUON_METHOD_CHOSEN: Version = Version(0, 19, 0);

/// The bf16 optimizer refuses Muon for any model, until [`BF16_OPTIMIZER_LIMITS_MUON`].
///
/// `runtime/engine.py`, `DeepSpeedEngine._check_muon_can_reach_its_parameters`.
pub const BF16_OPTIMIZER_REFUSES_MUON: Version = Version(0, 19, 7);

/// The bf16 optimizer refuses Muon for experts, and for a model that is split in any other way.
///
/// `runtime/bf16_optimizer.py`, `BF16_Optimizer.__init__`.
pub const BF16_OPTIMIZER_LIMITS_MUON: Version = Version(0, 19, 8);

/// Every Adam accepts `fp32_optimizer_states`, since DeepSpeed takes it out of `params`. Until then only CPU Adam did.
///
/// `runtime/engine.py`, `DeepSpeedEngine.get_optimizer_configuration`.
pub const ANY_ADAM_TAKES_FP32_STATES: Version = Version(0, 19, 6);

/// `OneBitAdam`, `OneBitLamb` and `ZeroOneAdam` are gone.
///
/// `runtime/engine.py`, `DeepSpeedEngine._configure_basic_optimizer`.
pub const ONE_BIT_OPTIMIZERS_REMOVED: Version = Version(0, 19, 7);

/// CPU Adam refuses `amsgrad`, which it used to ignore.
///
/// `ops/adam/cpu_adam.py`, `DeepSpeedCPUAdam.add_param_group`.
pub const CPU_ADAM_REFUSES_AMSGRAD: Version = Version(0, 19, 8);

// Schedulers

/// `WarmupLR` takes null for `warmup_max_lr`, and then climbs to the optimizer's rate.
///
/// `runtime/lr_schedules.py`, `WarmupLR.__init__`.
pub const WARMUP_PEAK_OPTIONAL: Version = Version(0, 17, 2);

/// `WarmupCosineLR` falls back to `log` for an unknown `warmup_type`, as the other warm-up schedulers do.
///
/// `runtime/lr_schedules.py`, `WarmupCosineLR.__init__`.
pub const COSINE_WARMUP_TYPE_FALLS_BACK: Version = Version(0, 19, 4);

/// `OneCycle` refuses step sizes that leave no cycle.
///
/// `runtime/lr_schedules.py`, `OneCycle._initialize_cycle`.
pub const CYCLE_STEPS_CHECKED: Version = Version(0, 19, 4);

// ZeRO and offload

/// Stage 1 scales gradients before it reduces them, even with reduce-scatter on. Until then it refused, as stage 2 does.
///
/// `runtime/zero/stage_1_and_2.py`, `DeepSpeedZeroOptimizer.__init__`.
pub const STAGE_1_SCALES_FIRST: Version = Version(0, 13, 0);

/// Stage 3 saves and loads checkpoints while it offloads to NVMe.
///
/// `runtime/zero/stage3.py`, `DeepSpeedZeroOptimizer_Stage3.state_dict`.
pub const NVME_CHECKPOINTS: Version = Version(0, 13, 0);

/// An offload `ratio` below 1 is refused outside stage 3. The test was there before, but never found the section.
///
/// `runtime/zero/config.py`, `DeepSpeedZeroConfig.offload_ratio_check`.
pub const PARTIAL_OFFLOAD_NEEDS_STAGE_3: Version = Version(0, 15, 0);

/// An offload `ratio` below 1 is refused with `bias_correction` off.
///
/// `runtime/zero/stage3.py`, `DeepSpeedZeroOptimizer_Stage3.__init__`.
pub const PARTIAL_OFFLOAD_NEEDS_BIAS_CORRECTION: Version = Version(0, 20, 2);

/// `managed_gradient_accumulation` can be off together with offload.
///
/// `runtime/engine.py`, `DeepSpeedEngine._do_sanity_check`.
pub const UNMANAGED_ACCUMULATION_WITH_OFFLOAD: Version = Version(0, 19, 5);

/// ZenFlow refuses an `update_interval` below 1.
///
/// `runtime/zenflow/zenflow_config.py`, `ZenFlowConfig.validate_fields`.
pub const ZENFLOW_INTERVAL_CHECKED: Version = Version(0, 19, 6);

/// Stage 3 keeps no master copy of weights that already have the master's dtype and device.
///
/// `runtime/zero/stage3.py`, `DeepSpeedZeroOptimizer_Stage3._create_fp32_partitions`.
pub const STAGE_3_SHARES_MASTER_WEIGHTS: Version = Version(0, 18, 3);

/// Stages 1 and 2 sum the fp32 gradients of a 16-bit model straight into one buffer for their partition.
///
/// `runtime/zero/stage_1_and_2.py`, `DeepSpeedZeroOptimizer._use_compact_grad_partition_buffer`.
pub const FP32_GRADIENT_PARTITION: Version = Version(0, 19, 8);

// Parallelism

/// `sequence_parallel_size` divides the world size in the batch equation, even without `data_parallel_size`.
///
/// `runtime/config.py`, `DeepSpeedConfig.__init__`.
pub const SEQUENCE_SIZE_ALWAYS_DIVIDES: Version = Version(0, 17, 0);

/// The first release with which the hosts run AutoTP. Accelerate refuses an older one, and the Trainer fails on it.
///
/// `__init__.py`, `tp_model_init`; Accelerate sets the limit in its `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const AUTOTP_UNDER_HOSTS: Version = Version(0, 16, 4);

/// The first release with which Accelerate runs sequence parallelism.
///
/// Accelerate sets this limit, in its `accelerator.py`, `Accelerator._prepare_deepspeed`.
pub const SEQUENCE_PARALLEL_UNDER_ACCELERATE: Version = Version(0, 18, 2);

/// A config file is loaded before the parallel sizes are looked up. Until then they were sought in the text of its path.
///
/// `__init__.py`, `initialize`.
pub const PARALLEL_SIZES_READ_FROM_FILES: Version = Version(0, 18, 6);

/// A `tp.tp_size` other than 1 must equal `autotp_size`.
///
/// `runtime/engine.py`, `DeepSpeedEngine._apply_autotp_partitioning`.
pub const TP_SIZES_MUST_AGREE: Version = Version(0, 18, 6);

/// Expert parallelism works together with AutoTP, if `autoep_size` is above 1.
///
/// `module_inject/auto_ep_folding.py`, `validate_folding_global`; refused before in `module_inject/auto_ep_config.py`,
/// `validate_autoep_config`.
pub const EXPERTS_WITH_AUTOTP: Version = Version(0, 19, 3);

/// AutoTP works at ZeRO stage 3.
///
/// `runtime/engine.py`, `DeepSpeedEngine._configure_tensor_parallel_states`.
pub const AUTOTP_AT_STAGE_3: Version = Version(0, 19, 4);

/// The `autosp` pass makes `initialize` build a sequence-parallel mesh.
///
/// `__init__.py`, `_autosp_sequence_parallel_size`.
pub const AUTOSP_BUILDS_MESH: Version = Version(0, 20, 2);

/// AutoTP is refused on a sequence-parallel mesh.
///
/// `runtime/engine.py`, `DeepSpeedEngine.__init__`.
pub const AUTOTP_REFUSES_MESH: Version = Version(0, 20, 2);

/// Expert parallelism works at ZeRO stage 3.
///
/// `runtime/engine.py`, `DeepSpeedEngine._validate_zero3_moe_compatibility`.
pub const EXPERTS_AT_STAGE_3: Version = Version(0, 19, 3);

/// Expert parallelism and AutoTP together work at ZeRO stage 3.
///
/// `module_inject/auto_ep_folding.py`, `validate_folding_global`.
pub const EXPERTS_WITH_AUTOTP_AT_STAGE_3: Version = Version(0, 19, 8);

/// Expert parallelism and AutoTP together take an optimizer in host memory at stage 3. Until then they refused an
/// offload section even if it named no device.
///
/// `module_inject/auto_ep_folding.py`, `validate_folding_global`.
pub const EXPERTS_WITH_AUTOTP_AND_OFFLOAD: Version = Version(0, 20, 2);

/// The router refuses a `top_k` below 1.
///
/// `moe/ep_router.py`, `TokenChoiceTopKRouter.__init__`.
pub const EXPERT_COUNT_CHECKED: Version = Version(0, 20, 2);

// ZenFlow and SuperOffload

/// ZenFlow works at ZeRO stage 3.
///
/// `runtime/zenflow/engine_stage3.py`, `configure_zenflow`.
pub const ZENFLOW_AT_STAGE_3: Version = Version(0, 18, 1);

/// Gradients are divided by the accumulation even if it is below 2, as ZenFlow can make it.
///
/// `runtime/engine.py`, `DeepSpeedEngine.backward` and `_backward_prologue_per_tensor`.
pub const GRADIENTS_ALWAYS_DIVIDED: Version = Version(0, 18, 3);

/// DeepSpeed takes its own switches out of a copy of `optimizer.params`, so ZenFlow still finds them there.
///
/// `runtime/engine.py`, `DeepSpeedEngine._configure_basic_optimizer`.
pub const OPTIMIZER_PARAMS_COPIED: Version = Version(0, 19, 1);

/// ZeRO counts ZenFlow's Adam among its tested optimizers.
///
/// `runtime/zero/utils.py`, `ZERO_SUPPORTED_OPTIMIZERS`.
pub const ZENFLOW_TESTED_WITH_ZERO: Version = Version(0, 19, 3);

/// SuperOffload's constructor takes the arguments that the engine passes.
///
/// `runtime/superoffload/superoffload_stage3.py`, `SuperOffloadOptimizer_Stage3.__init__`.
pub const SUPER_OFFLOAD_STARTS: Version = Version(0, 18, 4);

// Compression

/// `compression_training.shared_parameters.enabled` makes DeepSpeed read `quantize_training`. Until then that section's
/// name was not defined, and the switch failed.
///
/// `runtime/config.py`, `get_eigenvalue_config`.
pub const EIGENVALUE_SECTION_READ: Version = Version(0, 19, 3);

// DeepCompile

/// At a ZeRO stage that it has no pass for, DeepCompile gives way to `torch.compile`. Until then it failed.
///
/// `runtime/engine.py`, `DeepSpeedEngine.compile`.
pub const DEEPCOMPILE_FALLS_BACK: Version = Version(0, 17, 1);

/// DeepCompile works at ZeRO stage 2.
///
/// `runtime/engine.py`, `DeepSpeedEngine.compile`.
pub const DEEPCOMPILE_AT_STAGE_2: Version = Version(0, 17, 2);

/// `offload_opt_states` is refused beside `offload_parameters` and beside ZeRO's optimizer offload.
///
/// `compile/init_z3.py`, `init_z3`.
pub const DEEPCOMPILE_OFFLOADS_CHECKED: Version = Version(0, 19, 4);

/// `offload_activation` is refused beside the other two offloads.
///
/// `compile/init_z3.py`, `init_z3`.
pub const DEEPCOMPILE_ACTIVATION_OFFLOAD_ALONE: Version = Version(0, 19, 6);
