//! `trainconf._core.schema`.

use pyo3::prelude::*;
use trainconf::schema::{Release, editor};
use trainconf::write;

use crate::errors::OrRaise;

/// The JSON Schema of a release, by default the newest known, as text.
#[pyfunction]
fn json_schema(deepspeed: Option<&str>) -> PyResult<String> {
    let release = deepspeed.map_or_else(|| Ok(Release::newest()), Release::named).or_raise()?;
    Ok(write::json_indented(&editor::json_schema(release.schema).into()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(json_schema, module)?)
}
