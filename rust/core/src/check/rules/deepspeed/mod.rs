//! Rules about a DeepSpeed config.

mod bad_value;
mod constructor_parameters;
mod expert_combinations;
mod nested;
mod prelude;
mod suggest;
mod switched_off;

pub mod accumulation_dtype;
pub mod activation_checkpointing;
pub mod auto_cast_without_fp16;
pub mod autocast_clipping;
pub mod batch_mismatch;
pub mod batch_missing;
pub mod checkpoint_writer;
pub mod compression;
pub mod conflicting_keys;
pub mod data_efficiency;
pub mod deepcompile;
pub mod deprecated_key;
pub mod deterministic_mode;
pub mod elasticity;
pub mod expert_parallel;
pub mod gradient_norm;
pub mod gradient_scaling;
pub mod host_reading;
pub mod incompatible_features;
pub mod invalid_choice;
pub mod learning_rate_override;
pub mod loss_scale;
pub mod master_weights;
pub mod model_kind;
pub mod no_effect;
pub mod not_switched_on;
pub mod nvme_path;
pub mod offload_client_optimizer;
pub mod offload_stage;
pub mod optimizer_missing;
pub mod optimizer_params;
pub mod optimizer_type;
pub mod out_of_range;
pub mod parallel_size;
pub mod precision_conflict;
pub mod quantized_gradients;
pub mod reflow;
pub mod release_defect;
pub mod removed_key;
pub mod scheduler_params;
pub mod scheduler_type;
pub mod subchannel_quantization;
pub mod super_offload;
pub mod swap_buffers;
pub mod tensor_parallel;
pub mod text_as_flag;
pub mod trainer_argument_ignored;
pub mod trainer_mismatch;
pub mod unfilled_auto;
pub mod unknown_key;
pub mod untested_optimizer;
pub mod unused_feature;
pub mod unusual_value;
pub mod warmup_shape;
pub mod world_size;
pub mod wrong_type;
pub mod zenflow;
pub mod zero3_saving;
pub mod zero_setting;

rules![
    wrong_type,
    out_of_range,
    invalid_choice,
    text_as_flag,
    unfilled_auto,
    unknown_key,
    removed_key,
    deprecated_key,
    conflicting_keys,
    no_effect,
    not_switched_on,
    batch_missing,
    batch_mismatch,
    world_size,
    parallel_size,
    elasticity,
    precision_conflict,
    accumulation_dtype,
    auto_cast_without_fp16,
    autocast_clipping,
    loss_scale,
    master_weights,
    optimizer_missing,
    optimizer_type,
    optimizer_params,
    untested_optimizer,
    scheduler_type,
    scheduler_params,
    learning_rate_override,
    warmup_shape,
    offload_stage,
    offload_client_optimizer,
    nvme_path,
    swap_buffers,
    super_offload,
    zero_setting,
    quantized_gradients,
    gradient_scaling,
    gradient_norm,
    incompatible_features,
    tensor_parallel,
    expert_parallel,
    deepcompile,
    zenflow,
    reflow,
    subchannel_quantization,
    compression,
    data_efficiency,
    deterministic_mode,
    checkpoint_writer,
    activation_checkpointing,
    model_kind,
    host_reading,
    trainer_mismatch,
    trainer_argument_ignored,
    unusual_value,
    unused_feature,
    zero3_saving,
    release_defect,
];
