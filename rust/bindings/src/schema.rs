//! `trainconf._core.schema`.

use pyo3::prelude::*;
use trainconf::libraries::accelerate;
use trainconf::libraries::deepspeed::{DEEPSPEED, editor_schema};
use trainconf::schema::{Library, Release};
use trainconf::write;

use crate::errors::OrRaise;
use crate::options::Options;

/// The JSON Schema of a DeepSpeed release's configs, by default the newest known, as text.
#[pyfunction]
#[pyo3(signature = (deepspeed, options = None))]
fn json_schema(deepspeed: Option<&str>, options: Option<&Options>) -> PyResult<String> {
    let release = release(&DEEPSPEED, deepspeed, options)?;
    Ok(write::json_indented(&editor_schema::json_schema(release.schema).into()))
}

/// The same for the launcher files of an Accelerate release.
#[pyfunction]
#[pyo3(signature = (accelerate, options = None))]
fn launcher_schema(accelerate: Option<&str>, options: Option<&Options>) -> PyResult<String> {
    let release = release(&accelerate::ACCELERATE, accelerate, options)?;
    Ok(write::json_indented(&accelerate::editor_schema::json_schema(release.schema).into()))
}

/// The release that is named, else the one that the options lead to. One older than any known is refused.
fn release(library: &'static Library, named: Option<&str>, options: Option<&Options>) -> PyResult<Release> {
    let chosen = options.map(|options| options.0.launch.release_of(library).asked.to_string());
    library.release_or_newest(named.or(chosen.as_deref())).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(launcher_schema, module)?)?;
    module.add_function(wrap_pyfunction!(json_schema, module)?)
}
