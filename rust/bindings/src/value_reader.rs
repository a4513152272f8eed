//! A Python object, with all that it holds, as one of the core's values.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PySequence, PyString, PyTuple,
    PyType,
};
use pyo3::{ffi, intern};
use trainconf::Error;
use trainconf::Map;
use trainconf::Value;
use trainconf::limits::{self, Size};
use trainconf::text::brief;
use trainconf::value::{Pair, Text};

use crate::config::Config;
use crate::errors::exception;
use crate::key_cache::KeyCache;
use crate::trail::Trail;

pub const LONE_SURROGATE: &str = "the text holds a lone surrogate";

/// Reads any value that a config can hold. `name` starts the key in errors, and may be empty.
pub fn value(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Value> {
    Reader::default().value(object, 0).map_err(|failure| failure.into_exception(name))
}

/// The entries of a dict. PyO3's own iterator panics if the dict changes size; this one carries on safely.
#[inline]
pub fn entries<'py>(
    dict: &Bound<'py, PyDict>,
) -> impl Iterator<Item = (Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    // SAFETY: both references become owned before any Python code can run.
    unsafe { borrowed_entries(dict) }.map(|(key, item)| (key.to_owned(), item.to_owned()))
}

/// As [`entries`], without counting references, which takes a call each under the stable ABI.
///
/// # Safety
///
/// A key or an item must not be used once the dict may have let go of it.
#[inline]
pub unsafe fn borrowed_entries<'a, 'py>(
    dict: &'a Bound<'py, PyDict>,
) -> impl Iterator<Item = (Borrowed<'a, 'py, PyAny>, Borrowed<'a, 'py, PyAny>)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let (mut key, mut item) = (std::ptr::null_mut(), std::ptr::null_mut());
        // SAFETY: the interpreter lock is held, and PyDict_Next checks `position` against the dict as it is now.
        unsafe {
            (ffi::PyDict_Next(dict.as_ptr(), &mut position, &mut key, &mut item) != 0)
                .then(|| (Borrowed::from_ptr(dict.py(), key), Borrowed::from_ptr(dict.py(), item)))
        }
    })
}

pub fn type_name(object: &Bound<'_, PyAny>) -> String {
    object
        .get_type()
        .name()
        .map_or_else(|_| "an object".to_owned(), |name| brief(&name.to_string_lossy()).into_owned())
}

enum Cause {
    Type(String),
    Value(String),
    TooDeep,
    Raised(PyErr),
}

struct Failure(Box<(Cause, Trail)>);

type Read<T> = Result<T, Failure>;

impl From<Cause> for Failure {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new((cause, Trail::default())))
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Cause::Raised(error).into()
    }
}

impl Failure {
    #[cold]
    fn under(mut self, container: &Bound<'_, PyAny>, key: impl Into<Text>) -> Self {
        self.0.1.pass(container, key);
        self
    }

    fn into_exception(self, name: &str) -> PyErr {
        let (cause, trail) = *self.0;
        let key = trail.path(name);
        match cause {
            Cause::Raised(error) => error,
            Cause::Type(cause) => PyTypeError::new_err(Error::config(key, cause).to_string()),
            Cause::Value(cause) => exception(Error::config(key, cause)),
            Cause::TooDeep => exception(match trail.cycle(name) {
                Some(path) => Error::config(path, "the value contains itself, which is a cycle"),
                None => Error::config(key, limits::too_deep()),
            }),
        }
    }
}

#[derive(Default)]
struct Reader {
    size: Size,
    /// Python code has run, so a dict being read may have changed and shown a key twice.
    ran_python: bool,
    keys: KeyCache,
}

impl Reader {
    #[inline]
    fn grow(&mut self, values: usize, text_bytes: usize) -> Read<()> {
        Ok(self.size.add(values, text_bytes).map_err(Cause::Value)?)
    }

    #[inline]
    fn value(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Read<Value> {
        if let Ok(flag) = object.cast_exact::<PyBool>() {
            Ok(Value::Bool(flag.is_true()))
        } else if object.is_exact_instance_of::<PyInt>() {
            whole(object)
        } else if let Ok(number) = object.cast_exact::<PyFloat>() {
            float(number)
        } else if let Ok(text) = object.cast_exact::<PyString>() {
            self.text(text).map(Value::Text)
        } else if object.is_none() {
            Ok(Value::Null)
        } else {
            self.container(object, depth)
        }
    }

    #[inline]
    fn text(&mut self, text: &Bound<'_, PyString>) -> Read<Text> {
        let text = text.to_str().map_err(|_| Cause::Value(LONE_SURROGATE.into()))?;
        self.grow(0, text.len())?;
        Ok(text.into())
    }

    fn container(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Read<Value> {
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.dict(dict, depth)
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            self.list(object, list.iter().map(Ok), depth)
        } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            self.list(object, tuple.iter().map(Ok), depth)
        } else if let Ok(config) = object.cast_exact::<Config>() {
            let value = Value::Map(config.get().0.clone());
            self.count(&value, depth).map(|()| value)
        } else {
            self.uncommon(object, depth)
        }
    }

    fn dict(&mut self, dict: &Bound<'_, PyDict>, depth: usize) -> Read<Value> {
        let depth = deeper(depth)?;
        let mut entries = Vec::with_capacity(dict.len().min(limits::VALUES));
        // SAFETY: `entry` takes its own references before it does anything that can run Python code.
        for (key, item) in unsafe { borrowed_entries(dict) } {
            self.entry(dict, &key, &item, &mut entries, depth)?;
        }
        Ok(self.finish(entries))
    }

    fn mapping(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Read<Value> {
        let (keys, depth, mut entries) = (object.try_iter()?, deeper(depth)?, Vec::new());
        // Indexing, unlike items(), makes OmegaConf resolve interpolations and refuse a missing value.
        for key in keys {
            let key = key?;
            self.entry(object, &key, &object.get_item(&key)?, &mut entries, depth)?;
        }
        Ok(self.finish(entries))
    }

    #[inline(always)]
    fn entry(
        &mut self,
        object: &Bound<'_, PyAny>,
        key: &Bound<'_, PyAny>,
        item: &Bound<'_, PyAny>,
        entries: &mut Vec<Pair>,
        depth: usize,
    ) -> Read<()> {
        self.grow(1, 0)?;
        // Filling an entry in place spares copies of freshly written bytes, which stall the processor.
        let index = entries.len();
        entries.push((const { Text::new_inline("") }, Value::Null));
        let (name, value) = &mut entries[index];
        match key.cast_exact::<PyString>() {
            Ok(key) => match self.keys.get(key) {
                Some(known) => {
                    self.size.add(0, known.len()).map_err(Cause::Value)?;
                    name.clone_from(known);
                }
                None => {
                    *name = self.text(key)?;
                    self.keys.put(key, name);
                }
            },
            Err(_) => {
                let (key, item) = (key.clone(), item.clone());
                *name = self.uncommon_key(&key)?;
                *value = self.value(&item, depth).map_err(|failure| failure.under(object, name.clone()))?;
                return Ok(());
            }
        }
        if let Ok(flag) = item.cast_exact::<PyBool>() {
            *value = Value::Bool(flag.is_true());
        } else if let Ok(number) = item.cast_exact::<PyFloat>()
            && let number = number.value()
            && !number.is_nan()
        {
            *value = Value::Float(number);
        } else if item.is_exact_instance_of::<PyInt>() {
            *value = whole(item).map_err(|failure| failure.under(object, name.clone()))?;
        } else if let Ok(text) = item.cast_exact::<PyString>() {
            *value = Value::Text(self.text(text).map_err(|failure| failure.under(object, name.clone()))?);
        } else {
            *value =
                self.value(&item.clone(), depth).map_err(|failure| failure.under(object, name.clone()))?;
        }
        Ok(())
    }

    fn finish(&self, entries: Vec<Pair>) -> Value {
        Value::Map(if self.ran_python { entries.into_iter().collect() } else { Map::from_distinct(entries) })
    }

    fn list<'py>(
        &mut self,
        object: &Bound<'py, PyAny>,
        items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
        depth: usize,
    ) -> Read<Value> {
        let depth = deeper(depth)?;
        let mut values = Vec::new();
        for (index, item) in items.enumerate() {
            self.grow(1, 0)?;
            values
                .push(self.value(&item?, depth).map_err(|failure| failure.under(object, index.to_string()))?);
        }
        Ok(values.into())
    }

    /// Counts a `Config` that is placed inside another against the limits.
    fn count(&mut self, value: &Value, depth: usize) -> Read<()> {
        match value {
            Value::Text(text) => self.grow(0, text.len()),
            Value::List(items) => {
                let depth = deeper(depth)?;
                items.iter().try_for_each(|item| self.grow(1, 0).and_then(|()| self.count(item, depth)))
            }
            Value::Map(map) => {
                let depth = deeper(depth)?;
                map.iter().try_for_each(|(key, item)| {
                    self.grow(1, key.len()).and_then(|()| self.count(item, depth))
                })
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn uncommon_key(&mut self, key: &Bound<'_, PyAny>) -> Read<Text> {
        self.ran_python = true;
        match key.cast::<PyString>() {
            Ok(text) => self.text(text),
            Err(_) => {
                let shown = key.repr().map(|shown| shown.to_string_lossy().into_owned()).unwrap_or_default();
                Err(Cause::Type(format!("a key must be text, not the {} {}", type_name(key), brief(&shown)))
                    .into())
            }
        }
    }

    #[cold]
    fn uncommon(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Read<Value> {
        static ENUM: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        self.ran_python = true;
        if object.is_instance(ENUM.import(py, "enum", "Enum")?)? {
            self.value(&object.getattr(intern!(py, "value"))?, deeper(depth)?)
        } else if let Ok(text) = object.cast::<PyString>() {
            self.text(text).map(Value::Text)
        } else if object.is_instance_of::<PyInt>() {
            whole(object)
        } else if let Ok(number) = object.cast::<PyFloat>() {
            float(number)
        } else if object.cast::<PyMapping>().is_ok() {
            self.mapping(object, depth)
        } else if object.cast::<PySequence>().is_ok()
            && !(object.is_instance_of::<PyBytes>() || object.is_instance_of::<PyByteArray>())
        {
            self.list(object, object.try_iter()?, depth)
        } else if object.hasattr(intern!(py, "__fspath__"))? {
            self.value(&object.call_method0(intern!(py, "__fspath__"))?, deeper(depth)?)
        } else if let Some(plain) = numpy_scalar(object)? {
            self.value(&plain, deeper(depth)?)
        } else {
            Err(Cause::Type(format!("a config cannot hold a value of type {}", type_name(object))).into())
        }
    }
}

#[inline]
fn deeper(depth: usize) -> Read<usize> {
    if depth < limits::DEPTH { Ok(depth + 1) } else { Err(Cause::TooDeep.into()) }
}

#[inline]
fn whole(number: &Bound<'_, PyAny>) -> Read<Value> {
    Ok(Value::Int(number.extract().map_err(|_| Cause::Value("the integer does not fit in 64 bits".into()))?))
}

#[inline]
fn float(number: &Bound<'_, PyFloat>) -> Read<Value> {
    let number = number.value();
    if number.is_nan() {
        Err(Cause::Value("a config cannot hold NaN".into()).into())
    } else {
        Ok(number.into())
    }
}

/// The Python value of a numpy scalar. numpy is never imported: without it there are no such scalars.
fn numpy_scalar<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Ok(numpy) = object.py().import("sys")?.getattr("modules")?.get_item("numpy") else { return Ok(None) };
    if !numpy.getattr("generic").and_then(|class| object.is_instance(&class)).unwrap_or(false) {
        return Ok(None);
    }
    Ok(Some(object.call_method0("item")?).filter(|plain| !plain.get_type().is(object.get_type())))
}
