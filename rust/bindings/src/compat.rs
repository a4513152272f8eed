//! `trainconf._core.compat`. These functions take any Python object that their originals take, including
//! those that the core's tree cannot hold, and raise the classes that the originals raise.

use std::path::PathBuf;

use pyo3::exceptions::{PyRecursionError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use trainconf::compat::{self, Dumps};
use trainconf::text::brief;

use crate::errors::OrRaise;
use crate::trail::Trail;
use crate::value_reader::entries;

/// Python's default recursion limit, which is where the originals give up.
const DEPTH: usize = 1000;

/// The md5 of `json.dumps(dict)`, in hexadecimal. Key order and the spelling of numbers count.
///
/// `trainconf.fingerprint` replaces it.
#[pyfunction]
fn get_config_md5(dict: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut walker = Walker::default();
    walker.value(dict, 0).map_err(|failure| failure.into_exception())?;
    Ok(compat::md5_hex(walker.out.bytes()))
}

/// Merges the dicts of `u` into those of `d`, in place, and returns `d`. Other values replace.
///
/// `trainconf.merge` replaces it.
#[pyfunction]
fn recursive_dict_update<'py>(d: Bound<'py, PyAny>, u: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    update(d, u, 0)
}

fn update<'py>(
    base: Bound<'py, PyAny>,
    other: &Bound<'py, PyAny>,
    depth: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let py = base.py();
    if depth == DEPTH {
        return Err(too_deep());
    }
    for pair in other.call_method0(intern!(py, "items"))?.try_iter()? {
        let (key, mut value): (Bound<'py, PyAny>, Bound<'py, PyAny>) = pair?.extract()?;
        if value.is_instance_of::<PyDict>() {
            let below = base.call_method1(intern!(py, "get"), (&key, PyDict::new(py)))?;
            value = update(below, &value, depth + 1)?;
        }
        base.set_item(key, value)?;
    }
    Ok(base)
}

#[pyfunction]
fn save_without_overwriting(
    py: Python<'_>,
    folder: PathBuf,
    prefix: &str,
    id: &str,
    extension: &str,
    content: &[u8],
) -> PyResult<String> {
    py.detach(|| compat::save_without_overwriting(&folder, prefix, id, extension, content)).or_raise()
}

fn too_deep() -> PyErr {
    PyRecursionError::new_err(format!(
        "the config is nested more than {DEPTH} levels deep, or contains itself"
    ))
}

enum Cause {
    Unfit(String),
    TooDeep,
    Raised(PyErr),
}

struct Failure(Cause, Trail);

type Walked = Result<(), Box<Failure>>;

impl From<PyErr> for Box<Failure> {
    fn from(error: PyErr) -> Self {
        Failure::of(Cause::Raised(error))
    }
}

impl Failure {
    #[cold]
    fn of(cause: Cause) -> Box<Self> {
        Box::new(Self(cause, Trail::default()))
    }

    #[cold]
    fn unfit(role: &str, object: &Bound<'_, PyAny>) -> Box<Self> {
        let name = object.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        Self::of(Cause::Unfit(format!("JSON cannot hold a {role} of type {}", brief(&name))))
    }

    #[cold]
    fn under(mut self: Box<Self>, container: &Bound<'_, PyAny>, key: impl ToString) -> Box<Self> {
        self.1.pass(container, key.to_string());
        self
    }

    fn into_exception(self) -> PyErr {
        let Self(cause, trail) = self;
        let at = |path, cause: &str| trainconf::Error::config(path, cause).to_string();
        match cause {
            Cause::Raised(error) => error,
            Cause::Unfit(cause) => PyTypeError::new_err(at(trail.path(""), &cause)),
            Cause::TooDeep => trail
                .cycle("")
                .map_or_else(too_deep, |path| PyValueError::new_err(at(path, "the value contains itself"))),
        }
    }
}

/// Feeds Python objects to the core's writer, treating subclasses as `json` does.
#[derive(Default)]
struct Walker {
    out: Dumps,
}

impl Walker {
    #[inline]
    fn value(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Walked {
        if let Ok(text) = object.cast_exact::<PyString>() {
            self.text(text)
        } else if object.is_exact_instance_of::<PyDict>() || !self.scalar(object)? {
            self.compound(object, depth)
        } else {
            Ok(())
        }
    }

    /// Writes a number, a boolean or `None`, and says whether the object was one. Exact types go first,
    /// because the test for a subclass is a call.
    #[inline]
    fn scalar(&mut self, object: &Bound<'_, PyAny>) -> PyResult<bool> {
        if let Ok(flag) = object.cast_exact::<PyBool>() {
            self.out.boolean(flag.is_true());
        } else if let Ok(number) = object.cast_exact::<PyFloat>() {
            self.out.float(number.value());
        } else if object.is_exact_instance_of::<PyInt>() || object.is_instance_of::<PyInt>() {
            match object.extract() {
                Ok(number) => self.out.integer(number),
                Err(_) => self.large_integer(object)?,
            }
        } else if object.is_none() {
            self.out.verbatim("null");
        } else if let Ok(number) = object.cast::<PyFloat>() {
            self.out.float(number.value());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    #[cold]
    fn large_integer(&mut self, number: &Bound<'_, PyAny>) -> PyResult<()> {
        let digits = number.py().get_type::<PyInt>().call_method1("__repr__", (number,))?;
        self.out.verbatim(digits.cast::<PyString>()?.to_str()?);
        Ok(())
    }

    #[inline]
    fn text(&mut self, text: &Bound<'_, PyString>) -> Walked {
        match text.to_str() {
            Ok(text) => self.out.text(text),
            Err(_) => self.text_with_surrogates(text)?,
        }
        Ok(())
    }

    #[cold]
    fn text_with_surrogates(&mut self, text: &Bound<'_, PyString>) -> PyResult<()> {
        let encoded =
            text.py().get_type::<PyString>().call_method1("encode", (text, "utf-16-be", "surrogatepass"))?;
        let (units, _) = encoded.cast::<PyBytes>()?.as_bytes().as_chunks();
        self.out.utf16(units.iter().map(|unit| u16::from_be_bytes(*unit)));
        Ok(())
    }

    fn compound(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Walked {
        if depth == DEPTH {
            Err(Failure::of(Cause::TooDeep))
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.pairs(object, entries(dict).map(Ok), depth)
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            self.items(object, list.iter().map(Ok), depth)
        } else if let Ok(text) = object.cast::<PyString>() {
            self.text(text)
        } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            self.items(object, object.try_iter()?, depth)
        } else if object.is_instance_of::<PyDict>() {
            let pairs = object.call_method0(intern!(object.py(), "items"))?.try_iter()?;
            self.pairs(object, pairs.map(|pair| pair?.extract()), depth)
        } else {
            Err(Failure::unfit("value", object))
        }
    }

    fn items<'py>(
        &mut self,
        container: &Bound<'py, PyAny>,
        items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
        depth: usize,
    ) -> Walked {
        self.out.verbatim("[");
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.out.verbatim(", ");
            }
            self.value(&item?, depth + 1).map_err(|failure| failure.under(container, index))?;
        }
        self.out.verbatim("]");
        Ok(())
    }

    fn pairs<'py>(
        &mut self,
        container: &Bound<'py, PyAny>,
        pairs: impl Iterator<Item = PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)>>,
        depth: usize,
    ) -> Walked {
        self.out.verbatim("{");
        for (index, pair) in pairs.enumerate() {
            let (key, value) = pair?;
            if index > 0 {
                self.out.verbatim(", ");
            }
            match key.cast_exact::<PyString>() {
                Ok(text) => self.text(text)?,
                Err(_) => self.uncommon_key(&key)?,
            }
            self.out.verbatim(": ");
            self.value(&value, depth + 1).map_err(|failure| failure.under(container, &key))?;
        }
        self.out.verbatim("}");
        Ok(())
    }

    #[cold]
    fn uncommon_key(&mut self, key: &Bound<'_, PyAny>) -> Walked {
        if let Ok(text) = key.cast::<PyString>() {
            return self.text(text);
        }
        self.out.verbatim("\"");
        if !self.scalar(key)? {
            return Err(Failure::unfit("key", key));
        }
        self.out.verbatim("\"");
        Ok(())
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(get_config_md5, module)?)?;
    module.add_function(wrap_pyfunction!(recursive_dict_update, module)?)?;
    module.add_function(wrap_pyfunction!(save_without_overwriting, module)?)
}
