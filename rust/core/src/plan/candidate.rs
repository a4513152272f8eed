//! The ways of spreading the model states that are tried, and the config of each.

use std::fmt;

use serde::Deserialize;

use super::{Cluster, Method, Request};
use crate::build::{BuildOptions, FsdpOptions, Host, LauncherOptions, Sharded, build, build_launcher};
use crate::error::Result;
use crate::launch::{ConfigOrFile, FileKind, Launch, LaunchOptions};
use crate::libraries::deepspeed::batch::Batch;
use crate::libraries::deepspeed::{Settings, Target};
use crate::map;
use crate::memory::Workload;
use crate::training::{Device, Dtype, Sharding, Training};
use crate::value::Map;

/// DeepSpeed's default bucket takes gigabytes with its copies, however small the model. This one still fills a link.
const LARGEST_BUCKET: u64 = 200_000_000;

/// Between two that shard alike, the one that needs no further library comes first.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// One GPU.
    Single,
    Ddp,
    Fsdp2,
    Zero,
}

impl Strategy {
    pub const ALL: [Self; 4] = [Self::Single, Self::Ddp, Self::Fsdp2, Self::Zero];

    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Ddp => "ddp",
            Self::Fsdp2 => "fsdp2",
            Self::Zero => "zero",
        }
    }

    /// Each stage that is tried, and whether it offloads the optimizer and the parameters.
    fn variants(self, precision: Dtype) -> Vec<(i64, bool, bool)> {
        match self {
            Self::Single | Self::Ddp => vec![(0, false, false)],
            Self::Fsdp2 => vec![(2, false, false), (3, false, false), (3, true, true)],
            Self::Zero => {
                // In 16 bits stage 1 sends as much as stage 0 and never holds more. With offload, so does stage 2.
                let lowest = i64::from(precision != Dtype::Fp32);
                let offloaded = [(2, true, false), (3, true, false), (3, true, true)];
                (lowest..=3).map(|stage| (stage, false, false)).chain(offloaded).collect()
            }
        }
    }
}

/// The fields stand in the order of what they cost, the dearest first, which is how plans are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub method: Method,
    /// It uses one GPU of several.
    pub idles_gpus: bool,
    pub offloads_parameters: bool,
    pub offloads_optimizer: bool,
    pub checkpointing: bool,
    /// ZeRO's stage, or the one that shards the same.
    pub stage: i64,
    pub strategy: Strategy,
}

impl Candidate {
    /// Every candidate of a strategy, without checkpointing.
    pub fn all(strategy: Strategy, method: Method, request: &Request) -> Result<Vec<Self>> {
        let idles_gpus = strategy == Strategy::Single && request.cluster.world_size()? > 1;
        let is_wanted = |&(_, optimizer, parameters): &(i64, bool, bool)| match method {
            _ if !request.offload => !optimizer,
            _ if !request.is_wide() => true,
            Method::Full => true,
            // The adapters' optimizer is too small to be worth moving, and bitsandbytes' weights live on the GPU.
            Method::Lora => optimizer == parameters,
            Method::Qlora => !optimizer,
        };
        let variants = strategy.variants(request.precision()?).into_iter().filter(is_wanted);
        Ok(variants
            .map(|(stage, offloads_optimizer, offloads_parameters)| Self {
                method,
                idles_gpus,
                offloads_parameters,
                offloads_optimizer,
                checkpointing: false,
                stage,
                strategy,
            })
            .collect())
    }

    /// The part of a cluster that it uses.
    pub fn cluster(self, whole: Cluster) -> Cluster {
        if self.strategy == Strategy::Single { Cluster { nodes: 1, gpus_per_node: 1 } } else { whole }
    }

    /// A DeepSpeed config under ZeRO, and otherwise a launcher config.
    pub fn config(self, workload: &Workload, request: &Request, batch: Batch) -> Result<Map> {
        if self.strategy != Strategy::Zero {
            return self.launcher(request);
        }
        let bucket = workload.trainable_parameters().min(LARGEST_BUCKET) as i64;
        let device = |is_offloaded| if is_offloaded { Device::Cpu } else { Device::None };
        build(&BuildOptions {
            host: Some(Host::Transformers),
            deepspeed: Some(request.release.asked.to_string()),
            world_size: Some(batch.data_parallel),
            global_batch: Some(batch.global_batch.into()),
            micro_batch: Some(batch.micro_batch.into()),
            precision: Some(request.precision()?.into()),
            stage: self.stage,
            offload_optimizer: device(self.offloads_optimizer),
            offload_params: device(self.offloads_parameters),
            zero: if self.stage > 0 {
                map! { "reduce_bucket_size" => bucket }
            } else {
                Map::default()
            },
            ..BuildOptions::default()
        })
    }

    fn launcher(self, request: &Request) -> Result<Map> {
        let fsdp = FsdpOptions {
            sharding: if self.stage == 3 { Sharded::Full } else { Sharded::GradOp },
            offload: self.offloads_parameters,
            // With a sharded state dict, the Trainer's save_model writes no weights.
            full_state_dict: true,
            cpu_ram_efficient_loading: true,
            ..FsdpOptions::default()
        };
        build_launcher(&LauncherOptions {
            fsdp: (self.strategy == Strategy::Fsdp2).then_some(fsdp),
            precision: Some(request.precision()?),
            ..self.cluster(request.cluster).launcher_options()?
        })
    }

    /// The run, as read back from the config that is written. Only the batch is still open.
    pub fn training(self, workload: &Workload, request: &Request) -> Result<Training> {
        let world_size = request.cluster.world_size()?;
        let config = self.config(workload, request, request.batch(world_size, 1))?;
        if self.strategy == Strategy::Zero {
            let target = Target::new(request.release, Host::Transformers, Some(world_size));
            return Training::of_deepspeed(&Settings::new(&config, target), workload.script());
        }
        let launch =
            Launch::of_lone_config(&ConfigOrFile::Config(config), &LaunchOptions::default(), FileKind::of)?;
        let mut run = Training::of(&launch, workload.script())?;
        if let Sharding::Fsdp(fsdp) = &mut run.sharding {
            // Without this, FSDP would hold whole gradients while it accumulates.
            fsdp.reduces_every_pass = true;
        }
        // Frozen weights need no fp32 copy.
        run.loaded = Some(if self.method == Method::Full { Dtype::Fp32 } else { request.precision()? });
        Ok(run)
    }

    /// Words for a search that is not only among ZeRO's stages.
    pub fn with_its_kind(self) -> String {
        format!("{}, {}, {self}", self.strategy.name(), self.method.name())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offload = match (self.offloads_optimizer, self.offloads_parameters) {
            (_, true) => "optimizer and parameter offload",
            (true, _) => "optimizer offload",
            _ => "no offload",
        };
        let checkpointing = if self.checkpointing { "checkpointing" } else { "no checkpointing" };
        if matches!(self.strategy, Strategy::Fsdp2 | Strategy::Zero) {
            write!(f, "stage {}, {offload}, ", self.stage)?;
        }
        f.write_str(checkpointing)
    }
}
