//! Axes, and the ways to make them.

use pyo3::prelude::*;
use pyo3::types::PyList;
use trainconf::Value;
use trainconf::sweep::draw::{Draws, Scale};
use trainconf::sweep::{self, MOST_VALUES, hydra};

use crate::errors::OrRaise;
use crate::from_python::{self, integer};
use crate::to_python;

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Axis(pub sweep::Axis);

/// Reads one item past the limit, so that an endless iterator is refused too.
fn items(iterable: &Bound<'_, PyAny>, name: &str) -> PyResult<Vec<Value>> {
    sweep::within_limit(name, iterable.len().unwrap_or(0) as u128).or_raise()?;
    let read = |item: PyResult<Bound<'_, PyAny>>| {
        iterable.py().check_signals()?;
        from_python::value(&item?, name)
    };
    iterable.try_iter()?.take(MOST_VALUES + 1).map(read).collect()
}

fn list<'py>(py: Python<'py>, values: &[Value]) -> PyResult<Bound<'py, PyList>> {
    PyList::new(py, values.iter().map(|value| to_python::plain(py, value)).collect::<PyResult<Vec<_>>>()?)
}

#[pymethods]
impl Axis {
    #[staticmethod]
    fn single(key: &str, values: &Bound<'_, PyAny>) -> PyResult<Self> {
        sweep::Axis::new(key, items(values, key)?).map(Self).or_raise()
    }

    #[staticmethod]
    fn zipped(keys: Vec<String>, rows: &Bound<'_, PyAny>) -> PyResult<Self> {
        let rows = items(rows, &keys.join(", "))?;
        sweep::Axis::zipped(keys.into_iter().map(Into::into).collect(), rows).map(Self).or_raise()
    }

    #[staticmethod]
    fn parse(text: &Bound<'_, PyAny>) -> PyResult<Self> {
        hydra::axis(from_python::text(text, "axes")?).map(Self).or_raise()
    }

    #[getter]
    fn keys(&self) -> Vec<&str> {
        self.0.keys().iter().map(|key| key.as_str()).collect()
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyList>>> {
        (0..self.0.size()).map(|at| list(py, self.0.row(at))).collect()
    }

    fn __len__(&self) -> usize {
        self.0.size()
    }
}

#[pyfunction]
fn draw<'py>(py: Python<'py>, log: bool, arguments: [Bound<'py, PyAny>; 5]) -> PyResult<Bound<'py, PyList>> {
    let [low, high, count, step, seed] = &arguments;
    let (scale, name) = if log { (Scale::Log, "log_uniform") } else { (Scale::Linear, "uniform") };
    let draws = Draws {
        scale,
        low: from_python::value(low, "low")?,
        high: from_python::value(high, "high")?,
        step: Some(from_python::value(step, "step")?).filter(|step| !step.is_null()),
        count: integer(count, "count")?,
        seed: integer(seed, "seed")?,
    };
    list(py, &py.detach(|| draws.values(name)).or_raise()?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Axis>()?;
    module.add_function(wrap_pyfunction!(draw, module)?)
}
