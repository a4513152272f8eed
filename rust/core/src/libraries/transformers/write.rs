//! Writes the Trainer's arguments for a run.

use crate::libraries::torch::Dtype;
use crate::map;
use crate::value::Map;

/// The arguments that must agree with a DeepSpeed config, and the one that no config can stand for.
pub fn arguments_for(micro_batch: i64, accumulation: i64, precision: Dtype, checkpointing: bool) -> Map {
    map! {
        "per_device_train_batch_size" => micro_batch,
        "gradient_accumulation_steps" => accumulation,
        "bf16" => precision == Dtype::Bf16,
        "fp16" => precision == Dtype::Fp16,
        "gradient_checkpointing" => checkpointing,
    }
}
