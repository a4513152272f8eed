//! The keys that scheme 1 refers to by name. These ids belong to its own library, not to the live one.

crate::schema::named_keys! {
    GLOBAL_BATCH = "train_batch_size",
    MICRO_BATCH = "train_micro_batch_size_per_gpu",
    ACCUMULATION = "gradient_accumulation_steps",
    SEQUENCE_PARALLEL = "sequence_parallel_size",
    DATA_PARALLEL = "data_parallel_size",
    BF16 = "bf16",
    OPTIMIZER = "optimizer",
    OPTIMIZER_TYPE = "optimizer.type",
    OPTIMIZER_PARAMS = "optimizer.params",
    TORCH_ADAM = "optimizer.params.torch_adam",
    SCHEDULER = "scheduler",
    SCHEDULER_TYPE = "scheduler.type",
    SCHEDULER_PARAMS = "scheduler.params",
    ZERO = "zero_optimization",
    STAGE = "zero_optimization.stage",
    OVERLAP_COMM = "zero_optimization.overlap_comm",
    OPTIMIZER_DEVICE = "zero_optimization.offload_optimizer.device",
    DEEPCOMPILE = "compile.deepcompile",
}
