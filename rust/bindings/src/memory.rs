//! `trainconf._core.memory`. `trainconf._memory` gives it keywords and result types.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::build::float_dtype;
use trainconf::launch::ConfigOrFile;
use trainconf::libraries::deepspeed::DEEPSPEED;
use trainconf::memory::{self, Estimate, EstimateOptions, Gpu, Workload};
use trainconf::plan::{self as planner, Cluster, Outcome, Plan, Request};
use trainconf::schema::Release;
use trainconf::training::{Device, Training};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python::{self, integer, optional_integer};

/// A model, a sequence length and a GPU. `trainconf.Budget` derives from it.
#[pyclass(frozen, subclass, module = "trainconf._core.memory")]
pub struct Budget(pub memory::Budget);

#[pymethods]
impl Budget {
    #[new]
    fn new(
        model: &Bound<'_, PyAny>,
        options: &Bound<'_, PyAny>,
        gpu_memory: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let gpu = gpu(gpu_memory)?;
        Ok(Self(memory::Budget::new(workload(model, options)?, gpu.bytes)))
    }

    /// The bytes that one GPU has.
    #[getter]
    fn gpu_memory(&self) -> u64 {
        self.0.gpu_memory()
    }

    /// The model's config and the options.
    fn _parts(&self) -> (Config, Config) {
        (Config(self.0.workload().model().clone()), Config(self.0.workload().options().clone()))
    }
}

fn workload(model: &Bound<'_, PyAny>, options: &Bound<'_, PyAny>) -> PyResult<Workload> {
    let options = from_python::config(options)?;
    match from_python::input(model)? {
        ConfigOrFile::Config(model) => Workload::new(&model, &options),
        ConfigOrFile::File(path) => Workload::from_file(&path, &options),
    }
    .or_raise()
}

fn gpu(gpu_memory: &Bound<'_, PyAny>) -> PyResult<Gpu> {
    Gpu::parse("gpu_memory", &from_python::value(gpu_memory, "gpu_memory")?).or_raise()
}

fn release(name: Option<&str>) -> PyResult<Release> {
    DEEPSPEED.release_or_newest(name).or_raise()
}

fn cluster([nodes, gpus_per_node]: &[Bound<'_, PyAny>; 2]) -> PyResult<Cluster> {
    Ok(Cluster { nodes: integer(nodes, "nodes")?, gpus_per_node: integer(gpus_per_node, "gpus_per_node")? })
}

/// The fields of `trainconf.Estimate`.
fn estimate_fields<'py>(py: Python<'py>, estimate: &Estimate) -> PyResult<Bound<'py, PyDict>> {
    let (fields, rank) = (PyDict::new(py), &estimate.rank);
    let numbers = [
        ("parameters", estimate.parameters),
        ("trainable_parameters", estimate.trainable_parameters),
        ("weights", rank.weights),
        ("gradients", rank.gradients),
        ("optimizer_states", rank.optimizer_states),
        ("model_states", rank.model_states),
        ("buckets", rank.buckets),
        ("gathered_parameters", rank.gathered_parameters),
        ("saved_activations", rank.saved_activations),
        ("logits_peak", rank.logits_peak),
        ("activation_peak", rank.activation_peak),
        ("optimizer_step", rank.optimizer_step),
        ("reserve", rank.reserve),
        ("peak", rank.peak),
        ("host_memory", estimate.host_memory),
    ];
    numbers.into_iter().try_for_each(|(name, number)| fields.set_item(name, number))?;
    fields.set_item("states_only", estimate.states_only)?;
    fields.set_item("notes", pyo3::types::PyTuple::new(py, &estimate.notes)?)?;
    Ok(fields)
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

#[pyfunction]
fn estimate<'py>(
    model: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    config: &Bound<'py, PyAny>,
    sizes: [Bound<'py, PyAny>; 2],
    deepspeed: Option<&str>,
) -> PyResult<Bound<'py, PyDict>> {
    let workload = workload(model, options)?;
    let world_size = integer(&sizes[0], "world_size")?;
    let gpus_per_node = optional_integer(Some(&sizes[1]), "gpus_per_node")?;
    let options = EstimateOptions { release: release(deepspeed)?, world_size, gpus_per_node };
    let estimate = match from_python::input(config)? {
        ConfigOrFile::Config(config) => memory::estimate(&workload, &config, &options),
        ConfigOrFile::File(path) => memory::estimate_file(&workload, &path, &options),
    }
    .or_raise()?;
    estimate_fields(model.py(), &estimate)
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
    };
    let (py, workload) = (model.py(), workload(model, options)?);
    Ok(match py.detach(|| planner::plan(&workload, &request)).or_raise()? {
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

/// The bytes of a GPU that is given by size or by name.
#[pyfunction]
fn gpu_bytes(gpu_memory: &Bound<'_, PyAny>) -> PyResult<u64> {
    Ok(gpu(gpu_memory)?.bytes)
}

#[pyfunction]
fn gpu_names() -> Vec<&'static str> {
    Gpu::names().collect()
}

#[pyfunction]
fn format_size(size: u64) -> String {
    memory::format_size(size)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Budget>()?;
    module.add_function(wrap_pyfunction!(estimate, module)?)?;
    module.add_function(wrap_pyfunction!(plan, module)?)?;
    module.add_function(wrap_pyfunction!(save, module)?)?;
    module.add_function(wrap_pyfunction!(launch_command, module)?)?;
    module.add_function(wrap_pyfunction!(gpu_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(gpu_names, module)?)?;
    module.add_function(wrap_pyfunction!(format_size, module)?)
}
