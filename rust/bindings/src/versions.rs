//! The `versions` keyword.

use std::path::{Path, PathBuf};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyMapping, PyString};
use trainconf::launch;
use trainconf::system::Disk;

use crate::errors::OrRaise;

/// The version of each package in these folders, under its normalised name.
#[pyfunction]
pub fn installed_on(py: Python<'_>, search_path: Vec<PathBuf>) -> PyResult<Bound<'_, PyDict>> {
    launch::installed_on(&search_path, &Disk).into_py_dict(py)
}

pub fn from_python(given: &Bound<'_, PyAny>) -> PyResult<launch::Versions> {
    if given.is_instance_of::<PyString>() || given.cast::<PyMapping>().is_ok() {
        let value = crate::from_python::value(given, "versions")?;
        return launch::Versions::of_value(&value, Path::new(""), &Disk).or_raise();
    }
    match given.extract::<PathBuf>() {
        Ok(path) => launch::Versions::of_path(&path, &Disk).or_raise(),
        Err(_) => Err(PyTypeError::new_err(format!(
            "versions: must be \"installed\", \"project\", a path or a mapping, not {}",
            given.repr()?
        ))),
    }
}

/// The `upgrade_from` keyword, which may also be a bare version of DeepSpeed.
pub fn of_upgrade(given: &Bound<'_, PyAny>) -> PyResult<launch::Versions> {
    if given.extract::<PathBuf>().is_ok() && !given.is_instance_of::<PyString>() {
        return from_python(given);
    }
    if !given.is_instance_of::<PyString>() && given.cast::<PyMapping>().is_err() {
        let cause = format!("must be a DeepSpeed version, or what versions takes, not {}", given.repr()?);
        return Err(PyTypeError::new_err(format!("upgrade_from: {cause}")));
    }
    let value = crate::from_python::value(given, "upgrade_from")?;
    launch::Versions::of_upgrade(&value, Path::new(""), &Disk).or_raise()
}
