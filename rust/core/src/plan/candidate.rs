//! The ways of spreading the model states that are tried, and the config of each.

use std::fmt;

use super::Request;
use crate::build::{BuildOptions, Host, build};
use crate::error::Result;
use crate::libraries::deepspeed::batch::Batch;
use crate::map;
use crate::memory::Workload;
use crate::training::{Device, Dtype};
use crate::value::Map;

/// DeepSpeed's default bucket takes gigabytes with its copies, however small the model. This one still fills a link.
const LARGEST_BUCKET: u64 = 200_000_000;

/// The fields stand in the order of what they cost in time, the dearest first, which is how plans are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub offloads_parameters: bool,
    pub offloads_optimizer: bool,
    pub checkpointing: bool,
    pub stage: i64,
}

impl Candidate {
    /// Every candidate without checkpointing.
    pub fn all(precision: Dtype, may_offload: bool) -> impl Iterator<Item = Self> {
        // In 16 bits stage 1 sends as much as stage 0 and never holds more. With offload, so does stage 2.
        let lowest = i64::from(precision != Dtype::Fp32);
        let offloaded = [(2, true, false), (3, true, false), (3, true, true)];
        ((lowest..=3).map(|stage| (stage, false, false)))
            .chain(offloaded.into_iter().filter(move |_| may_offload))
            .map(|(stage, offloads_optimizer, offloads_parameters)| Self {
                offloads_parameters,
                offloads_optimizer,
                checkpointing: false,
                stage,
            })
    }

    pub fn config(self, workload: &Workload, request: &Request, batch: Batch) -> Result<Map> {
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
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offload = match (self.offloads_optimizer, self.offloads_parameters) {
            (_, true) => "optimizer and parameter offload",
            (true, _) => "optimizer offload",
            _ => "no offload",
        };
        let checkpointing = if self.checkpointing { "checkpointing" } else { "no checkpointing" };
        write!(f, "stage {}, {offload}, {checkpointing}", self.stage)
    }
}
