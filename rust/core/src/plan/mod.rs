//! Finds the sharding, offload, checkpointing and micro batch that fit a cluster, and writes files that start.
//!
//! What fits comes before what is tight, and then the cheaper [`Candidate`] before the dearer. Each has the largest
//! micro batch that earns its verdict.

mod candidate;
mod choice;
mod files;
mod job;
mod method;
mod shortfall;

use serde::Deserialize;

pub use candidate::Strategy;
pub use files::{Files, launch_command, save};
pub use job::Job;
pub use method::Method;
pub use shortfall::Shortfall;

use self::choice::Choice;
use crate::error::{Error, Result};
use crate::libraries::advisories;
use crate::libraries::deepspeed::batch::{self, Batch, Topology, positive};
use crate::libraries::deepspeed::{Host, Settings, Target};
use crate::memory::{Estimate, Gpu, Sizing, Verdict, Workload};
use crate::schema::Release;
use crate::training::{Dtype, Training};
use crate::typed::{OneOrMany, from_map};
use crate::value::{Map, Value};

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

/// What is searched beyond ZeRO and the workload's own method.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    strategies: Option<OneOrMany<Strategy>>,
    methods: Option<OneOrMany<Method>>,
    /// The caller named no strategy, so one that is refused is only left out.
    #[serde(skip)]
    is_all: bool,
}

impl Scope {
    /// Reads the keywords `strategies`, which may also be `all`, and `methods`.
    pub fn new(keywords: &Map) -> Result<Self> {
        let is_all = keywords
            .get("strategies")
            .is_some_and(|given| *given == "all".into() || *given == vec![Value::from("all")].into());
        let mut scope: Self =
            from_map(&if is_all { keywords.with("strategies", None) } else { keywords.clone() })?;
        if is_all {
            (scope.strategies, scope.is_all) = (Some(OneOrMany(Strategy::ALL.to_vec())), true);
        }
        sort_once("strategies", &mut scope.strategies)?;
        sort_once("methods", &mut scope.methods)?;
        Ok(scope)
    }
}

fn sort_once<T: Ord>(keyword: &str, given: &mut Option<OneOrMany<T>>) -> Result<()> {
    let Some(OneOrMany(items)) = given else { return Ok(()) };
    items.sort();
    items.dedup();
    if items.is_empty() { Err(Error::config(keyword, "must name at least one")) } else { Ok(()) }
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
    pub scope: Scope,
}

/// One way to run that fits.
#[derive(Clone, Debug)]
pub struct Plan {
    pub strategy: Strategy,
    pub method: Method,
    /// The part of the cluster that it uses.
    pub cluster: Cluster,
    /// The run. If it checkpoints, the script must switch that on.
    pub training: Training,
    /// Under ZeRO the DeepSpeed config, for the Transformers Trainer or Accelerate. Otherwise the launcher config.
    pub config: Map,
    /// The Trainer's arguments that must agree with it.
    pub trainer_arguments: Map,
    /// How the script must load and adapt the model, under TRL's names.
    pub model_arguments: Map,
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

/// Searches for the plans that fit.
pub fn plan(sizing: &Sizing, request: &Request) -> Result<Outcome> {
    let workloads = workloads(sizing, request)?;
    batch::micro_batches(Topology::of(request.cluster.world_size()?), request.global_batch)?;
    let choices = choices(&workloads, request)?;

    let mut found = Vec::new();
    for choice in choices.iter().filter(|choice| choice.is_offered(request)) {
        found.extend(choice.largest_micro_batch(request)?.map(|(verdict, size)| (verdict, choice, size)));
    }
    found.sort_by_key(|(verdict, choice, _)| (*verdict, choice.candidate));

    let (mut right, mut wrong) = (Vec::new(), Vec::new());
    for (_, choice, size) in found {
        if !(request.is_wide() && right.iter().any(|earlier| outdoes(earlier, choice, size, request))) {
            let plan = choice.finish(request, size)?;
            if request.trains_rightly(&plan) { right.push(plan) } else { wrong.push(plan) }
        }
    }
    // A plan that the release trains wrongly is no plan, unless nothing else fits.
    let plans = if right.is_empty() { wrong } else { right };
    Ok(if plans.is_empty() {
        Outcome::Short(Shortfall::of(&choices, request)?)
    } else {
        Outcome::Fits(plans)
    })
}

fn workloads(sizing: &Sizing, request: &Request) -> Result<Vec<(Method, Workload)>> {
    let options = match &request.scope.methods {
        Some(methods) => Method::options_of_each(&methods.0, &sizing.options)?,
        None => vec![(Method::of(&sizing.options), sizing.options.clone())],
    };
    let workload = |(method, options)| {
        let workload = Sizing { options, model: sizing.model.clone() }.workload()?;
        workload.ensure_runnable().map(|()| (method, workload))
    };
    options.into_iter().map(workload).collect()
}

/// The choices that can be estimated. A strategy that the caller names is refused if it has none.
fn choices<'a>(workloads: &'a [(Method, Workload)], request: &Request) -> Result<Vec<Choice<'a>>> {
    let (mut choices, mut first_refusal) = (Vec::new(), None);
    for strategy in request.strategies() {
        let (before, mut refusal) = (choices.len(), None);
        for (method, workload) in workloads {
            for choice in Choice::all(*strategy, *method, workload, request)? {
                match choice {
                    Ok(choice) => choices.push(choice),
                    Err(error) => _ = refusal.get_or_insert(error),
                }
            }
        }
        match refusal.filter(|_| choices.len() == before) {
            Some(refusal) if !request.scope.is_all => return Err(refusal),
            refusal => first_refusal = first_refusal.or(refusal),
        }
    }
    choices.sort_by_key(|choice| choice.candidate);
    first_refusal.filter(|_| choices.is_empty()).map_or(Ok(choices), Err)
}

/// Whether a cheaper plan of the same kind fits with as large a micro batch, so that a choice is needless.
fn outdoes(earlier: &Plan, choice: &Choice, micro_batch: i64, request: &Request) -> bool {
    (earlier.strategy, earlier.method) == (choice.candidate.strategy, choice.candidate.method)
        && earlier.training.batch.micro_batch >= Some(micro_batch)
        && earlier.estimate.rank.verdict_on_text(request.gpu.bytes) == Verdict::Fits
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

    fn trains_rightly(&self, plan: &Plan) -> bool {
        let target = Target::new(self.release, Host::Transformers, plan.training.batch.processes);
        plan.strategy != Strategy::Zero
            || advisories::met_by(&Settings::new(&plan.config, target)).next().is_none()
    }

    /// Whether the caller asks for more than the ZeRO plans of the workload as it is.
    fn is_wide(&self) -> bool {
        self.scope.strategies.is_some() || self.scope.methods.is_some()
    }

    fn strategies(&self) -> &[Strategy] {
        self.scope.strategies.as_ref().map_or(&[Strategy::Zero], |named| &named.0)
    }
}
