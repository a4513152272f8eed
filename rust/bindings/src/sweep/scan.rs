//! A walk through a sweep.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use trainconf::libraries::deepspeed::batch::positive;
use trainconf::sweep::{self, ScanOptions, StoredIds};

use super::delivery::Delivery;
use super::grid::Sweep;
use super::runs::{DroppedRow, Runs, dropped_rows, ids};
use super::{Progress, watched};
use crate::errors::OrRaise;
use crate::from_python::optional_integer;

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Scan(Mutex<Option<sweep::Scan>>);

impl Scan {
    /// Waiting for the lock could deadlock with the interpreter's, so a second user is refused.
    fn with<T>(&self, work: impl FnOnce(&mut Option<sweep::Scan>) -> Option<PyResult<T>>) -> PyResult<T> {
        let outcome = self.0.try_lock().ok().and_then(|mut scan| work(&mut scan));
        outcome.unwrap_or_else(|| Err(PyRuntimeError::new_err("the stream is in use by another call")))
    }
}

#[pymethods]
impl Scan {
    #[new]
    #[pyo3(signature = (sweep, skip, threads, unique, skip_exactly=None))]
    fn new(
        sweep: &Sweep,
        skip: &Bound<'_, PyAny>,
        threads: Option<&Bound<'_, PyAny>>,
        unique: bool,
        skip_exactly: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let threads = optional_integer(threads, "threads")?.map(|count| positive("threads", count));
        let threads = threads.transpose().or_raise()?.and_then(|count| NonZero::new(count as usize));
        let present = skip_exactly.map(|given| ids(given, "skip")).transpose()?.unwrap_or_default();
        let skip = StoredIds { present, bare: ids(skip, "skip")? };
        let options = ScanOptions { skip, threads, keep_duplicates: !unique };
        Ok(Self(Mutex::new(Some(sweep.0.scan(options).or_raise()?))))
    }

    /// The runs, and the warnings of axes without effect. The scan is used up.
    fn finish(&self, py: Python<'_>, progress: Progress) -> PyResult<(Runs, Vec<String>)> {
        let (runs, warnings) =
            self.with(|scan| scan.take().map(|scan| watched(py, progress, |watch| scan.finish(watch))))?;
        Ok((Runs(runs), warnings))
    }

    /// The next runs, without the first `passed` of them, and their number. That is 0 only at the end.
    fn next_runs(&self, py: Python<'_>, passed: usize, progress: Progress) -> PyResult<(Delivery, usize)> {
        let next = |scan: &mut sweep::Scan| {
            let runs = watched(py, progress, |watch| scan.next_runs(watch))?.unwrap_or_default();
            let count = runs.len();
            Ok((Delivery::of(py, scan.sweep(), runs.into_iter().skip(passed))?, count))
        };
        self.with(|scan| scan.as_mut().map(next))
    }

    fn write_manifest(
        &self,
        py: Python<'_>,
        path: PathBuf,
        skipped: Vec<PathBuf>,
        progress: Progress,
    ) -> PyResult<u64> {
        self.with(|scan| {
            scan.as_mut()
                .map(|scan| watched(py, progress, |watch| scan.write_manifest(&path, &skipped, watch)))
        })
    }

    fn dropped(&self) -> PyResult<Vec<DroppedRow>> {
        Ok(dropped_rows(&self.with(|scan| Some(scan.as_ref()?.dropped().or_raise()))?))
    }

    fn idle_axes(&self) -> PyResult<Vec<String>> {
        self.with(|scan| Some(scan.as_ref()?.idle_axes().or_raise()))
    }
}
