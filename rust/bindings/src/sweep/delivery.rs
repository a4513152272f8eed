//! Runs as Python's `Run`, one after another.
//!
//! A dataclass's `__init__` would take longer than all the rest, so each run's `__dict__` is made here.

use std::collections::HashMap;
use std::sync::Mutex;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyType};
use pyo3::{ffi, intern};
use trainconf::sweep::{self, Run, Walker};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::similar_dicts::SimilarDicts;

/// The most `Batch` objects that are kept for later runs to share.
const MOST_BATCHES: usize = 4096;

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Delivery(Mutex<Maker>);

struct Maker {
    runs: Box<dyn Iterator<Item = Run> + Send>,
    walker: Walker,
    run_class: Py<PyType>,
    batch_class: Py<PyType>,
    /// A dict with every field, since a copy of it never has to grow.
    fields: Py<PyDict>,
    batches: HashMap<[i64; 5], Py<PyAny>>,
    /// For the params, the values and the Trainer's arguments.
    dicts: [SimilarDicts; 3],
}

impl Delivery {
    pub fn of(
        py: Python<'_>,
        sweep: &sweep::Sweep,
        runs: impl Iterator<Item = Run> + Send + 'static,
    ) -> PyResult<Self> {
        let module = py.import("trainconf._points")?;
        let class = |name| PyResult::Ok(module.getattr(name)?.cast_into::<PyType>()?);
        let (run_class, fields) = (class("Run")?, PyDict::new(py));
        for name in run_class.getattr("__dataclass_fields__")?.try_iter()? {
            fields.set_item(name?, py.None())?;
        }
        Ok(Self(Mutex::new(Maker {
            runs: Box::new(runs),
            walker: Walker::new(sweep),
            run_class: run_class.unbind(),
            batch_class: class("Batch")?.unbind(),
            fields: fields.unbind(),
            batches: HashMap::new(),
            dicts: Default::default(),
        })))
    }
}

#[pymethods]
impl Delivery {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        // Waiting for the lock could deadlock with the interpreter's.
        let mut maker = self
            .0
            .try_lock()
            .map_err(|_| PyRuntimeError::new_err("the iterator is in use by another call"))?;
        maker.runs.next().map(|run| maker.make(py, run)).transpose()
    }
}

impl Maker {
    fn make<'py>(&mut self, py: Python<'py>, run: Run) -> PyResult<Bound<'py, PyAny>> {
        let (point, batch) = self.walker.point(run.index).or_raise()?;
        let (fields, [params, values, arguments]) = (self.fields.bind(py).copy()?, &mut self.dicts);
        fields.set_item(intern!(py, "index"), run.index)?;
        fields.set_item(intern!(py, "id"), run.id.with_text(|text| PyString::new(py, text)))?;
        fields.set_item(intern!(py, "world_size"), point.world_size)?;
        fields.set_item(intern!(py, "params"), params.dict(py, &point.params)?)?;
        fields.set_item(intern!(py, "values"), values.dict(py, &point.values)?)?;
        fields.set_item(intern!(py, "training_arguments"), arguments.dict(py, &point.training_arguments)?)?;
        fields.set_item(intern!(py, "config"), Config(point.config))?;
        if let Some((batch, world_size)) = batch.zip(point.world_size) {
            let numbers =
                [batch.global_batch, batch.micro_batch, batch.accumulation, world_size, batch.data_parallel];
            fields.set_item(intern!(py, "batch"), self.batch(py, numbers)?)?;
        }
        // SAFETY: the class is a plain one of Python's, which needs nothing set but its `__dict__`. The first call
        // gives a new reference or null, and the second takes a reference of its own.
        unsafe {
            let class = self.run_class.bind(py).as_type_ptr();
            let object = Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class, 0))?;
            match ffi::PyObject_GenericSetDict(object.as_ptr(), fields.as_ptr(), std::ptr::null_mut()) {
                0 => Ok(object),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }

    fn batch(&mut self, py: Python<'_>, numbers: [i64; 5]) -> PyResult<Py<PyAny>> {
        if let Some(batch) = self.batches.get(&numbers) {
            return Ok(batch.clone_ref(py));
        }
        if self.batches.len() == MOST_BATCHES {
            self.batches.clear();
        }
        let batch = self.batch_class.call1(py, <(_, _, _, _, _)>::from(numbers))?;
        self.batches.insert(numbers, batch.clone_ref(py));
        Ok(batch)
    }
}
