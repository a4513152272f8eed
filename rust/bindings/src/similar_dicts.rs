//! Fresh dicts for a series of configs that are much alike, as the runs of a sweep are.
//!
//! Copying a dict is several times as fast as filling one. So a private dict for each section of the last config is
//! kept, changed where the next config differs, and copied.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use trainconf::{Map, Value};

use crate::to_python;

/// A larger config is converted plainly, so that little is kept alive.
const MOST_VALUES: usize = 2048;

static SHARED: Mutex<SimilarDicts> = Mutex::new(SimilarDicts(None));

#[derive(Default)]
pub struct SimilarDicts(Option<Section>);

/// A fresh dict, by way of the last config that came here. It never waits: while that is in use, it goes without.
pub fn shared<'py>(py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyDict>> {
    match SHARED.try_lock() {
        Ok(mut last) => last.dict(py, map),
        Err(_) => to_python::dict(py, map),
    }
}

impl SimilarDicts {
    /// What [`to_python::dict`] gives.
    pub fn dict<'py>(&mut self, py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyDict>> {
        if map.is_empty() {
            return Ok(PyDict::new(py));
        }
        // After an error the section may be half changed, and is then not put back.
        let last = self.0.take();
        if !last.as_ref().is_some_and(|last| last.holds(map)) && size(map) > MOST_VALUES {
            return to_python::dict(py, map);
        }
        let mut section = last.map_or_else(|| Section::new(py, map), Ok)?;
        let dict = section.fresh(py, map)?;
        self.0 = Some(section);
        Ok(dict)
    }
}

fn size(map: &Map) -> usize {
    fn inside(value: &Value) -> usize {
        match value {
            Value::Map(map) => size(map),
            Value::List(items) => items.len() + items.iter().map(inside).sum::<usize>(),
            _ => 0,
        }
    }
    map.len() + map.iter().map(|(_, value)| inside(value)).sum::<usize>()
}

struct Section {
    map: Map,
    /// The map's scalars, with None in place of each list and section.
    dict: Py<PyDict>,
    keys: Vec<Py<PyString>>,
    /// Where the lists and sections stand, each section with its own.
    containers: Vec<(usize, Option<Section>)>,
}

impl Section {
    fn new(py: Python<'_>, map: &Map) -> PyResult<Self> {
        let (dict, mut keys, mut containers) = (PyDict::new(py), Vec::with_capacity(map.len()), Vec::new());
        for (at, (key, value)) in map.iter().enumerate() {
            let key = PyString::new(py, key);
            if let Value::Map(_) | Value::List(_) = value {
                containers.push((at, value.as_map().map(|inner| Self::new(py, inner)).transpose()?));
                dict.set_item(&key, py.None())?;
            } else {
                dict.set_item(&key, to_python::plain(py, value)?)?;
            }
            keys.push(key.unbind());
        }
        Ok(Self { map: map.clone(), dict: dict.unbind(), keys, containers })
    }

    /// Whether this is that very map. It is kept alive here, so no other can have its address.
    fn holds(&self, map: &Map) -> bool {
        std::ptr::eq(self.map.entries(), map.entries())
    }

    fn fresh<'py>(&mut self, py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyDict>> {
        if !self.holds(map) && !self.follow(py, map)? {
            *self = Self::new(py, map)?;
        }
        let copy = self.dict.bind(py).copy()?;
        for (at, section) in &mut self.containers {
            let container = match (section, &map.entries()[*at].1) {
                (Some(section), Value::Map(inner)) => section.fresh(py, inner)?.into_any(),
                (_, list) => to_python::plain(py, list)?,
            };
            copy.set_item(self.keys[*at].bind(py), container)?;
        }
        Ok(copy)
    }

    /// Takes the scalars of another map. False if that has other keys, or its containers in other places.
    fn follow(&mut self, py: Python<'_>, map: &Map) -> PyResult<bool> {
        if map.len() != self.map.len() {
            return Ok(false);
        }
        for (((old_name, old), (name, new)), key) in self.map.iter().zip(map).zip(&self.keys) {
            // Equality of values would not tell 1 from 1.0, nor 0.0 from -0.0.
            let is_same = match (old, new) {
                _ if old_name != name => return Ok(false),
                (Value::Map(_), Value::Map(_))
                | (Value::List(_), Value::List(_))
                | (Value::Null, Value::Null) => true,
                (Value::Map(_) | Value::List(_), _) | (_, Value::Map(_) | Value::List(_)) => {
                    return Ok(false);
                }
                (Value::Bool(old), Value::Bool(new)) => old == new,
                (Value::Int(old), Value::Int(new)) => old == new,
                (Value::Float(old), Value::Float(new)) => old.to_bits() == new.to_bits(),
                (Value::Text(old), Value::Text(new)) => old == new,
                _ => false,
            };
            if !is_same {
                self.dict.bind(py).set_item(key.bind(py), to_python::plain(py, new)?)?;
            }
        }
        self.map = map.clone();
        Ok(true)
    }
}
