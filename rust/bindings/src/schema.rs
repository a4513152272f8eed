//! `trainconf._core.schema`.

use pyo3::prelude::*;
use trainconf::libraries::accelerate;
use trainconf::libraries::deepspeed::{DEEPSPEED, editor_schema};
use trainconf::write;

use crate::errors::OrRaise;

/// The JSON Schema of a DeepSpeed release's configs, by default the newest known, as text.
#[pyfunction]
fn json_schema(deepspeed: Option<&str>) -> PyResult<String> {
    let release = DEEPSPEED.release_or_newest(deepspeed).or_raise()?;
    Ok(write::json_indented(&editor_schema::json_schema(release.schema).into()))
}

/// The same for the launcher files of an Accelerate release.
#[pyfunction]
fn launcher_schema(accelerate: Option<&str>) -> PyResult<String> {
    let release = accelerate::ACCELERATE.release_or_newest(accelerate).or_raise()?;
    Ok(write::json_indented(&accelerate::editor_schema::json_schema(release.schema).into()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(launcher_schema, module)?)?;
    module.add_function(wrap_pyfunction!(json_schema, module)?)
}
