//! `trainconf._core.build`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::build::{BuildOptions, Dtype, LauncherOptions, float_dtype};
use trainconf::typed::from_map;

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python;

/// The config, and the warnings to give.
#[pyfunction]
fn build(keywords: &Bound<'_, PyDict>) -> PyResult<(Config, Vec<String>)> {
    let options: BuildOptions = from_map(&from_python::config(keywords)?).or_raise()?;
    let (config, warnings) = trainconf::build::build_with_warnings(&options).or_raise()?;
    Ok((Config(config), warnings))
}

#[pyfunction]
fn build_launcher(keywords: &Bound<'_, PyDict>) -> PyResult<Config> {
    let given = from_python::config(keywords)?;
    let build = || trainconf::build::build_launcher(&LauncherOptions::from_keywords(&given)?);
    keywords.py().detach(build).map(Config).or_raise()
}

/// DeepSpeed's name for a floating-point type. `keyword` is for the error.
#[pyfunction]
fn dtype_name(name: &str, keyword: &str) -> PyResult<&'static str> {
    float_dtype(name, keyword).map(Dtype::name).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(build, module)?)?;
    module.add_function(wrap_pyfunction!(build_launcher, module)?)?;
    crate::convert::register(module)?;
    module.add_function(wrap_pyfunction!(dtype_name, module)?)
}
