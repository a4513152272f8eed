//! Finds the ZeRO stage, offload, checkpointing and micro batch that fit a cluster, and writes files that start.
//!
//! Choices are ranked by what they cost in time: less offload first, then no checkpointing, then the lower
//! stage. Each has the largest micro batch that fits.

mod candidate;
mod files;
mod shortfall;

pub use files::{Files, launch_command, save};
pub use shortfall::Shortfall;

use self::candidate::Candidate;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::{self, Batch, Topology, positive};
use crate::libraries::deepspeed::{Host, Settings, Target};
use crate::libraries::{advisories, transformers};
use crate::memory::{Estimate, Footprint, Gpu, Workload};
use crate::schema::Release;
use crate::training::{Dtype, Training};
use crate::value::Map;

/// Nodes with equally many GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// The number of machines.
    pub nodes: i64,
    /// The GPUs of each.
    pub gpus_per_node: i64,
}

impl Cluster {
    /// The number of GPUs.
    pub fn world_size(self) -> Result<i64> {
        (positive("nodes", self.nodes)?.checked_mul(positive("gpus_per_node", self.gpus_per_node)?))
            .ok_or_else(|| Error::config("nodes", "the number of GPUs is more than 64 bits hold"))
    }
}

/// What to plan for, apart from the workload.
#[derive(Clone, Debug)]
pub struct Request {
    /// The machines.
    pub cluster: Cluster,
    /// Each of their GPUs.
    pub gpu: Gpu,
    /// The bytes of each node's host memory that offloading may take; by default any number.
    pub host_memory: Option<u64>,
    /// Samples in one optimizer step, over all GPUs.
    pub global_batch: i64,
    /// By default bf16, or fp16 on a GPU without it.
    pub precision: Option<Dtype>,
    /// Whether offloading to host memory may be chosen.
    pub offload: bool,
    /// Whether the script checkpoints; by default both are tried.
    pub checkpointing: Option<bool>,
    /// The DeepSpeed release.
    pub release: Release,
}

/// One way to run that fits.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The run. If it checkpoints, the script must switch that on.
    pub training: Training,
    /// The DeepSpeed config, for the Transformers Trainer or Accelerate.
    pub config: Map,
    /// The Trainer's arguments that must agree with it.
    pub trainer_arguments: Map,
    /// Its memory.
    pub estimate: Estimate,
}

/// What the search found.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// At least one plan, best first.
    Fits(Vec<Plan>),
    /// No plan.
    Short(Shortfall),
}

/// A candidate with the run that it stands for. Only the batch is still open.
struct Choice<'a> {
    candidate: Candidate,
    workload: &'a Workload,
    training: Training,
}

/// Searches for the plans that fit.
pub fn plan(workload: &Workload, request: &Request) -> Result<Outcome> {
    workload.ensure_runnable()?;
    let world_size = request.cluster.world_size()?;
    let mut micro_batches = batch::micro_batches(Topology::of(world_size), request.global_batch)?;
    let mut checkpointing = request.checkpointing.map_or(vec![false, true], |fixed| vec![fixed]);
    if workload.is_states_only() {
        // Nothing is known of the activations, so they are kept as small as they can be.
        micro_batches.truncate(1);
        checkpointing.drain(..checkpointing.len() - 1);
    }

    let mut choices = Vec::new();
    for candidate in Candidate::all(request.precision()?, request.offload) {
        let config = candidate.config(workload, request, request.batch(world_size, 1))?;
        let training = request.training(&config, workload)?;
        workload.footprint(&training)?;
        choices.extend(checkpointing.iter().map(|&checkpointing| Choice {
            candidate: Candidate { checkpointing, ..candidate },
            workload,
            training: Training { checkpointing: Some(checkpointing), ..training.clone() },
        }));
    }
    choices.sort_by_key(|choice| choice.candidate);

    let mut plans = Vec::new();
    for choice in &choices {
        let mut batches =
            micro_batches.iter().rev().map(|micro_batch| request.batch(world_size, *micro_batch));
        if let Some(batch) = batches.find(|batch| request.excess(&choice.footprint(*batch)) == [0, 0]) {
            plans.push(choice.finish(request, batch)?);
        }
    }
    // A plan that the release trains wrongly is no plan, unless nothing else fits.
    if plans.iter().any(|plan| request.trains_rightly(plan)) {
        plans.retain(|plan| request.trains_rightly(plan));
    }
    Ok(if plans.is_empty() {
        Outcome::Short(Shortfall::of(&choices, request)?)
    } else {
        Outcome::Fits(plans)
    })
}

impl Request {
    fn precision(&self) -> Result<Dtype> {
        match (self.precision, self.gpu.has_bf16) {
            (Some(Dtype::Bf16), false) => Err(Error::config("precision", "this GPU has no bf16; use fp16")),
            (Some(precision), _) => Ok(precision),
            (None, true) => Ok(Dtype::Bf16),
            (None, false) => Ok(Dtype::Fp16),
        }
    }

    fn batch(&self, world_size: i64, micro_batch: i64) -> Batch {
        let accumulation = self.global_batch / world_size / micro_batch;
        Batch { global_batch: self.global_batch, micro_batch, accumulation, data_parallel: world_size }
    }

    fn training(&self, config: &Map, workload: &Workload) -> Result<Training> {
        let target = Target::new(self.release, Host::Transformers, Some(self.cluster.world_size()?));
        Training::of_deepspeed(&Settings::new(config, target), workload.script())
    }

    fn trains_rightly(&self, plan: &Plan) -> bool {
        let target = Target::new(self.release, Host::Transformers, plan.training.batch.processes);
        advisories::met_by(&Settings::new(&plan.config, target)).next().is_none()
    }

    /// The bytes that are missing on each GPU and on each node.
    fn excess(&self, rank: &Footprint) -> [u64; 2] {
        let host = rank.host.saturating_mul(self.cluster.gpus_per_node as u64);
        [rank.peak.saturating_sub(self.gpu.bytes), host.saturating_sub(self.host_memory.unwrap_or(u64::MAX))]
    }
}

impl Choice<'_> {
    fn footprint(&self, batch: Batch) -> Footprint {
        self.workload
            .footprint(&Training { batch: batch.into(), ..self.training.clone() })
            .expect("the search has estimated this choice with another batch")
    }

    fn finish(&self, request: &Request, batch: Batch) -> Result<Plan> {
        let training = Training { batch: batch.into(), ..self.training.clone() };
        let (precision, checkpointing) = (training.precision.compute(), self.candidate.checkpointing);
        Ok(Plan {
            config: self.candidate.config(self.workload, request, batch)?,
            trainer_arguments: transformers::arguments_for(
                batch.micro_batch,
                batch.accumulation,
                precision,
                checkpointing,
            ),
            estimate: self.workload.estimate(&training, request.cluster.gpus_per_node as u64)?,
            training,
        })
    }
}
