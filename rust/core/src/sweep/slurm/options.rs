//! What the caller says of the cluster, and the `#SBATCH` lines that follow from it.

use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::{divisors, positive};
use crate::libraries::slurm::quote::directive;
use crate::text::brief;

/// Options whose values follow from the runs.
const OWN_OPTIONS: [&str; 4] = ["--array", "--nodes", "--ntasks", "--ntasks-per-node"];
/// With one of these, the caller has settled how many CPUs a run gets.
const CPU_OPTIONS: [&str; 3] = ["--cpus-per-task", "--cpus-per-gpu", "--exclusive"];

/// The program that starts a run's processes on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// `torchrun`.
    Torchrun,
    /// `accelerate launch`.
    Accelerate,
    /// The command starts them itself, as `llamafactory-cli train` does.
    None,
}

impl Launcher {
    /// The launcher of that name.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "torchrun" => Ok(Self::Torchrun),
            "accelerate" => Ok(Self::Accelerate),
            "none" => Ok(Self::None),
            _ => Err(Error::config(
                "launcher",
                format!("must be \"torchrun\", \"accelerate\" or \"none\", not \"{}\"", brief(name)),
            )),
        }
    }
}

/// The cluster, and how to train on it.
#[derive(Clone, Debug)]
pub struct JobOptions {
    /// The training script and its arguments, with placeholders.
    pub command: Vec<String>,
    /// The launcher.
    pub launcher: Launcher,
    /// The most processes on one node.
    pub gpus_per_node: i64,
    /// Asks Slurm for a GPU for each process.
    pub request_gpus: bool,
    /// The cluster's name for the kind of GPU.
    pub gpu_type: Option<String>,
    /// The CPUs to ask for, for each process.
    pub cpus_per_process: Option<i64>,
    /// The cluster's `MaxArraySize`.
    pub max_array_size: i64,
    /// The most runs that train at one time.
    pub max_running: Option<i64>,
    /// The most runs in the queue at one time, those that train included.
    pub max_submitted: Option<i64>,
    /// Lines of bash that run before the launcher.
    pub setup: Vec<String>,
    /// Further options for `sbatch`, each `--name` or `--name=value`.
    pub sbatch: Vec<String>,
}

/// How a run's processes lie on the nodes.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub nodes: i64,
    /// On each node.
    pub processes: i64,
}

impl JobOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let numbers = [
            ("gpus_per_node", Some(self.gpus_per_node)),
            ("cpus_per_process", self.cpus_per_process),
            ("max_array_size", Some(self.max_array_size)),
            ("max_running", self.max_running),
            ("max_submitted", self.max_submitted),
        ];
        for (name, number) in numbers {
            number.map(|number| positive(name, number)).transpose()?;
        }
        if self.setup.iter().any(|line| line.contains(['\0', '\r'])) {
            return Err(Error::config("setup", "sbatch refuses a script with a carriage return or a NUL"));
        }
        if let Some(name) = &self.gpu_type {
            if !self.request_gpus {
                return Err(Error::config("gpu_type", "no GPUs are asked for, so their type has no use"));
            }
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                let cause = format!("must be a name such as a100, not \"{}\"", brief(name));
                return Err(Error::config("gpu_type", cause));
            }
        }
        self.sbatch.iter().try_for_each(|option| match self.objection_to(option) {
            Some(cause) => Err(Error::config("sbatch", cause)),
            None => directive(option).map(drop),
        })
    }

    fn objection_to(&self, option: &str) -> Option<String> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        // Slurm bears a second request only if it is the same as the first.
        let is_other_request = |resource: &str| {
            resource.split(':').next() == Some("gpu")
                && (self.gpu_type.is_some() || resource != format!("gpu:{}", self.gpus_per_node))
        };
        let reason = match name {
            "--array" => "follows from the runs, and cannot be set; max_running limits the running tasks",
            _ if OWN_OPTIONS.contains(&name) => "follows from the runs, and cannot be set",
            "--gres" if self.request_gpus && value.split(',').any(is_other_request) => {
                "asks for GPUs a second time, which Slurm refuses; leave it out, and give their type as gpu_type"
            }
            "--gpus-per-node" if self.gpu_type.is_some() => "would replace the request that holds gpu_type",
            "--cpus-per-task" | "--cpus-per-gpu" if self.cpus_per_process.is_some() => {
                "says what cpus_per_process says; give one of the two"
            }
            _ => return None,
        };
        Some(format!("{name} {reason}"))
    }

    /// The fewest nodes that share the processes evenly.
    pub(super) fn shape(&self, world_size: i64) -> Shape {
        let fitting = divisors(world_size).into_iter().flatten().filter(|count| *count <= self.gpus_per_node);
        let processes = fitting.max().unwrap_or(1);
        Shape { nodes: world_size / processes, processes }
    }

    /// The `#SBATCH` lines of an array. The caller's come last, since a later line wins.
    pub(super) fn directives(&self, shape: Shape, tasks: usize, folder: &str) -> Result<String> {
        let Shape { nodes, processes } = shape;
        let throttle = self.max_running.map(|most| format!("%{most}")).unwrap_or_default();
        let mut own = vec![
            format!("--array=0-{}{throttle}", tasks - 1),
            format!("--nodes={nodes}"),
            "--ntasks-per-node=1".to_owned(),
        ];
        if self.request_gpus {
            let kind = self.gpu_type.as_ref().map(|name| format!("{name}:")).unwrap_or_default();
            own.push(format!("--gpus-per-node={kind}{processes}"));
        }
        let names_cpus =
            |option: &String| CPU_OPTIONS.iter().any(|name| option.split('=').next() == Some(name));
        match self.cpus_per_process {
            Some(cpus) => own.push(format!("--cpus-per-task={}", cpus.saturating_mul(processes))),
            // A node has one task, which would get one CPU. Slurm drops --mincpus beside a request for GPUs.
            None if self.request_gpus && processes > 1 && !self.sbatch.iter().any(names_cpus) => {
                own.push(format!("--cpus-per-task={processes}"));
            }
            None => {}
        }
        own.push("--job-name=sweep".to_owned());
        own.push(format!("--output={}/logs/%A_%a.log", folder.replace('%', "%%")));
        // A requeued task keeps its number, and would overwrite the log of its first attempt.
        own.push("--open-mode=append".to_owned());
        own.iter().chain(&self.sbatch).map(|option| directive(option)).collect()
    }
}
