//! The core's errors as Python exceptions.

use pyo3::exceptions::{PyOSError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::{create_exception, wrap_pyfunction};
use trainconf::Error;
use trainconf::secrets::Mask;

create_exception!(
    trainconf,
    ConfigError,
    PyValueError,
    "A config or an argument is wrong. `key`, `line` and `column` say where, or are None."
);
create_exception!(
    trainconf,
    ConfigWarning,
    PyUserWarning,
    "A config very likely does not do what was meant."
);

/// Turns the core's result into Python's.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for trainconf::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

pub fn exception(error: Error) -> PyErr {
    let message = Mask::default().text(&error.to_string()).into_owned();
    Python::attach(|py| match error {
        Error::Config(fault) => {
            let raised = ConfigError::new_err(message);
            let instance = raised.value(py);
            let described = instance
                .setattr("key", Some(fault.key).filter(|key| !key.is_empty()))
                .and_then(|()| instance.setattr("_cause", &fault.cause))
                .and_then(|()| instance.setattr("line", fault.position.map(|(line, _)| line)))
                .and_then(|()| instance.setattr("column", fault.position.map(|(_, column)| column)));
            described.err().unwrap_or(raised)
        }
        Error::Io { path, source } => {
            let Some(code) = source.raw_os_error() else { return PyOSError::new_err(message) };
            let reason = source.to_string().replace(&format!(" (os error {code})"), "");
            // From these arguments OSError picks its own subclass, such as FileNotFoundError.
            if cfg!(windows) {
                PyOSError::new_err((code, reason, path.into_os_string(), code))
            } else {
                PyOSError::new_err((code, reason, path.into_os_string()))
            }
        }
    })
}

/// The text with control characters spelt as escapes, safe to show on a terminal.
#[pyfunction]
fn printable(text: &Bound<'_, pyo3::types::PyString>) -> String {
    trainconf::text::printable(&text.to_string_lossy()).into_owned()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<ConfigError>();
    for place in ["key", "line", "column", "_cause"] {
        class.setattr(place, module.py().None())?;
    }
    module.add("ConfigError", class)?;
    module.add("ConfigWarning", module.py().get_type::<ConfigWarning>())?;
    module.add_function(wrap_pyfunction!(printable, module)?)
}
