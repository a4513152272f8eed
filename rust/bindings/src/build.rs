//! `trainconf._core.build`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::build::{
    BuildOptions, Dtype, LauncherOptions, ReleaseSource, build_at_lowest_stage, build_with_warnings,
    float_dtype,
};
use trainconf::typed::from_map;

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python;
use crate::system::PythonSystem;

/// The config, and the warnings to give.
#[pyfunction]
fn build(
    keywords: &Bound<'_, PyDict>,
    versions: Option<&Bound<'_, PyAny>>,
) -> PyResult<(Config, Vec<String>)> {
    let options = BuildOptions {
        releases: releases(versions)?,
        ..from_map(&from_python::config(keywords)?).or_raise()?
    };
    let build = if keywords.contains("stage")? { build_with_warnings } else { build_at_lowest_stage };
    let (config, warnings) = build(&options).or_raise()?;
    Ok((Config(config), warnings))
}

#[pyfunction]
fn build_launcher(keywords: &Bound<'_, PyDict>, versions: Option<&Bound<'_, PyAny>>) -> PyResult<Config> {
    let (given, releases) = (from_python::config(keywords)?, releases(versions)?);
    let build = || trainconf::build::build_launcher(&LauncherOptions::from_keywords(&given, releases)?);
    keywords.py().detach(build).map(Config).or_raise()
}

fn releases(versions: Option<&Bound<'_, PyAny>>) -> PyResult<ReleaseSource> {
    let versions = versions.map(crate::versions::from_python).transpose()?.unwrap_or_default();
    Ok(ReleaseSource { versions, system: Arc::new(PythonSystem::default()) })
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
