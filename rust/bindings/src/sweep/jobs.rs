//! Slurm jobs for the runs, and what has become of them.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::sweep::slurm;

use super::grid::Sweep;
use super::runs::Runs;
use super::{Progress, watched};
use crate::errors::OrRaise;
use crate::from_python::{self, integer, optional_integer};
use crate::to_python;

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Jobs(slurm::Jobs);

#[pymethods]
impl Jobs {
    /// `keywords` holds the numbers and names among `write_slurm`'s keywords.
    #[new]
    fn new(
        sweep: &Sweep,
        folder: PathBuf,
        command: Vec<String>,
        setup: Vec<String>,
        sbatch: Vec<String>,
        keywords: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let number = |name| integer(&keywords.get_item(name)?, name);
        let limit = |name| optional_integer(Some(&keywords.get_item(name)?), name);
        let text = |name| from_python::text(&keywords.get_item(name)?, name).map(str::to_owned);
        let options = slurm::JobOptions {
            command,
            launcher: slurm::Launcher::named(&text("launcher")?).or_raise()?,
            gpus_per_node: number("gpus_per_node")?,
            request_gpus: keywords.get_item("request_gpus")?.extract()?,
            gpu_type: (!keywords.get_item("gpu_type")?.is_none()).then(|| text("gpu_type")).transpose()?,
            cpus_per_process: limit("cpus_per_process")?,
            max_array_size: number("max_array_size")?,
            max_running: limit("max_running")?,
            max_submitted: limit("max_submitted")?,
            setup,
            sbatch,
        };
        slurm::Jobs::new(&sweep.0, &folder, options).map(Self).or_raise()
    }

    fn undelivered(&self, sweep: &Sweep) -> Vec<String> {
        self.0.undelivered(&sweep.0)
    }

    fn write(&self, py: Python<'_>, runs: &Runs, progress: Progress) -> PyResult<(PathBuf, Vec<String>)> {
        watched(py, progress, |watch| self.0.write(&runs.0, watch))
    }
}

#[pyfunction]
fn status(py: Python<'_>, folder: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    to_python::dict(py, &py.detach(|| slurm::status(&folder)).or_raise()?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Jobs>()?;
    module.add_function(wrap_pyfunction!(status, module)?)
}
