//! The base of `trainconf.Report`. In Python, making a report and asking for its findings would add a twentieth to a check.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::check::Report;

#[pyclass(frozen, subclass, module = "trainconf._core.check")]
pub struct ReportBase {
    /// The core's report, or what stands for it in a pickle.
    #[pyo3(get, name = "_report")]
    report: Py<PyAny>,
    /// No Python code runs while this is locked.
    findings: Mutex<Option<Py<PyAny>>>,
}

impl ReportBase {
    fn kept(&self) -> MutexGuard<'_, Option<Py<PyAny>>> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl ReportBase {
    #[new]
    fn new(report: Py<PyAny>) -> Self {
        Self { report, findings: Mutex::default() }
    }

    /// The errors, warnings and notes: in the file's order, or without a file the gravest first.
    #[getter]
    fn findings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(findings) = &*self.kept() {
            return Ok(findings.bind(py).clone());
        }
        let findings = match self.report.bind(py).cast_exact::<Report>() {
            Ok(report) => report.get().findings(py)?.into_any(),
            Err(_) => self.report.bind(py).call_method0(intern!(py, "findings"))?,
        };
        self.set_findings(findings.clone().unbind());
        Ok(findings)
    }

    #[setter]
    fn set_findings(&self, findings: Py<PyAny>) {
        let earlier = self.kept().replace(findings);
        drop(earlier);
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.report)?;
        visit.call(&*self.kept())
    }
}
