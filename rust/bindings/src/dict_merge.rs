//! `merge` on plain dicts, without the round trip through the core's tree, which costs more than the merge.
//!
//! It gives up on anything unusual or wrong, and the core's route then converts it or words the error.
//! A property test holds the two routes equal.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use trainconf::limits::{self, Size};

use crate::value_reader::{borrowed_entries, entries};

/// The merged dict, or `None` to take the core's route.
pub fn merge<'py>(configs: &Bound<'py, PyTuple>) -> Option<Bound<'py, PyDict>> {
    let mut configs = configs.iter_borrowed();
    let merged = Copier::default().dict(&*configs.next()?.cast_exact::<PyDict>().ok()?, 0)?;
    for other in configs {
        Copier::default().overlay(&merged, &*other.cast_exact::<PyDict>().ok()?, 0)?;
    }
    Some(merged)
}

#[derive(Default)]
struct Copier(Size);

impl Copier {
    /// Whether the object is a valid scalar. `None` if it is an invalid one.
    #[inline(always)]
    fn is_scalar(&mut self, object: &Bound<'_, PyAny>) -> Option<bool> {
        if object.is_exact_instance_of::<PyInt>() {
            let mut overflow = 0;
            // SAFETY: the object is an int, for which the call cannot raise.
            unsafe { ffi::PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
            (overflow == 0).then_some(())?;
        } else if let Ok(number) = object.cast_exact::<PyFloat>() {
            (!number.value().is_nan()).then_some(())?;
        } else if object.is_exact_instance_of::<PyString>() {
            self.text(object)?;
        } else {
            return Some(object.is_exact_instance_of::<PyBool>() || object.is_none());
        }
        Some(true)
    }

    #[inline(always)]
    fn text(&mut self, object: &Bound<'_, PyAny>) -> Option<()> {
        self.0.add(1, object.cast_exact::<PyString>().ok()?.to_str().ok()?.len()).ok()
    }

    fn container<'py>(&mut self, object: &Bound<'py, PyAny>, depth: usize) -> Option<Bound<'py, PyAny>> {
        (depth < limits::DEPTH).then_some(())?;
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            return self.dict(dict, depth).map(Bound::into_any);
        }
        let copy = object.cast_exact::<PyList>().ok()?.get_slice(0, usize::MAX);
        self.0.add(copy.len(), 0).ok()?;
        for (index, item) in copy.iter().enumerate() {
            if !self.is_scalar(&item)? {
                copy.set_item(index, self.container(&item, depth + 1)?).ok()?;
            }
        }
        Some(copy.into_any())
    }

    fn dict<'py>(&mut self, dict: &Bound<'py, PyDict>, depth: usize) -> Option<Bound<'py, PyDict>> {
        let copy = dict.copy().ok()?;
        // SAFETY: nothing else refers to the copy, and an item is replaced only after its last use.
        for (key, item) in unsafe { borrowed_entries(&copy) }.take(copy.len()) {
            self.text(&key)?;
            if !self.is_scalar(&item)? {
                let inner = self.container(&item, depth + 1)?;
                copy.set_item(key, inner).ok()?;
            }
        }
        Some(copy)
    }

    fn overlay(&mut self, merged: &Bound<'_, PyDict>, other: &Bound<'_, PyDict>, depth: usize) -> Option<()> {
        for (key, item) in entries(other).take(other.len()) {
            self.text(&key)?;
            if self.is_scalar(&item)? {
                merged.set_item(key, item).ok()?;
            } else if let Ok(above) = item.cast_exact::<PyDict>()
                && let Some(below) = merged.get_item(&key).ok()?
                && let Ok(below) = below.cast_exact::<PyDict>()
            {
                self.overlay(below, above, depth + 1)?;
            } else {
                merged.set_item(key, self.container(&item, depth + 1)?).ok()?;
            }
        }
        Some(())
    }
}
