//! The planner's part of `trainconf._core.memory`. `trainconf._plan` gives it keywords and result types.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::build::float_dtype;
use trainconf::memory;
use trainconf::plan::{self as planner, Cluster, Job, Outcome, Plan, Request, Scope};
use trainconf::training::{Device, Training};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python::{self, integer};
use crate::memory::{estimate_fields, gpu, release, sizing};

fn cluster([nodes, gpus_per_node]: &[Bound<'_, PyAny>; 2]) -> PyResult<Cluster> {
    Ok(Cluster { nodes: integer(nodes, "nodes")?, gpus_per_node: integer(gpus_per_node, "gpus_per_node")? })
}

/// The fields of `trainconf.Plan` that the search decides.
fn plan_fields<'py>(py: Python<'py>, plan: Plan) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    let Training { sharding, offload, checkpointing, batch, .. } = plan.training;
    let offloaded = match (offload.optimizer, offload.parameters) {
        (Device::None, Device::None) => "none",
        (_, Device::None) => "optimizer",
        _ => "all",
    };
    fields.set_item("strategy", plan.strategy.name())?;
    fields.set_item("method", plan.method.name())?;
    fields.set_item("nodes", plan.cluster.nodes)?;
    fields.set_item("gpus_per_node", plan.cluster.gpus_per_node)?;
    fields.set_item("model_arguments", Config(plan.model_arguments))?;
    fields.set_item("stage", sharding.stage())?;
    fields.set_item("offload", offloaded)?;
    fields.set_item("checkpointing", checkpointing)?;
    fields.set_item("micro_batch", batch.micro_batch)?;
    fields.set_item("accumulation", batch.accumulation)?;
    fields.set_item("config", Config(plan.config))?;
    fields.set_item("trainer_arguments", Config(plan.trainer_arguments))?;
    fields.set_item("estimate", estimate_fields(py, &plan.estimate)?)?;
    Ok(fields)
}

type Shortfall = (String, u64, u64, Option<i64>);

/// The plans, or none and the shortfall: its message, the GPU's and the host's excess, and the fewest GPUs.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn plan<'py>(
    model: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    sizes: [Bound<'py, PyAny>; 2],
    memories: [Bound<'py, PyAny>; 2],
    global_batch: &Bound<'py, PyAny>,
    precision: Option<&str>,
    offload: bool,
    checkpointing: Option<bool>,
    deepspeed: Option<&str>,
    scope: &Bound<'py, PyAny>,
) -> PyResult<(Vec<Bound<'py, PyDict>>, Option<Shortfall>)> {
    let host_memory = Some(from_python::value(&memories[1], "host_memory")?).filter(|size| !size.is_null());
    let request = Request {
        cluster: cluster(&sizes)?,
        gpu: gpu(&memories[0])?,
        host_memory: host_memory
            .map(|size| memory::parse_size("host_memory", &size))
            .transpose()
            .or_raise()?,
        global_batch: integer(global_batch, "global_batch")?,
        precision: precision.map(|name| float_dtype(name, "precision")).transpose().or_raise()?,
        offload,
        checkpointing,
        release: release(deepspeed)?,
        scope: Scope::new(&from_python::config(scope)?).or_raise()?,
    };
    let (py, sizing) = (model.py(), sizing(Some(model), options)?);
    Ok(match py.detach(|| planner::plan(&sizing, &request)).or_raise()? {
        Outcome::Fits(plans) => {
            (plans.into_iter().map(|plan| plan_fields(py, plan)).collect::<PyResult<_>>()?, None)
        }
        Outcome::Short(short) => {
            (Vec::new(), Some((short.to_string(), short.gpu_excess, short.host_excess, short.fewest_gpus)))
        }
    })
}

/// Writes a plan's files, and gives the paths of the DeepSpeed config and of the launcher file.
#[pyfunction]
fn save(
    config: &Bound<'_, Config>,
    sizes: [Bound<'_, PyAny>; 2],
    deepspeed: Option<&str>,
    directory: PathBuf,
) -> PyResult<(PathBuf, PathBuf)> {
    let (py, config, cluster) = (config.py(), &config.get().0, cluster(&sizes)?);
    let release = release(deepspeed)?;
    let files = py.detach(|| planner::save(config, cluster, release, &directory)).or_raise()?;
    Ok((files.config, files.launcher))
}

#[pyfunction]
fn launch_command(
    launcher: PathBuf,
    nodes: i64,
    script: PathBuf,
    arguments: &Bound<'_, Config>,
) -> PyResult<String> {
    planner::launch_command(&launcher, nodes, &script, &arguments.get().0).or_raise()
}

/// Writes the Slurm script that starts a script with a saved launcher file, and gives its path.
#[pyfunction]
fn write_job(
    files: [PathBuf; 3],
    sizes: [Bound<'_, PyAny>; 2],
    arguments: &Config,
    setup: Vec<String>,
    sbatch: Vec<String>,
) -> PyResult<PathBuf> {
    let [directory, launcher, script] = &files;
    let job = Job {
        cluster: cluster(&sizes)?,
        launcher,
        script,
        arguments: &arguments.0,
        setup: &setup,
        sbatch: &sbatch,
    };
    job.write(directory).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(plan, module)?)?;
    module.add_function(wrap_pyfunction!(write_job, module)?)?;
    module.add_function(wrap_pyfunction!(save, module)?)?;
    module.add_function(wrap_pyfunction!(launch_command, module)?)
}
