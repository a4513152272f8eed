//! `audit`.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::audit::{self, Audit};
use trainconf::launch::LaunchOptions;

use crate::errors::OrRaise;
use crate::system::PythonSystem;
use crate::{to_python, versions};

/// The audit as data and as text.
#[pyfunction(name = "audit")]
fn audit_of<'py>(py: Python<'py>, given: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyDict>, String)> {
    let options = LaunchOptions { system: Arc::new(PythonSystem::default()), ..LaunchOptions::default() };
    let options = match (versions::from_python(given), given.extract::<PathBuf>()) {
        (Ok(versions), _) => LaunchOptions { versions, ..options },
        (Err(_), Ok(folder)) if options.system.is_folder(&folder) => {
            audit::for_project_in(&folder, options).or_raise()?
        }
        (Err(error), _) => return Err(error),
    };
    let audit = py.detach(|| Audit::of(&options)).or_raise()?;
    Ok((to_python::dict(py, &audit.to_map())?, audit.text()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(audit_of, module)?)
}
