//! Sweep files, and the ids that earlier sweeps have left on disk.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use trainconf::identity::RunId;
use trainconf::sweep::{self, file};
use trainconf::system::output;

use super::axis::Axis;
use super::base::{self, Base};
use super::grid::Sweep;
use super::watched;
use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python::{self, optional_integer};
use crate::to_python;

/// The fields, the sweep file if they all come from it, and the path of a model beside that file.
type Budget<'py> = (Bound<'py, PyDict>, Option<PathBuf>, Option<PathBuf>);
/// The base, the axes, the sample, the options and the budget.
type Definition<'py> = (Base, Vec<Axis>, Option<(i64, i64)>, Bound<'py, PyDict>, Option<Budget<'py>>);

fn file_choices([base, count, seed]: &[Bound<'_, PyAny>; 3]) -> PyResult<file::Choices> {
    Ok(file::Choices {
        base: (!base.is_none()).then(|| base::read(base)).transpose()?,
        count: optional_integer(Some(count), "count")?,
        seed: optional_integer(Some(seed), "seed")?,
    })
}

fn definition(py: Python<'_>, read: file::Definition) -> PyResult<Definition<'_>> {
    let budget = match read.budget {
        Some(budget) => Some((to_python::dict(py, &budget.fields)?, budget.file, budget.model_path)),
        None => None,
    };
    let axes = read.axes.into_iter().map(Axis).collect();
    Ok((Base(read.base), axes, read.sample, to_python::dict(py, &read.options)?, budget))
}

#[pyfunction]
fn read_file<'py>(
    py: Python<'py>,
    path: PathBuf,
    choices: [Bound<'py, PyAny>; 3],
    replaced: Vec<String>,
) -> PyResult<Definition<'py>> {
    let choices = file_choices(&choices)?;
    definition(py, py.detach(|| file::read(&path, choices, &replaced)).or_raise()?)
}

#[pyfunction]
fn read_with_flags<'py>(
    py: Python<'py>,
    path: PathBuf,
    choices: [Bound<'py, PyAny>; 3],
    axes: Vec<Bound<'py, PyAny>>,
    flags: &Bound<'py, PyAny>,
) -> PyResult<Definition<'py>> {
    let axes = axes.iter().map(|axis| from_python::text(axis, "axes").map(str::to_owned));
    let axes = axes.collect::<PyResult<Vec<_>>>()?;
    let (choices, flags) = (file_choices(&choices)?, from_python::config(flags)?);
    definition(py, py.detach(|| file::read_with_flags(&path, choices, &axes, &flags)).or_raise()?)
}

/// The bare ids, and those that were stored with their configs.
#[pyfunction]
fn stored_ids<'py>(
    py: Python<'py>,
    path: PathBuf,
    sweep: &Sweep,
) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
    let ids = watched(py, None, |watch| sweep::stored_ids(&path, &sweep.0, watch))?;
    let list = |ids: Vec<RunId>| {
        PyList::new(py, ids.into_iter().map(|id| id.with_text(|text| PyString::new(py, text))))
    };
    Ok((list(ids.bare)?, list(ids.present)?))
}

#[pyfunction]
fn present_id(sweep: &Sweep, stored: &str, config: &Config, world_size: i64) -> PyResult<String> {
    let today = RunId::parse(stored).and_then(|id| sweep.0.present_id(id, &config.0, Some(world_size)));
    today.map(|id| id.to_string()).or_raise()
}

#[pyfunction]
fn other_target(folder: PathBuf, sweep: &Sweep) -> Option<String> {
    sweep::other_target(&folder, &sweep.0)
}

/// Whether text has the form of a run id, and so is no path.
#[pyfunction]
fn is_run_id(text: &Bound<'_, PyString>) -> bool {
    RunId::is_spelt_by(&text.to_string_lossy())
}

/// Raises if a folder cannot be made or written to.
#[pyfunction]
fn probe_folder(folder: PathBuf) -> PyResult<()> {
    output::probe_folder(&folder).or_raise()
}

/// Raises if a manifest must not take the place of this file.
#[pyfunction]
fn require_replaceable(path: PathBuf) -> PyResult<()> {
    sweep::require_replaceable(&path).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(require_replaceable, module)?)?;
    module.add_function(wrap_pyfunction!(read_file, module)?)?;
    module.add_function(wrap_pyfunction!(read_with_flags, module)?)?;
    module.add_function(wrap_pyfunction!(stored_ids, module)?)?;
    module.add_function(wrap_pyfunction!(present_id, module)?)?;
    module.add_function(wrap_pyfunction!(other_target, module)?)?;
    module.add_function(wrap_pyfunction!(is_run_id, module)?)?;
    module.add_function(wrap_pyfunction!(probe_folder, module)?)
}
