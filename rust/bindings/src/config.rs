//! `Config`, `merge` and `fingerprint`.

use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyMapping, PyString, PyTuple, PyType};
use trainconf::Map;
use trainconf::Value;
use trainconf::identity::fingerprint::digest_of;

use crate::errors::{ConfigError, OrRaise};
use crate::{dict_merge, from_python, similar_dicts, to_python};

/// An immutable config, made from any mapping or the path of a file.
///
/// Indexing gives a Config for a section and a fresh list for a list. Equality and hash follow the fingerprint.
#[pyclass(frozen, mapping, module = "trainconf")]
pub struct Config(pub Map);

impl Config {
    fn lookup(&self, key: &Bound<'_, PyAny>) -> Option<&Value> {
        self.0.get(key.cast::<PyString>().ok()?.to_str().ok()?)
    }
}

fn view<'py>(config: &Bound<'py, Config>, class: &str) -> PyResult<Bound<'py, PyAny>> {
    config.py().import("collections.abc")?.getattr(class)?.call1((config,))
}

fn merge_all(base: Map, others: &Bound<'_, PyTuple>) -> PyResult<Map> {
    others.iter_borrowed().try_fold(base, |merged, other| Ok(merged.merge(&from_python::config(&other)?)))
}

#[pymethods]
impl Config {
    #[new]
    #[pyo3(signature = (mapping = None))]
    fn new(mapping: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        Ok(Self(mapping.map(from_python::config).transpose()?.unwrap_or_default()))
    }

    /// This config with the others laid over it, in turn. Sections merge by key; anything else replaces.
    #[pyo3(signature = (*others))]
    fn merge(&self, others: &Bound<'_, PyTuple>) -> PyResult<Self> {
        merge_all(self.0.clone(), others).map(Self)
    }

    /// This config with overrides applied: `a.b=1` sets or creates a key, and `~a.b` deletes one.
    #[pyo3(name = "override", signature = (*texts))]
    fn with_overrides(&self, texts: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let apply = |config: Map, text: Bound<'_, PyAny>| {
            config.with_override(from_python::text(&text, "override")?).or_raise()
        };
        texts.iter().try_fold(self.0.clone(), apply).map(Self)
    }

    /// The content as fresh dicts and lists.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        similar_dicts::shared(py, &self.0)
    }

    /// The value under a key, or the default.
    #[pyo3(signature = (key, default = None))]
    fn get<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.lookup(key).map_or(Ok(default), |value| to_python::frozen(key.py(), value).map(Some))
    }

    /// A view of the keys.
    fn keys<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        view(this, "KeysView")
    }

    /// A view of the values.
    fn values<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        view(this, "ValuesView")
    }

    /// A view of the keys with their values.
    fn items<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        view(this, "ItemsView")
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let value = self.lookup(key).ok_or_else(|| PyKeyError::new_err((key.clone().unbind(),)))?;
        to_python::frozen(key.py(), value)
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> bool {
        self.lookup(key).is_some()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.0.iter().map(|(key, _)| key.as_str()))?.try_iter()
    }

    fn __eq__(&self, other: &Bound<'_, PyMapping>) -> PyResult<bool> {
        match from_python::config(other) {
            Ok(other) => Ok(self.0 == other),
            // A mapping that no config can hold is merely unequal.
            Err(error)
                if error.is_instance_of::<ConfigError>(other.py())
                    || error.is_instance_of::<PyTypeError>(other.py()) =>
            {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    fn __hash__(&self) -> u64 {
        u128::from_le_bytes(digest_of(&self.0)) as u64
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("Config({})", self.to_dict(py)?.repr()?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyDict>,))> {
        Ok((py.get_type::<Self>(), (self.to_dict(py)?,)))
    }
}

/// Merges configs, later over earlier, into a dict that shares no container with them.
#[pyfunction]
#[pyo3(signature = (*configs))]
fn merge<'py>(configs: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyDict>> {
    match dict_merge::merge(configs) {
        Some(merged) => Ok(merged),
        None => to_python::dict(configs.py(), &merge_all(Map::default(), configs)?),
    }
}

/// The id of a config's content, as 32 hex digits. Key order and number spelling do not count.
#[pyfunction]
fn fingerprint(config: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(trainconf::fingerprint(&from_python::config(config)?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Config>()?;
    PyMapping::register::<Config>(module.py())?;
    module.add_function(wrap_pyfunction!(merge, module)?)?;
    module.add_function(wrap_pyfunction!(fingerprint, module)?)
}
