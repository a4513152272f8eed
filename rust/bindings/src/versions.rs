//! The `versions` keyword.

use std::path::{Path, PathBuf};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use trainconf::launch;
use trainconf::system::Disk;

use crate::errors::OrRaise;

/// Where releases come from, for one run over many files. Options that share it read each project folder once.
#[pyclass(frozen, module = "trainconf._core.check")]
pub struct Versions(pub launch::Versions);

#[pymethods]
impl Versions {
    #[new]
    fn new(given: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        Ok(Self(given.map(from_python).transpose()?.unwrap_or_default().for_one_run()))
    }

    /// Other versions, for some files of the same run.
    fn replaced_by(&self, other: &Self) -> Self {
        Self(other.0.clone().in_run_of(&self.0))
    }
}

pub fn from_python(given: &Bound<'_, PyAny>) -> PyResult<launch::Versions> {
    if let Ok(versions) = given.cast::<Versions>() {
        return Ok(versions.get().0.clone());
    }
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
