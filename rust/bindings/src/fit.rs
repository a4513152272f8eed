//! Estimates of launches, which join `trainconf._core.memory`.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::fit::{self, Fit, Remedy};
use trainconf::launch::{ConfigOrFile, Input};

use crate::errors::OrRaise;
use crate::from_python::{self, optional_integer};
use crate::memory::{estimate_fields, sizing};
use crate::options::Options;
use crate::survey::Flags;
use crate::to_python;

/// The fields of `trainconf.Estimate` for a config, or for a file's launch: the one of this index, or its only one.
#[pyfunction]
fn estimate_launch<'py>(
    model: Option<&Bound<'py, PyAny>>,
    keywords: &Bound<'py, PyAny>,
    launch: &Bound<'py, PyAny>,
    index: Option<usize>,
    options: &Options,
    gpus_per_node: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (sizing, node) = (sizing(model, keywords)?, optional_integer(gpus_per_node, "gpus_per_node")?);
    let (given, options) = (from_python::input(launch)?, &options.0.launch);
    let estimate = launch.py().detach(|| {
        let input = match &given {
            ConfigOrFile::Config(config) => Input::of_config(config, options),
            ConfigOrFile::File(path) => Input::of_file(path, options)?,
        };
        let input = if let Some(index) = index { input.only_launch(index)? } else { input };
        fit::estimate(&input, options, &sizing, node)
    });
    estimate_fields(launch.py(), &estimate.or_raise()?)
}

#[pyfunction]
fn is_launch(file: PathBuf) -> bool {
    fit::is_launch(&file)
}

fn remedy_fields<'py>(py: Python<'py>, remedy: &Remedy) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("changes", &remedy.changes)?;
    fields.set_item("cost", remedy.cost)?;
    fields.set_item("peak", remedy.peak)?;
    fields.set_item("host_memory", remedy.host_memory)?;
    Ok(fields)
}

fn launch_fields<'py>(
    py: Python<'py>,
    line: Option<usize>,
    fit: &Result<Fit, String>,
) -> PyResult<Bound<'py, PyDict>> {
    let (fields, found) = (PyDict::new(py), fit.as_ref().ok());
    let remedies = found.iter().flat_map(|fit| &fit.remedies).map(|remedy| remedy_fields(py, remedy));
    fields.set_item("line", line)?;
    fields.set_item("error", fit.as_ref().err())?;
    fields.set_item("values", found.map(|fit| to_python::dict(py, &fit.premises)).transpose()?)?;
    fields.set_item("estimate", found.map(|fit| estimate_fields(py, &fit.estimate)).transpose()?)?;
    fields.set_item("verdict", found.and_then(|fit| fit.verdict).map(|verdict| verdict.name()))?;
    fields.set_item("remedies", remedies.collect::<PyResult<Vec<_>>>()?)?;
    Ok(fields)
}

/// The GPU's bytes and each launch of a file, or of the text that the flags hold, or else of plain training.
#[pyfunction]
fn fits<'py>(
    py: Python<'py>,
    file: Option<PathBuf>,
    flags: &Flags,
    gpus_per_node: Option<&Bound<'py, PyAny>>,
) -> PyResult<(Option<u64>, Vec<Bound<'py, PyDict>>)> {
    let file = file.or_else(|| Some(flags.1.first()?.path.clone()));
    let node = optional_integer(gpus_per_node, "gpus_per_node")?;
    let found = py.detach(|| fit::fits(file.as_deref(), &flags.0, node)).or_raise()?;
    let launches = found.launches.iter().map(|(line, fit)| launch_fields(py, *line, fit));
    Ok((found.gpu_memory, launches.collect::<PyResult<_>>()?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(estimate_launch, module)?)?;
    module.add_function(wrap_pyfunction!(is_launch, module)?)?;
    module.add_function(wrap_pyfunction!(fits, module)?)
}
