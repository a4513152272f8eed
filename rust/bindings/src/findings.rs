//! Findings as instances of the frozen dataclasses in `trainconf._check`.
//!
//! Their own constructors would take longer than the whole check, so each instance is given its fields as a dict.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};
use pyo3::{ffi, intern};
use trainconf::check::Report;
use trainconf::check::render::json::{self, ShownFinding, ShownLabel};

struct Dataclass {
    class: Py<PyType>,
    /// Each field with None. Copying a dict is quicker than filling one.
    empty_fields: Py<PyDict>,
}

struct Dataclasses {
    finding: Dataclass,
    label: Dataclass,
    fix: Dataclass,
    /// The fields that all findings of one rule and severity share.
    common_fields: Mutex<Vec<([&'static str; 2], Py<PyDict>)>>,
}

pub fn list<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyList>> {
    static CLASSES: PyOnceLock<Dataclasses> = PyOnceLock::new();
    let classes = CLASSES.get_or_try_init(py, || {
        let named = |name| Dataclass::named(py, name);
        PyResult::Ok(Dataclasses {
            finding: named("Finding")?,
            label: named("Label")?,
            fix: named("Fix")?,
            common_fields: Mutex::default(),
        })
    })?;
    let list = PyList::empty(py);
    for shown in json::findings(report) {
        list.append(classes.finding(py, &shown)?)?;
    }
    Ok(list)
}

impl Dataclasses {
    fn finding<'py>(&self, py: Python<'py>, shown: &ShownFinding) -> PyResult<Bound<'py, PyAny>> {
        let fields = with_label(&self.fields_common_to(py, shown)?, &shown.label)?;
        if let Some((title, safe)) = &shown.fix {
            let fix = self.fix.empty_fields.bind(py).copy()?;
            fix.set_item(intern!(py, "title"), &**title)?;
            fix.set_item(intern!(py, "safe"), safe)?;
            fields.set_item(intern!(py, "fix"), self.fix.instance(&fix)?)?;
        }
        if !shown.related.is_empty() {
            let label = |label| self.label.instance(&with_label(self.label.empty_fields.bind(py), label)?);
            let related = shown.related.iter().map(label).collect::<PyResult<Vec<_>>>()?;
            fields.set_item(intern!(py, "related"), PyTuple::new(py, related)?)?;
        }
        self.finding.instance(&fields)
    }

    fn fields_common_to<'py>(&self, py: Python<'py>, shown: &ShownFinding) -> PyResult<Bound<'py, PyDict>> {
        // The lock is never held while Python allocates, which may hand the interpreter to another thread.
        let (kind, known) = ([shown.rule, shown.severity], || {
            self.common_fields.lock().unwrap_or_else(PoisonError::into_inner)
        });
        if let Some((_, fields)) = known().iter().find(|(other, _)| *other == kind) {
            return Ok(fields.bind(py).clone());
        }
        let fields = self.finding.empty_fields.bind(py).copy()?;
        fields.set_item("rule", shown.rule)?;
        fields.set_item("severity", shown.severity)?;
        fields.set_item("related", PyTuple::empty(py))?;
        known().push((kind, fields.clone().unbind()));
        Ok(fields)
    }
}

/// A copy of the fields, with those of a label.
fn with_label<'py>(fields: &Bound<'py, PyDict>, label: &ShownLabel) -> PyResult<Bound<'py, PyDict>> {
    let (py, fields) = (fields.py(), fields.copy()?);
    fields.set_item(intern!(py, "path"), &label.path)?;
    fields.set_item(intern!(py, "message"), &*label.message)?;
    if let Some(file) = &label.file {
        fields.set_item(intern!(py, "file"), file)?;
    }
    if let Some((line, column)) = label.position {
        fields.set_item(intern!(py, "line"), line)?;
        fields.set_item(intern!(py, "column"), column)?;
    }
    Ok(fields)
}

impl Dataclass {
    fn named(py: Python<'_>, name: &str) -> PyResult<Self> {
        let class = py.import("trainconf._check")?.getattr(name)?.cast_into::<PyType>()?;
        let fields =
            py.get_type::<PyDict>().call_method1("fromkeys", (class.getattr("__dataclass_fields__")?,))?;
        Ok(Self { class: class.unbind(), empty_fields: fields.cast_into::<PyDict>()?.unbind() })
    }

    /// What `object.__new__` gives, with this `__dict__`.
    fn instance<'py>(&self, fields: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
        let py = fields.py();
        // SAFETY: the interpreter lock is held, and the class is a plain Python class, so its instances have a dict.
        unsafe {
            let new =
                Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(self.class.as_ptr().cast(), 0))?;
            match ffi::PyObject_GenericSetDict(new.as_ptr(), fields.as_ptr(), std::ptr::null_mut()) {
                0 => Ok(new),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }
}
