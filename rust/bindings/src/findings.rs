//! Findings as instances of the frozen dataclasses in `trainconf._check`.
//!
//! Their own constructors would take longer than the whole check, so each instance is given its fields as a dict.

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
}

pub fn list<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyList>> {
    static CLASSES: PyOnceLock<Dataclasses> = PyOnceLock::new();
    let classes = CLASSES.get_or_try_init(py, || {
        let named = |name| Dataclass::named(py, name);
        PyResult::Ok(Dataclasses { finding: named("Finding")?, label: named("Label")?, fix: named("Fix")? })
    })?;
    let list = PyList::empty(py);
    for shown in json::findings(report) {
        list.append(classes.finding(py, &shown)?)?;
    }
    Ok(list)
}

impl Dataclasses {
    fn finding<'py>(&self, py: Python<'py>, shown: &ShownFinding) -> PyResult<Bound<'py, PyAny>> {
        let fields = self.finding.fields_with(py, &shown.label)?;
        fields.set_item(intern!(py, "rule"), shown.rule)?;
        fields.set_item(intern!(py, "severity"), shown.severity)?;
        if let Some((title, safe)) = &shown.fix {
            let fix = self.fix.empty_fields.bind(py).copy()?;
            fix.set_item(intern!(py, "title"), &**title)?;
            fix.set_item(intern!(py, "safe"), safe)?;
            fields.set_item(intern!(py, "fix"), self.fix.instance(&fix)?)?;
        }
        let related =
            shown.related.iter().map(|label| self.label.instance(&self.label.fields_with(py, label)?));
        fields.set_item(intern!(py, "related"), PyTuple::new(py, related.collect::<PyResult<Vec<_>>>()?)?)?;
        self.finding.instance(&fields)
    }
}

impl Dataclass {
    fn named(py: Python<'_>, name: &str) -> PyResult<Self> {
        let class = py.import("trainconf._check")?.getattr(name)?.cast_into::<PyType>()?;
        let fields =
            py.get_type::<PyDict>().call_method1("fromkeys", (class.getattr("__dataclass_fields__")?,))?;
        Ok(Self { class: class.unbind(), empty_fields: fields.cast_into::<PyDict>()?.unbind() })
    }

    fn fields_with<'py>(&self, py: Python<'py>, label: &ShownLabel) -> PyResult<Bound<'py, PyDict>> {
        let fields = self.empty_fields.bind(py).copy()?;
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
