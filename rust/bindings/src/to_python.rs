//! The core's values as Python objects.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use trainconf::Map;
use trainconf::Value;

use crate::config::Config;

/// A value made of fresh dicts and lists.
pub fn plain<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    convert(py, value, |py, map| dict(py, map).map(Bound::into_any))
}

/// A value with a `Config` for each map, and fresh lists.
pub fn frozen<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    convert(py, value, |py, map| Config(map.clone()).into_bound_py_any(py))
}

/// A section as a fresh dict.
pub fn dict<'py>(py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (key, value) in map {
        dict.set_item(key.as_str(), plain(py, value)?)?;
    }
    Ok(dict)
}

fn convert<'py>(
    py: Python<'py>,
    value: &Value,
    section: fn(Python<'py>, &Map) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Int(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.as_str().into_bound_py_any(py),
        Value::List(items) => {
            let items = items.iter().map(|item| convert(py, item, section)).collect::<PyResult<Vec<_>>>()?;
            PyList::new(py, items).map(Bound::into_any)
        }
        Value::Map(map) => section(py, map),
    }
}
