//! The nodes and tasks that follow from a request, and the variables that tell a script of them.

use std::path::Path;

use super::Request;
use crate::finding::{Holder, Known, Origin};

/// Names and values. `Err` means set, to a value that is unknown for this reason.
type Variables = Vec<(String, Result<String, String>)>;

/// What every job and step has, with values that only a run can tell.
const AT_RUN_TIME: [&str; 10] = [
    "SLURM_JOB_ID",
    "SLURM_JOBID",
    "SLURM_JOB_NODELIST",
    "SLURM_NODELIST",
    "SLURM_JOB_NAME",
    "SLURM_JOB_PARTITION",
    "SLURM_CPUS_ON_NODE",
    "SLURM_JOB_CPUS_PER_NODE",
    "SLURM_TASKS_PER_NODE",
    "SLURMD_NODENAME",
];

/// Options whose value a variable repeats.
const REPEATED: [(&str, &str); 6] = [
    ("job-name", "SLURM_JOB_NAME"),
    ("cpus-per-task", "SLURM_CPUS_PER_TASK"),
    ("ntasks-per-node", "SLURM_NTASKS_PER_NODE"),
    ("gpus", "SLURM_GPUS"),
    ("gpus-per-node", "SLURM_GPUS_PER_NODE"),
    ("gpus-per-task", "SLURM_GPUS_PER_TASK"),
];

/// What `sbatch` allocates. The script itself runs once, on the first node.
#[derive(Clone, Debug)]
pub struct Job {
    pub request: Request,
    pub nodes: Known<i64>,
    /// The tasks that `srun` starts by default, if the request fixes them.
    pub tasks: Option<Known<i64>>,
}

/// What one `srun` starts.
#[derive(Clone, Debug)]
pub struct Step {
    pub request: Request,
    /// The word `srun`.
    pub origin: Origin,
    pub nodes: Known<i64>,
    pub tasks: Known<i64>,
}

impl Job {
    pub fn new(request: Request) -> Self {
        let (tasks, per_node) = (request.count("ntasks"), request.count("ntasks-per-node"));
        let names_nodes = request.has("nodelist") || request.has("nodefile");
        let is_one = |count: Option<Known<i64>>| count.is_none_or(|count| count.value() == Some(&1));
        let nodes = match (request.count("nodes"), &tasks, &per_node) {
            (Some(nodes), ..) => at_most(nodes, tasks.as_ref()),
            (None, Some(tasks), Some(per_node)) => combined(tasks, per_node, nodes_for),
            _ if !names_nodes && is_one(tasks.clone()) && is_one(request.count("gpus")) => {
                Known::Is(1, Origin::new(Holder::Library("Slurm"), "--nodes"))
            }
            _ => Known::unknown("no #SBATCH line fixes the number of nodes"),
        };
        let tasks = (tasks.or_else(|| Some(combined(&per_node?, &nodes, i64::checked_mul))))
            .or_else(|| tasks_by_hardware(&request));
        Self { request, nodes, tasks }
    }

    /// The GPUs on each node, if the request fixes them.
    pub fn gpus_per_node(&self) -> Option<Known<i64>> {
        self.request.gpus_per_node().or_else(|| {
            let of_tasks = || {
                Some(combined(&self.request.count("gpus-per-task")?, self.tasks.as_ref()?, i64::checked_mul))
            };
            let all = self.request.count("gpus").filter(|_| self.nodes.value() == Some(&1));
            all.or_else(|| {
                Some(combined(&of_tasks()?, &self.nodes, |all, nodes| {
                    (all % nodes == 0).then(|| all / nodes)
                }))
            })
        })
    }

    /// Whether the job may get more GPUs than it asks for, since it takes whole nodes.
    pub fn is_exclusive(&self) -> bool {
        self.request.has("exclusive")
    }

    /// What the script finds in its environment when it is submitted from `folder`.
    pub fn variables(&self, folder: &Path) -> Variables {
        let mut all = variables_of(&self.request);
        set(&mut all, &["SLURM_NNODES", "SLURM_JOB_NUM_NODES"], &self.nodes);
        self.tasks.iter().for_each(|tasks| set(&mut all, &["SLURM_NTASKS", "SLURM_NPROCS"], tasks));
        all.extend(
            ["SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID"].map(|name| (name.into(), Ok("0".into()))),
        );
        all.push(("SLURM_SUBMIT_DIR".into(), Ok(folder.to_string_lossy().into_owned())));
        let gpus = self.gpus_per_node();
        if gpus.is_some() || self.request.has("gpus") {
            all.extend(["CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE"].map(at_run_time));
            gpus.iter().for_each(|gpus| set(&mut all, &["SLURM_GPUS_ON_NODE"], gpus));
        }
        if self.request.has("array") {
            all.extend(
                ["SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT"].map(at_run_time),
            );
        }
        all
    }
}

impl Step {
    /// Without a job, `srun` asks for one of its own, unless it is started inside one that the script does not show.
    pub fn new(request: Request, origin: Origin, job: Option<&Job>) -> Self {
        let (own_nodes, own_tasks) = (request.count("nodes"), request.count("ntasks"));
        let per_node = request.count("ntasks-per-node");
        let nodes = match (own_nodes.clone().or_else(|| Some(job?.nodes.clone())), &own_tasks, &per_node) {
            (Some(nodes), ..) => nodes,
            (None, Some(tasks), Some(per_node)) => combined(tasks, per_node, nodes_for),
            _ => Known::unknown("neither srun nor an #SBATCH line gives the number of nodes"),
        };
        let by_node = per_node.map(|per_node| combined(&per_node, &nodes, i64::checked_mul));
        let tasks = own_tasks.unwrap_or_else(|| match job.and_then(|job| Some((job, job.tasks.clone()?))) {
            Some((job, inherited)) => {
                let keeps_layout = own_nodes.is_none_or(|own| own.value() == job.nodes.value())
                    && by_node.is_none_or(|count| count.value() == inherited.value());
                // Releases of Slurm differ in whether the job's tasks or the step's layout wins.
                if keeps_layout {
                    inherited
                } else {
                    Known::unknown("srun lays its tasks out unlike the job")
                }
            }
            None => by_node.or_else(|| tasks_by_hardware(&request)).unwrap_or_else(|| nodes.clone()),
        });
        Self { nodes: at_most(nodes, Some(&tasks)), tasks, request, origin }
    }

    /// The GPUs that each task sees, if the step or its job fixes them.
    pub fn gpus_per_task(&self, job: Option<&Job>) -> Option<Known<i64>> {
        let own = |request: &Request| request.count("gpus-per-task").or_else(|| request.gpus_per_node());
        let of_job = || own(&job?.request).or_else(|| job?.gpus_per_node());
        own(&self.request).or_else(|| of_job().filter(|_| !self.request.has("gpus")))
    }

    /// What each task finds in its environment, beside what the script exports.
    pub fn variables(&self) -> Variables {
        let mut all = variables_of(&self.request);
        set(&mut all, &["SLURM_NNODES", "SLURM_STEP_NUM_NODES"], &self.nodes);
        set(&mut all, &["SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"], &self.tasks);
        let (nodes, tasks) = (self.nodes.value(), self.tasks.value());
        for (name, is_zero) in [
            ("SLURM_NODEID", nodes == Some(&1)),
            ("SLURM_PROCID", tasks == Some(&1)),
            ("SLURM_LOCALID", tasks.is_some() && tasks == nodes),
        ] {
            all.push((
                name.into(),
                if is_zero { Ok("0".into()) } else { Err(format!("${name} differs by task")) },
            ));
        }
        all.extend(["SLURM_LAUNCH_NODE_IPADDR", "SLURM_STEP_NODELIST", "SLURM_STEP_ID"].map(at_run_time));
        all
    }
}

fn variables_of(request: &Request) -> Variables {
    let mut all = Vec::from(AT_RUN_TIME.map(at_run_time));
    for (option, name) in REPEATED {
        request.text(option).into_iter().for_each(|value| set(&mut all, &[name], value));
    }
    all
}

fn at_run_time(name: &str) -> (String, Result<String, String>) {
    (name.into(), Err(format!("${name} is known only when the job runs")))
}

fn set(all: &mut Variables, names: &[&str], value: &Known<impl ToString>) {
    all.extend(names.iter().map(|&name| match value {
        Known::Is(value, _) => (name.into(), Ok(value.to_string())),
        Known::Unknown(reason) => (name.into(), Err(reason.to_string())),
        Known::Bad => at_run_time(name),
    }));
}

/// Options under which the number of tasks depends on what the nodes hold.
fn tasks_by_hardware(request: &Request) -> Option<Known<i64>> {
    let by_hardware =
        ["ntasks-per-gpu", "ntasks-per-socket", "ntasks-per-core"].iter().any(|name| request.has(name));
    (by_hardware || request.has("gpus") && request.has("gpus-per-task"))
        .then(|| Known::unknown("Slurm works the number of tasks out from the hardware"))
}

/// Slurm gives up the nodes that would have no task.
fn at_most(nodes: Known<i64>, tasks: Option<&Known<i64>>) -> Known<i64> {
    match (nodes.value(), tasks) {
        (Some(nodes), Some(tasks)) if tasks.value().is_some_and(|tasks| tasks < nodes) => tasks.clone(),
        _ => nodes,
    }
}

fn nodes_for(tasks: i64, per_node: i64) -> Option<i64> {
    Some((tasks - 1) / per_node + 1)
}

/// A count that follows from two others, with the origin of the first.
fn combined(first: &Known<i64>, second: &Known<i64>, join: impl Fn(i64, i64) -> Option<i64>) -> Known<i64> {
    match second {
        Known::Is(second, _) => first.clone().convert(|first| join(first, *second)),
        other => other.clone(),
    }
}
