//! Writes a run in DeepSpeed's words or in Accelerate's.

use super::{Device, Dtype, Fsdp, Sharding, Training};
use crate::libraries::accelerate::{ACCELERATE, keys};
use crate::libraries::deepspeed::Host;
use crate::map;
use crate::value::{Map, Value};

impl Training {
    /// DeepSpeed's batch keys. A number that is not known is `"auto"` under a host that fills it, else absent.
    pub fn batch_keys(&self, host: Host) -> Map {
        let numbers = [
            ("train_batch_size", self.batch.global_batch),
            ("train_micro_batch_size_per_gpu", self.batch.micro_batch),
            ("gradient_accumulation_steps", self.batch.accumulation),
        ];
        let unknown = || (host != Host::DeepSpeed).then(|| "auto".into());
        numbers
            .into_iter()
            .filter_map(|(key, number)| Some((key, number.map(Value::Int).or_else(unknown)?)))
            .collect()
    }

    /// DeepSpeed's sections for the dtype of the passes. `fp16` and `bf16` are always there, because Accelerate
    /// adds a missing one with settings of its own.
    pub fn precision_sections(&self) -> Map {
        let section = |dtype: Dtype| match self.open.precision {
            true => map! { "enabled" => "auto" },
            false => map! { "enabled" => self.precision.weights == dtype },
        };
        let autocast =
            self.precision.autocast.map(|dtype| map! { "enabled" => true, "dtype" => dtype.name() });
        map! { "fp16" => section(Dtype::Fp16), "bf16" => section(Dtype::Bf16) }
            .with("torch_autocast", autocast.map(Value::Map))
    }

    /// The `distributed_type` of a launcher file.
    pub fn distributed_type(&self) -> &'static str {
        match self.sharding {
            Sharding::OneProcess => "NO",
            Sharding::Replicas => "MULTI_GPU",
            Sharding::Zero(_) => "DEEPSPEED",
            Sharding::Fsdp(_) => "FSDP",
        }
    }

    /// The `mixed_precision` of a launcher file.
    pub fn mixed_precision(&self) -> &'static str {
        Some(self.precision.compute()).filter(|dtype| *dtype != Dtype::Fp32).map_or("no", Dtype::name)
    }

    /// The `zero_optimization` section that shards and offloads the same. Tuning is left to its defaults.
    pub fn zero_section(&self) -> Map {
        let stage = self.sharding.stage();
        // FSDP offloads parameters however it shards them, and ZeRO only at stage 3.
        let is_lost = matches!(self.sharding, Sharding::Fsdp(_)) && stage < 3;
        let parameters = if is_lost { Device::None } else { self.offload.parameters };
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
            1 => (keys::FSDP_SHARDING_STRATEGY, fsdp.strategy().into()),
            _ => (keys::FSDP_RESHARD_AFTER_FORWARD, fsdp.reshards_after_forward.into()),
        };
        let name = |id| ACCELERATE.newest().schema.key(id).name;
        Some(map! {
            name(keys::FSDP_VERSION) => fsdp.version,
            name(key) => sharding,
            name(keys::FSDP_OFFLOAD_PARAMS) => self.offload.optimizer != Device::None,
            name(keys::FSDP_ACTIVATION_CHECKPOINTING) => self.checkpointing == Some(true),
        })
    }
}

impl Fsdp {
    /// Its name among FSDP 1's sharding strategies.
    pub fn strategy(self) -> &'static str {
        match (self.is_hybrid, self.reshards_after_forward) {
            _ if self.shard_group == Some(1) => "NO_SHARD",
            (false, true) => "FULL_SHARD",
            (false, false) => "SHARD_GRAD_OP",
            (true, true) => "HYBRID_SHARD",
            (true, false) => "HYBRID_SHARD_ZERO2",
        }
    }
}
