//! `load` and `save`, and their parts for the command line.

use std::path::PathBuf;

use pyo3::prelude::*;
use trainconf::identity::saved::saved_text;
use trainconf::read::Format;

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python;

/// Reads a JSON, Hjson or YAML file as its author meant it.
#[pyfunction]
fn load(py: Python<'_>, path: PathBuf) -> PyResult<Config> {
    py.detach(|| trainconf::load(path)).map(Config).or_raise()
}

/// Writes a config into a folder, atomically, under a name made from its content, and returns the path.
///
/// The format is "json" or "yaml". Without one, a launcher config is YAML and a DeepSpeed config is JSON.
#[pyfunction]
#[pyo3(signature = (config, directory, *, format = None))]
fn save(
    py: Python<'_>,
    config: &Bound<'_, PyAny>,
    directory: PathBuf,
    format: Option<&str>,
) -> PyResult<PathBuf> {
    let format = format.map(Format::named).transpose().or_raise()?;
    let config = from_python::config(config)?;
    py.detach(|| trainconf::save(&config, directory, format)).or_raise()
}

/// The text that `save` would write.
#[pyfunction]
fn dumps(config: &Bound<'_, PyAny>, format: &str) -> PyResult<String> {
    saved_text(&from_python::config(config)?, Format::named(format).or_raise()?).or_raise()
}

/// Writes text to a file, atomically.
#[pyfunction]
fn write_text(py: Python<'_>, path: PathBuf, text: &str) -> PyResult<()> {
    py.detach(|| trainconf::system::atomic::write(&path, text.as_bytes())).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(load, module)?)?;
    module.add_function(wrap_pyfunction!(save, module)?)?;
    module.add_function(wrap_pyfunction!(dumps, module)?)?;
    module.add_function(wrap_pyfunction!(write_text, module)?)
}
