//! `trainconf._core.sweep`. `trainconf._sweep` and `trainconf._runs` give it keywords and result types.

mod axis;
mod base;
mod delivery;
mod files;
mod grid;
mod jobs;
mod runs;
mod scan;

use pyo3::prelude::*;
use trainconf::Error;
use trainconf::sweep::Watch;

use crate::errors::OrRaise;

type Progress<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// Does long work without the interpreter lock, and takes it now and then for signals and for `progress`.
fn watched<T: Send>(
    py: Python<'_>,
    progress: Progress,
    work: impl FnOnce(&mut Watch) -> trainconf::Result<T> + Send,
) -> PyResult<T> {
    let (progress, mut raised) = (progress.map(Bound::as_unbound), None);
    let outcome = py.detach(|| {
        work(&mut Watch::new(|done, total| {
            let report = Python::attach(|py| {
                py.check_signals()?;
                progress.map_or(Ok(()), |progress| progress.call1(py, (done, total)).map(drop))
            });
            raised = report.err();
            if raised.is_some() { Err(Error::config("", "interrupted")) } else { Ok(()) }
        }))
    });
    raised.map_or_else(|| outcome.or_raise(), Err)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    axis::register(module)?;
    module.add_class::<base::Base>()?;
    module.add_class::<delivery::Delivery>()?;
    module.add_class::<grid::Sweep>()?;
    module.add_class::<runs::Runs>()?;
    jobs::register(module)?;
    module.add_class::<scan::Scan>()?;
    files::register(module)
}
