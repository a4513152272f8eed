//! `trainconf._core.memory`. `trainconf._memory` gives it keywords and result types.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::Map;
use trainconf::launch::ConfigOrFile;
use trainconf::libraries::deepspeed::DEEPSPEED;
use trainconf::memory::{self, Estimate, EstimateOptions, Gpu, LaunchBudget, Sizing, Totals};
use trainconf::schema::Release;

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python::{self, integer, optional_integer};

/// A model, a sequence length and a GPU. `trainconf.Budget` derives from it.
#[pyclass(frozen, subclass, module = "trainconf._core.memory")]
pub struct Budget(pub LaunchBudget, Map);

#[pymethods]
impl Budget {
    #[new]
    fn new(
        model: Option<&Bound<'_, PyAny>>,
        options: &Bound<'_, PyAny>,
        gpu_memory: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (gpu, mut sizing) = (gpu(gpu_memory)?, sizing(model, options)?);
        let given = sizing.options.clone();
        // Python fills in this default, which must not outweigh what a launch states.
        if sizing.given("attention") == Some(&"sdpa".into()) {
            sizing.options = given.with("attention", None);
        }
        Ok(Self(LaunchBudget::new(sizing, gpu.bytes).or_raise()?, given))
    }

    /// The bytes that one GPU has.
    #[getter]
    fn gpu_memory(&self) -> u64 {
        self.0.gpu_memory()
    }

    /// The model's config, unless a launch is to name it, and the options.
    fn _parts(&self) -> (Option<Config>, Config) {
        let model = match &self.0.sizing().model {
            Some(ConfigOrFile::Config(model)) => Some(Config(model.clone())),
            _ => None,
        };
        (model, Config(self.1.clone()))
    }
}

pub fn sizing(model: Option<&Bound<'_, PyAny>>, options: &Bound<'_, PyAny>) -> PyResult<Sizing> {
    let options = from_python::config(options)?;
    Sizing::new(model.map(from_python::input).transpose()?, &options).or_raise()
}

pub fn gpu(gpu_memory: &Bound<'_, PyAny>) -> PyResult<Gpu> {
    Gpu::parse("gpu_memory", &from_python::value(gpu_memory, "gpu_memory")?).or_raise()
}

pub fn release(name: Option<&str>) -> PyResult<Release> {
    DEEPSPEED.release_or_newest(name).or_raise()
}

/// The fields of `trainconf.Estimate`.
pub fn estimate_fields<'py>(py: Python<'py>, estimate: &Estimate) -> PyResult<Bound<'py, PyDict>> {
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
        ("reserved", rank.totals.reserved),
        ("process", rank.totals.process),
        ("peak", rank.peak),
        ("host_memory", estimate.host_memory),
    ];
    numbers.into_iter().try_for_each(|(name, number)| fields.set_item(name, number))?;
    fields.set_item("states_only", estimate.states_only)?;
    fields.set_item("images_left_out", rank.images_left_out)?;
    fields.set_item("notes", pyo3::types::PyTuple::new(py, &estimate.notes)?)?;
    Ok(fields)
}

#[pyfunction]
fn estimate<'py>(
    model: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    config: Option<&Bound<'py, PyAny>>,
    sizes: [Bound<'py, PyAny>; 2],
    deepspeed: Option<&str>,
) -> PyResult<Bound<'py, PyDict>> {
    let workload = sizing(Some(model), options)?.workload().or_raise()?;
    let world_size = integer(&sizes[0], "world_size")?;
    let gpus_per_node = optional_integer(Some(&sizes[1]), "gpus_per_node")?;
    let options = EstimateOptions { release: release(deepspeed)?, world_size, gpus_per_node };
    let estimate = match config.map(from_python::input).transpose()? {
        None => memory::estimate_plain(&workload, &options),
        Some(ConfigOrFile::Config(config)) => memory::estimate(&workload, &config, &options),
        Some(ConfigOrFile::File(path)) => memory::estimate_file(&workload, &path, &options),
    }
    .or_raise()?;
    estimate_fields(model.py(), &estimate)
}

#[pyfunction]
fn verdict(totals: [u64; 4], is_partial: bool, gpu_memory: &Bound<'_, PyAny>) -> PyResult<&'static str> {
    let [allocated, reserved, process, peak] = totals;
    Ok(Totals { allocated, reserved, process, peak }.verdict(gpu(gpu_memory)?.bytes, is_partial).name())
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
    crate::fit::register(module)?;
    crate::plan::register(module)?;
    module.add_function(wrap_pyfunction!(verdict, module)?)?;
    module.add_function(wrap_pyfunction!(gpu_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(gpu_names, module)?)?;
    module.add_function(wrap_pyfunction!(format_size, module)?)
}
