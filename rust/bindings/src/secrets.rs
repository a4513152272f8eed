//! What the core knows of secrets, for `trainconf._redact`.

use pyo3::prelude::*;
use pyo3::types::PyString;
use trainconf::secrets;

#[pyfunction]
fn is_secret_name(name: &Bound<'_, PyString>) -> bool {
    secrets::is_secret_name(&name.to_string_lossy())
}

#[pyfunction]
fn replace_secret_shapes(text: &Bound<'_, PyString>, replacement: &str) -> String {
    secrets::replace_shapes(&text.to_string_lossy(), replacement)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(is_secret_name, module)?)?;
    module.add_function(wrap_pyfunction!(replace_secret_shapes, module)?)
}
