//! The ways of spreading the model states that are tried, and the config of each.

use std::fmt;

use super::Request;
use crate::build::{BuildOptions, Device, Dtype, Host, build};
use crate::error::Result;
use crate::libraries::deepspeed::batch::Batch;
use crate::map;
use crate::memory::Workload;
use crate::value::Map;

/// DeepSpeed's default bucket takes gigabytes with its copies, however small the model. This one still fills a link.
const LARGEST_BUCKET: u64 = 200_000_000;

/// What goes to host memory, from the cheapest to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Offload {
    /// Nothing.
    None,
    /// The optimizer's states and its step.
    Optimizer,
    /// Those, and the parameters that are not in use.
    All,
}

impl Offload {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Optimizer => "optimizer",
            Self::All => "all",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub stage: i64,
    pub offload: Offload,
}

impl Layout {
    pub fn all(precision: Dtype, may_offload: bool) -> impl Iterator<Item = Self> {
        // In 16 bits stage 1 sends as much as stage 0 and never holds more. With offload, so does stage 2.
        let lowest = i64::from(precision != Dtype::Fp32);
        let offloaded = [(2, Offload::Optimizer), (3, Offload::Optimizer), (3, Offload::All)];
        ((lowest..=3).map(|stage| (stage, Offload::None)))
            .chain(offloaded.into_iter().filter(move |_| may_offload))
            .map(|(stage, offload)| Self { stage, offload })
    }

    pub fn config(self, workload: &Workload, request: &Request, batch: Batch) -> Result<Map> {
        let bucket = workload.trainable_parameters().min(LARGEST_BUCKET) as i64;
        let on_cpu = |from: Offload| if self.offload >= from { Device::Cpu } else { Device::None };
        build(&BuildOptions {
            host: Some(Host::Transformers),
            deepspeed: Some(request.release.asked.to_string()),
            world_size: Some(batch.data_parallel),
            global_batch: Some(batch.global_batch.into()),
            micro_batch: Some(batch.micro_batch.into()),
            precision: Some(request.precision()?.into()),
            stage: self.stage,
            offload_optimizer: on_cpu(Offload::Optimizer),
            offload_params: on_cpu(Offload::All),
            zero: if self.stage > 0 {
                map! { "reduce_bucket_size" => bucket }
            } else {
                Map::default()
            },
            ..BuildOptions::default()
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offload = match self.offload {
            Offload::None => "no offload",
            Offload::Optimizer => "optimizer offload",
            Offload::All => "optimizer and parameter offload",
        };
        write!(f, "stage {}, {offload}", self.stage)
    }
}
