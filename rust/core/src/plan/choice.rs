//! A candidate with the run that it stands for, and the largest micro batch that it has room for.

use super::candidate::Candidate;
use super::method::model_arguments;
use super::{Method, Plan, Request, Strategy};
use crate::error::Result;
use crate::libraries::deepspeed::batch::{self, Batch, Topology};
use crate::libraries::transformers;
use crate::map;
use crate::memory::{Footprint, Verdict, Workload};
use crate::training::Training;

pub(super) struct Choice<'a> {
    pub candidate: Candidate,
    pub workload: &'a Workload,
    /// Only the batch is still open.
    training: Training,
}

impl<'a> Choice<'a> {
    /// The choices of one strategy and method. Those that the libraries or the estimate refuse come as errors.
    pub fn all(
        strategy: Strategy,
        method: Method,
        workload: &'a Workload,
        request: &Request,
    ) -> Result<Vec<Result<Self>>> {
        let mut checkpointing = request.checkpointing.map_or(vec![false, true], |fixed| vec![fixed]);
        if workload.is_states_only() {
            // Nothing is known of the activations, so they are kept as small as they can be.
            checkpointing.drain(..checkpointing.len() - 1);
        }
        let mut choices = Vec::new();
        for candidate in Candidate::all(strategy, method, request)? {
            let training = candidate.training(workload, request)?;
            choices.extend(checkpointing.iter().map(|&checkpointing| {
                let training = Training { checkpointing: Some(checkpointing), ..training.clone() };
                let choice = Self { candidate: Candidate { checkpointing, ..candidate }, workload, training };
                workload.footprint(&choice.training).map(|_| choice)
            }));
        }
        Ok(choices)
    }

    /// Whether it is worth a row. On one GPU, only offloading does more than plain training.
    pub fn is_offered(&self, request: &Request) -> bool {
        let is_alone = request.cluster.world_size().is_ok_and(|size| size == 1);
        let Candidate { strategy, offloads_optimizer, .. } = self.candidate;
        !(is_alone && request.strategies().contains(&Strategy::Single))
            || strategy == Strategy::Single
            || strategy == Strategy::Zero && offloads_optimizer
    }

    /// The batch on a cluster of so many GPUs.
    fn batch(&self, request: &Request, gpus: i64, micro_batch: i64) -> Batch {
        request.batch(if self.candidate.strategy == Strategy::Single { 1 } else { gpus }, micro_batch)
    }

    /// `None` if the estimate refuses this batch.
    pub fn footprint(&self, request: &Request, gpus: i64, micro_batch: i64) -> Option<Footprint> {
        let batch = self.batch(request, gpus, micro_batch).into();
        self.workload.footprint(&Training { batch, ..self.training.clone() }).ok()
    }

    /// The bytes that are missing on each GPU and on each node.
    pub fn excess(&self, request: &Request, rank: &Footprint) -> [u64; 2] {
        let host = rank.host.saturating_mul(self.candidate.cluster(request.cluster).gpus_per_node as u64);
        [
            rank.peak.saturating_sub(request.gpu.bytes),
            host.saturating_sub(request.host_memory.unwrap_or(u64::MAX)),
        ]
    }

    /// The largest micro batch that fits, or else the largest that is tight and whose peak the GPU still has.
    pub fn largest_micro_batch(&self, request: &Request) -> Result<Option<(Verdict, i64)>> {
        let gpus = self.candidate.cluster(request.cluster).world_size()?;
        let mut sizes = batch::micro_batches(Topology::of(gpus), request.global_batch)?;
        if self.workload.is_states_only() {
            sizes.truncate(1);
        }
        let is_at_best = |verdict: Verdict, size: &i64| {
            let rank = self.footprint(request, gpus, *size);
            rank.is_some_and(|rank| {
                self.excess(request, &rank) == [0, 0] && rank.verdict_on_text(request.gpu.bytes) <= verdict
            })
        };
        // Memory grows with the micro batch, but for the largest, which does not accumulate.
        let Some((largest, smaller)) = sizes.split_last() else { return Ok(None) };
        Ok([Verdict::Fits, Verdict::Tight].into_iter().find_map(|verdict| {
            let size = match is_at_best(verdict, largest) {
                true => largest,
                false => smaller[..smaller.partition_point(|size| is_at_best(verdict, size))].last()?,
            };
            Some((verdict, *size))
        }))
    }

    pub fn finish(&self, request: &Request, micro_batch: i64) -> Result<Plan> {
        let Candidate { strategy, method, checkpointing, .. } = self.candidate;
        let (cluster, options) = (self.candidate.cluster(request.cluster), self.workload.options());
        let batch = self.batch(request, cluster.world_size()?, micro_batch);
        let training = self.workload.completed(&Training { batch: batch.into(), ..self.training.clone() })?;
        let every_pass =
            || map! { "gradient_accumulation_kwargs" => map! { "sync_each_batch" => true } }.into();
        let trainer_arguments =
            transformers::arguments_for(micro_batch, batch.accumulation, request.precision()?, checkpointing)
                .with("optim", options.get("optimizer").filter(|name| !name.is_null()).cloned())
                .with(
                    "accelerator_config",
                    (strategy == Strategy::Fsdp2 && batch.accumulation > 1).then(every_pass),
                );
        Ok(Plan {
            strategy,
            method,
            cluster,
            config: self.candidate.config(self.workload, request, batch)?,
            trainer_arguments,
            model_arguments: if request.is_wide() {
                model_arguments(&training, options)
            } else {
                Default::default()
            },
            estimate: self.workload.estimate(&training, cluster.gpus_per_node as u64)?,
            training,
        })
    }
}
