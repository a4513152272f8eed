//! The lazy grid.

use std::path::{Path, PathBuf};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use trainconf::Value;
use trainconf::sweep;

use super::axis::Axis;
use super::base;
use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python::{self, integer};
use crate::options::Options;
use crate::to_python;

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Sweep(pub sweep::Sweep);

/// The config, the world size, the params, the axes' values, the batch and the Trainer's arguments.
type Point<'py> =
    (Config, Option<i64>, Bound<'py, PyDict>, Bound<'py, PyDict>, Option<[i64; 4]>, Bound<'py, PyDict>);

#[pymethods]
impl Sweep {
    #[new]
    fn new(
        base: &Bound<'_, PyAny>,
        axes: Vec<PyRef<'_, Axis>>,
        options: &Options,
        params: &Bound<'_, PyAny>,
        constraints: Vec<String>,
    ) -> PyResult<Self> {
        let params = match from_python::value(params, "params")? {
            Value::Map(params) => params,
            other => return Err(PyTypeError::new_err(format!("params: must be a mapping, not {other}"))),
        };
        let options = sweep::SweepOptions { check: options.0.clone(), params, constraints };
        let axes = axes.iter().map(|axis| axis.0.clone()).collect();
        let (base, launch) = (base::read(base)?, &options.check.launch);
        if matches!(base, sweep::Base::Config(..))
            && (launch.deepspeed.is_none() || launch.deepspeed_is_installed)
        {
            let need = "a version such as \"0.20.3\", or \"installed\"";
            return Err(PyTypeError::new_err(format!(
                "deepspeed: must be {need}, when the base is a DeepSpeed config"
            )));
        }
        sweep::Sweep::new(base, axes, options).map(Self).or_raise()
    }

    #[getter]
    fn size(&self) -> u64 {
        self.0.size()
    }

    #[getter]
    fn base(&self) -> Config {
        Config(self.0.base().clone())
    }

    #[getter]
    fn axes(&self) -> Vec<Axis> {
        self.0.axes().iter().cloned().map(Axis).collect()
    }

    #[getter]
    fn samples(&self) -> Vec<(u64, i64)> {
        self.0.samples()
    }

    #[getter]
    fn deepspeed(&self) -> String {
        self.0.release().asked.to_string()
    }

    #[getter]
    fn may_use_deepspeed(&self) -> bool {
        self.0.may_use_deepspeed()
    }

    #[getter]
    fn host(&self) -> &'static str {
        self.0.host().name()
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind().name()
    }

    #[getter]
    fn starting_folder(&self) -> Option<&Path> {
        self.0.starting_folder()
    }

    /// The path and the content of each file of a base that is a launch.
    fn inputs<'py>(&self, py: Python<'py>) -> Vec<(PathBuf, Bound<'py, PyBytes>)> {
        self.0
            .inputs()
            .iter()
            .map(|source| (source.path.clone(), PyBytes::new(py, &source.to_bytes())))
            .collect()
    }

    fn copy_warnings(&self) -> PyResult<Vec<String>> {
        self.0.copy_warnings().or_raise()
    }

    /// The keywords of `trainconf.Sweep`, as far as the core holds them.
    fn options<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (options, keywords) = (self.0.options(), PyDict::new(py));
        let launch = &options.check.launch;
        let named = launch.deepspeed.filter(|_| !launch.deepspeed_is_installed);
        keywords.set_item("deepspeed", named.map(|release| release.asked.to_string()))?;
        keywords.set_item("host", launch.host.map(|host| host.name()))?;
        keywords.set_item("cwd", &launch.cwd)?;
        keywords.set_item("world_size", options.check.launch.world_size)?;
        let arguments = options.check.launch.training_arguments.as_ref();
        keywords
            .set_item("training_arguments", arguments.map(|given| to_python::dict(py, given)).transpose()?)?;
        keywords.set_item("params", to_python::dict(py, &options.params)?)?;
        keywords.set_item("where", &options.constraints)?;
        keywords.set_item("ignore", options.check.ignore.iter().map(|rule| rule.name).collect::<Vec<_>>())?;
        Ok(keywords)
    }

    fn point<'py>(&self, py: Python<'py>, index: u64) -> PyResult<Point<'py>> {
        let point = self.0.point(index).or_raise()?;
        let batch = self.0.batch(&point);
        let batch = batch
            .map(|batch| [batch.global_batch, batch.micro_batch, batch.accumulation, batch.data_parallel]);
        let (params, values) = (to_python::dict(py, &point.params)?, to_python::dict(py, &point.values)?);
        Ok((
            Config(point.config),
            point.world_size,
            params,
            values,
            batch,
            to_python::dict(py, &point.training_arguments)?,
        ))
    }

    fn positions(&self, index: u64) -> PyResult<Vec<usize>> {
        self.0.positions(index).or_raise()
    }

    fn sample(&self, count: &Bound<'_, PyAny>, seed: &Bound<'_, PyAny>) -> PyResult<Self> {
        self.0.sample(integer(count, "count")?, integer(seed, "seed")?).map(Self).or_raise()
    }

    fn misspelt_axes(&self) -> PyResult<Vec<String>> {
        self.0.misspelt_axes().or_raise()
    }
}
