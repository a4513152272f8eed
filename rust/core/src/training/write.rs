//! Writes how a run shards and offloads, in DeepSpeed's words or in Accelerate's.

use super::{Device, Fsdp, Sharding, Training};
use crate::map;
use crate::value::{Map, Value};

impl Training {
    /// The `zero_optimization` section that shards and offloads the same. Tuning is left to its defaults.
    pub fn zero_section(&self) -> Map {
        let stage = match self.sharding {
            Sharding::OneProcess | Sharding::Replicas => 0,
            Sharding::Zero(zero) => zero.stage,
            Sharding::Fsdp(fsdp) => 2 + i64::from(fsdp.reshards_after_forward),
        };
        let parameters = if stage == 3 { self.offload.parameters } else { Device::None };
        let offloads = [("offload_optimizer", self.offload.optimizer), ("offload_param", parameters)]
            .into_iter()
            .filter(|(_, device)| *device != Device::None)
            .map(|(section, device)| (section, Value::from(map! { "device" => device.name() })));
        std::iter::once(("stage", stage.into())).chain(offloads).collect()
    }

    /// The `fsdp_config` section that shards, offloads and checkpoints the same. `None` if nothing is sharded.
    pub fn fsdp_section(&self) -> Option<Map> {
        let fsdp = match self.sharding {
            Sharding::Fsdp(fsdp) => fsdp,
            Sharding::Zero(zero) if zero.stage > 0 => {
                Fsdp { reshards_after_forward: zero.stage == 3, ..Fsdp::default() }
            }
            _ => return None,
        };
        let (key, sharding): (_, Value) = match fsdp.version {
            1 => ("fsdp_sharding_strategy", fsdp.strategy().into()),
            _ => ("fsdp_reshard_after_forward", fsdp.reshards_after_forward.into()),
        };
        Some(map! {
            "fsdp_version" => fsdp.version,
            key => sharding,
            "fsdp_offload_params" => self.offload.optimizer != Device::None,
            "fsdp_activation_checkpointing" => self.checkpointing == Some(true),
        })
    }
}

impl Fsdp {
    /// Its name among FSDP 1's sharding strategies.
    pub fn strategy(self) -> &'static str {
        match (self.is_hybrid, self.reshards_after_forward) {
            (false, true) => "FULL_SHARD",
            (false, false) => "SHARD_GRAD_OP",
            (true, true) => "HYBRID_SHARD",
            (true, false) => "HYBRID_SHARD_ZERO2",
        }
    }
}
