//! A footprint for people: with the parameter count, the node's memory, and what it rests on.

use std::path::Path;

use super::file::with_content;
use super::footprint::Footprint;
use super::notes::{training_notes, undescribed_notes};
use super::verdict::Verdict;
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::launch::{ConfigOrFile, FileKind, Launch, LaunchOptions};
use crate::libraries::deepspeed::batch::positive;
use crate::schema::Release;
use crate::training::{Batching, Fsdp, Sharding, Training, Undescribed};
use crate::value::Map;

/// The memory of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// All the parameters, adapters included.
    pub parameters: u64,
    /// Those that are trained.
    pub trainable_parameters: u64,
    /// The bytes of one rank.
    pub rank: Footprint,
    /// The bytes that offloading puts in one node's host memory.
    pub host_memory: u64,
    /// Whether only a parameter count was known, so that activations are left out.
    pub states_only: bool,
    /// What is measured, what is an allowance, and what was assumed.
    pub notes: Vec<String>,
}

impl Estimate {
    /// Whether the run fits a GPU of so many bytes.
    pub fn verdict(&self, gpu_memory: u64) -> Verdict {
        self.rank.verdict(gpu_memory)
    }
}

/// The most ranks that are taken to share a node, unless told.
pub(super) const USUAL_NODE: i64 = 8;

/// The machines that an estimate is for.
#[derive(Clone, Copy, Debug)]
pub struct EstimateOptions {
    /// The DeepSpeed release.
    pub release: Release,
    pub world_size: i64,
    /// The ranks that share a node's host memory; by default all, up to 8.
    pub gpus_per_node: Option<i64>,
}

/// The memory of a workload under a DeepSpeed or launcher config. `"auto"` is read as the host would read it.
pub fn estimate(workload: &Workload, config: &Map, options: &EstimateOptions) -> Result<Estimate> {
    let node = options.node()?;
    options.read(workload, ConfigOrFile::Config(config.clone()))?.estimate(workload, node)
}

/// The memory of a workload in plain torch: one process, or DDP.
pub fn estimate_plain(workload: &Workload, options: &EstimateOptions) -> Result<Estimate> {
    let node = options.node()?;
    let training = Training {
        batch: Batching {
            processes: Some(options.world_size),
            micro_batch: workload.script().micro_batch.map(|size| size as i64),
            ..Batching::default()
        },
        sharding: if options.world_size == 1 { Sharding::OneProcess } else { Sharding::Replicas },
        ..Training::default()
    };
    Run { training, undescribed: Undescribed::default(), usual_accumulation: None }.estimate(workload, node)
}

/// As [`estimate`], with the config read from a file. A fault in it names the file and the line.
pub fn estimate_file(workload: &Workload, path: &Path, options: &EstimateOptions) -> Result<Estimate> {
    let node = options.node()?;
    let read = |config: &Map| options.read(workload, ConfigOrFile::Config(config.clone()));
    // A launcher file is read in its place, since the files that it names may lie beside it.
    let unless_launcher =
        |config: &Map| (FileKind::of(config) != FileKind::Launcher).then(|| read(config)).transpose();
    let run = match with_content(path, unless_launcher)? {
        Some(run) => run,
        None => options.read(workload, ConfigOrFile::File(path.to_owned()))?,
    };
    run.estimate(workload, node)
}

impl EstimateOptions {
    fn node(&self) -> Result<u64> {
        let world_size = positive("world_size", self.world_size)?;
        let node = self.gpus_per_node.unwrap_or(world_size.min(USUAL_NODE));
        if self.gpus_per_node.is_some() && world_size % positive("gpus_per_node", node)? != 0 {
            return Err(Error::config(
                "gpus_per_node",
                format!("{node} does not divide the world size of {world_size}"),
            ));
        }
        Ok(node as u64)
    }

    fn read(&self, workload: &Workload, config: ConfigOrFile) -> Result<Run> {
        let options = LaunchOptions {
            world_size: Some(self.world_size),
            deepspeed: Some(self.release),
            ..LaunchOptions::default()
        };
        let launch = Launch::of_lone_config(&config, &options, FileKind::of)?;
        let mut training = Training::of(&launch, workload.script())?;
        // The caller's world size stands for the launcher's, so its one machine may be several.
        let are_nodes_given = self.gpus_per_node.is_some() || launch.processes.nodes.value() == Some(&1);
        if let Sharding::Fsdp(fsdp @ Fsdp { version: 1, is_hybrid: true, .. }) = &mut training.sharding
            && are_nodes_given
        {
            fsdp.shard_group = None;
        }
        Ok(Run {
            // Under FSDP, accumulating undoes the sharding of gradients, which is too much to assume.
            usual_accumulation: (!matches!(training.sharding, Sharding::Fsdp(_))).then_some(2),
            training,
            undescribed: launch.deepspeed_settings().map(Undescribed::of).unwrap_or_default(),
        })
    }
}

/// What a config says of a run.
struct Run {
    training: Training,
    undescribed: Undescribed,
    /// What stands for an open number of passes in a step. Any number above one needs the same memory.
    usual_accumulation: Option<i64>,
}

impl Run {
    fn estimate(mut self, workload: &Workload, gpus_per_node: u64) -> Result<Estimate> {
        workload.keywords.refuse_other_batch(&self.training.batch)?;
        self.training = workload.completed(&self.training)?;
        self.training.batch.accumulation = self.training.batch.accumulation.or(self.usual_accumulation);

        let mut estimate = workload.estimate(&self.training, gpus_per_node)?;
        let checkpoints = self.training.checkpointing == Some(true);
        estimate.notes.extend(undescribed_notes(self.undescribed, checkpoints));
        Ok(estimate)
    }
}

impl Workload {
    /// The memory of a run with this many ranks on each node.
    pub fn estimate(&self, training: &Training, gpus_per_node: u64) -> Result<Estimate> {
        let training = &training.clone().on_nodes_of(gpus_per_node as i64);
        let rank = self.footprint(training)?;
        let mut notes = self.basis();
        notes.extend(self.model_notes(&self.completed(training)?));
        notes.extend(training_notes(&self.completed(training)?, gpus_per_node));
        Ok(Estimate {
            parameters: rank.parameters,
            trainable_parameters: rank.trainable_parameters,
            host_memory: rank.host.saturating_mul(gpus_per_node),
            rank,
            states_only: self.is_states_only(),
            notes,
        })
    }
}
