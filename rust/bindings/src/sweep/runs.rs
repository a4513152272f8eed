//! The runs of a sweep, and their outputs.

use std::path::PathBuf;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyList, PyString};
use trainconf::Error;
use trainconf::identity::RunId;
use trainconf::sweep::{self, Dropped, PointOutcome, Run};

use super::delivery::Delivery;
use super::grid::Sweep;
use super::{Progress, watched};
use crate::errors::OrRaise;
use crate::from_python::{self, integer};

/// The index and the id.
pub type RunRow = (u64, String);
/// The index, the reason, the message and the run.
type OutcomeRow = (u64, Option<String>, String, Option<RunRow>);
pub type DroppedRow = (u64, OutcomeRow);

/// A pickled run is its digest and its index, little-endian. The index has its top bit set for scheme 2.
const PACKED_BYTES: usize = 24;
const SCHEME_BIT: u32 = 63;

pub fn run_row(run: Run) -> RunRow {
    (run.index, run.id.to_string())
}

fn outcome_row(outcome: PointOutcome) -> OutcomeRow {
    (outcome.index, outcome.reason, outcome.message, outcome.run.map(run_row))
}

pub fn dropped_rows(dropped: &[Dropped]) -> Vec<DroppedRow> {
    dropped.iter().map(|dropped| (dropped.count, outcome_row(dropped.example.clone()))).collect()
}

pub fn ids<C: FromIterator<RunId>>(iterable: &Bound<'_, PyAny>, name: &str) -> PyResult<C> {
    iterable.try_iter()?.map(|id| RunId::parse(from_python::text(&id?, name)?).or_raise()).collect()
}

fn pack<'py>(py: Python<'py>, runs: &[Run]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, runs.len() * PACKED_BYTES, |bytes| {
        for (packed, run) in bytes.chunks_exact_mut(PACKED_BYTES).zip(runs) {
            packed[..16].copy_from_slice(&run.id.digest);
            packed[16..]
                .copy_from_slice(&(run.index | u64::from(run.id.scheme - 1) << SCHEME_BIT).to_le_bytes());
        }
        Ok(())
    })
}

fn unpack(bytes: &[u8], sweep: &sweep::Sweep) -> PyResult<Vec<Run>> {
    let run = |packed: &[u8]| {
        let (id, index) = packed.split_first_chunk()?;
        let index = u64::from_le_bytes(index.try_into().ok()?);
        let id = RunId { scheme: 1 + (index >> SCHEME_BIT) as u8, digest: *id };
        Some(Run { id, index: index & !(1 << SCHEME_BIT) }).filter(|run| run.index < sweep.size())
    };
    let runs: Option<Vec<Run>> = bytes.chunks(PACKED_BYTES).map(run).collect();
    runs.ok_or_else(|| Error::config("", "the pickled runs are damaged")).or_raise()
}

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Runs(pub sweep::Runs);

#[pymethods]
impl Runs {
    /// Puts together what `pack` and `dropped` gave.
    #[new]
    fn new(sweep: &Sweep, runs: &[u8], skipped: &[u8], dropped: Vec<DroppedRow>) -> PyResult<Self> {
        let entry = |(count, (index, reason, message, run)): DroppedRow| {
            let run = run.map(|(index, id)| RunId::parse(&id).map(|id| Run { id, index })).transpose();
            Ok(Dropped { count, example: PointOutcome { index, reason, message, run: run.or_raise()? } })
        };
        let dropped = dropped.into_iter().map(entry).collect::<PyResult<_>>()?;
        let (runs, skipped) = (unpack(runs, &sweep.0)?, unpack(skipped, &sweep.0)?);
        Ok(Self(sweep::Runs::from_parts(sweep.0.clone(), runs, skipped, dropped)))
    }

    fn pack<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyBytes>)> {
        Ok((pack(py, self.0.list())?, pack(py, self.0.skipped())?))
    }

    fn __len__(&self) -> usize {
        self.0.list().len()
    }

    fn __iter__(&self, py: Python<'_>) -> PyResult<Delivery> {
        let runs = self.0.clone();
        Delivery::of(py, self.0.sweep(), (0..runs.list().len()).map(move |place| runs.list()[place]))
    }

    fn at(&self, place: usize) -> Option<RunRow> {
        self.0.list().get(place).copied().map(run_row)
    }

    fn find(&self, id: &str) -> Option<RunRow> {
        self.0.find(RunId::parse(id).ok()?).map(run_row)
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.list().iter().map(|run| run.id.with_text(|text| PyString::new(py, text))))
    }

    fn present_ids(&self) -> PyResult<Vec<String>> {
        Ok(self.0.present_ids().or_raise()?.iter().map(RunId::to_string).collect())
    }

    fn slice(&self, start: usize, step: isize, count: usize) -> Self {
        Self(self.0.select((0..count).map(|n| start.wrapping_add_signed(step.wrapping_mul(n as isize)))))
    }

    fn shard(&self, index: &Bound<'_, PyAny>, count: &Bound<'_, PyAny>) -> PyResult<Self> {
        self.0.shard(integer(index, "index")?, integer(count, "count")?).map(Self).or_raise()
    }

    fn dropped(&self) -> Vec<DroppedRow> {
        dropped_rows(self.0.dropped())
    }

    fn outcome(&self, py: Python<'_>, index: u64) -> PyResult<OutcomeRow> {
        py.detach(|| self.0.outcome(index)).map(outcome_row).or_raise()
    }

    fn nearest(
        &self,
        positions: Vec<usize>,
        taken: &Bound<'_, PyAny>,
        seed: i64,
    ) -> PyResult<Option<RunRow>> {
        let (py, taken) = (taken.py(), ids(taken, "taken")?);
        Ok(py.detach(|| self.0.nearest(&positions, &taken, seed)).or_raise()?.map(run_row))
    }

    /// An `ArrowArrayStream`. Dropping the capsule releases it, unless a consumer has taken it.
    fn arrow_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let stream = FFI_ArrowArrayStream::new(Box::new(self.0.table()));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }

    fn write_manifest(
        &self,
        py: Python<'_>,
        path: PathBuf,
        skipped: Vec<PathBuf>,
        progress: Progress,
    ) -> PyResult<()> {
        watched(py, progress, |watch| self.0.write_manifest(&path, &skipped, watch))
    }

    fn write_configs(&self, py: Python<'_>, folder: PathBuf, progress: Progress) -> PyResult<PathBuf> {
        watched(py, progress, |watch| self.0.write_configs(&folder, watch))
    }
}
