//! The arguments of a call from Python, as the core takes them.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};
use trainconf::launch::ConfigOrFile;
use trainconf::{Error, Map, Value};

use crate::config::Config;
use crate::errors::{OrRaise, exception};
pub use crate::value_reader::value;
use crate::value_reader::{LONE_SURROGATE, type_name};

/// Reads a `Config`, any Mapping or a path, leaving a file unopened.
pub fn input(object: &Bound<'_, PyAny>) -> PyResult<ConfigOrFile> {
    if let Ok(config) = object.cast_exact::<Config>() {
        return Ok(ConfigOrFile::Config(config.get().0.clone()));
    }
    if object.is_exact_instance_of::<PyDict>() || object.cast::<PyMapping>().is_ok() {
        if let Value::Map(map) = value(object, "")? {
            return Ok(ConfigOrFile::Config(map));
        }
    } else if object.is_instance_of::<PyString>() || object.hasattr(intern!(object.py(), "__fspath__"))? {
        return Ok(ConfigOrFile::File(object.extract()?));
    }
    Err(PyTypeError::new_err(format!(
        "a config is a mapping or the path of a file, not {}",
        type_name(object)
    )))
}

/// Reads a `Config`, any Mapping, or the file at a path.
pub fn config(object: &Bound<'_, PyAny>) -> PyResult<Map> {
    match input(object)? {
        ConfigOrFile::Config(map) => Ok(map),
        ConfigOrFile::File(path) => object.py().detach(|| trainconf::load(path)).or_raise(),
    }
}

/// Reads a text argument.
pub fn text<'a>(object: &'a Bound<'_, PyAny>, name: &str) -> PyResult<&'a str> {
    let text = object
        .cast::<PyString>()
        .map_err(|_| PyTypeError::new_err(format!("{name}: must be text, not {}", type_name(object))))?;
    text.to_str().map_err(|_| exception(Error::config(name, LONE_SURROGATE)))
}

/// Reads an integer argument. A bool is refused, and so is a float unless it is whole.
pub fn integer(object: &Bound<'_, PyAny>, name: &str) -> PyResult<i64> {
    let value = value(object, name)?;
    value.as_whole().ok_or_else(|| match value {
        Value::Float(_) => {
            exception(Error::config(name, format!("must be a whole number within 64 bits, not {value}")))
        }
        _ => PyTypeError::new_err(format!("{name}: must be an integer, not {value}")),
    })
}

/// As [`integer`], for an argument that may be None.
pub fn optional_integer(object: Option<&Bound<'_, PyAny>>, name: &str) -> PyResult<Option<i64>> {
    object.filter(|object| !object.is_none()).map(|object| integer(object, name)).transpose()
}
