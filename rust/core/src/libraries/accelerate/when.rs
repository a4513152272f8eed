//! The conditions that code refers to by name. data/accelerate/overlay.hjson defines them.

use crate::schema::Condition;

pub const NEVER: Condition = Condition("never");
pub const SAGEMAKER: Condition = Condition("sagemaker");
pub const LOCAL: Condition = Condition("local");
pub const ONE_PROCESS: Condition = Condition("one_process");
pub const MULTI_DEVICE: Condition = Condition("multi_device");
pub const DEEPSPEED: Condition = Condition("deepspeed");
pub const FSDP: Condition = Condition("fsdp");
pub const DISTRIBUTED: Condition = Condition("distributed");
pub const HOSTFILE: Condition = Condition("hostfile");
pub const RENDEZVOUS: Condition = Condition("rendezvous");
pub const DEEPSPEED_WITHOUT_FILE: Condition = Condition("deepspeed_without_file");
pub const FSDP_1: Condition = Condition("fsdp_1");
pub const FSDP_2: Condition = Condition("fsdp_2");
pub const DEVICE_MESH: Condition = Condition("device_mesh");
pub const SEQUENCE_PARALLEL: Condition = Condition("sequence_parallel");
pub const INDUCTOR: Condition = Condition("inductor");
pub const TORCH_AO: Condition = Condition("torch_ao");
pub const WRAP_BY_SIZE: Condition = Condition("wrap_by_size");
