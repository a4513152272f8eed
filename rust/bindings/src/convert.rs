//! `convert`, which joins `trainconf._core.build`.

use std::path::PathBuf;

use pyo3::prelude::*;
use trainconf::convert::{self as converter, To};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python;
use crate::options::Options;

/// The new config, what is lost, the Trainer's arguments, and the launcher config for a DeepSpeed config.
#[pyfunction]
fn convert(
    config: &Bound<'_, PyAny>,
    to: &str,
    options: &Options,
) -> PyResult<(Config, Vec<String>, Config, Option<Config>)> {
    let done = converter::convert(&from_python::input(config)?, To::named(to).or_raise()?, &options.0.launch)
        .or_raise()?;
    Ok((Config(done.config), done.lost, Config(done.trainer_arguments), done.launcher.map(Config)))
}

#[pyfunction]
fn save_conversion(config: &Config, launcher: Option<&Config>, directory: PathBuf) -> PyResult<Vec<PathBuf>> {
    converter::save(&config.0, launcher.map(|launcher| &launcher.0), &directory).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(convert, module)?)?;
    module.add_function(wrap_pyfunction!(save_conversion, module)?)
}
