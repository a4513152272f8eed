//! The batch arithmetic. `trainconf._batch` gives it keywords and a result type.

use pyo3::prelude::*;
use trainconf::libraries::deepspeed::batch::{self, KnownNumbers, Topology};

use crate::errors::OrRaise;
use crate::from_python::{integer, optional_integer};

fn topology([world, tensor, pipeline, sequence]: &[Bound<'_, PyAny>; 4]) -> PyResult<Topology> {
    Ok(Topology {
        world_size: integer(world, "world_size")?,
        tensor_parallel: integer(tensor, "tensor_parallel")?,
        pipeline_parallel: integer(pipeline, "pipeline_parallel")?,
        sequence_parallel: integer(sequence, "sequence_parallel")?,
    })
}

/// The global batch, micro batch, accumulation, world size and data-parallel size.
#[pyfunction]
fn solve_batch(
    sizes: [Bound<'_, PyAny>; 4],
    given: [Bound<'_, PyAny>; 3],
    round_up: bool,
) -> PyResult<(i64, i64, i64, i64, i64)> {
    let topology = topology(&sizes)?;
    let given = KnownNumbers {
        global_batch: optional_integer(Some(&given[0]), "global_batch")?,
        micro_batch: optional_integer(Some(&given[1]), "micro_batch")?,
        accumulation: optional_integer(Some(&given[2]), "accumulation")?,
    };
    let solve = if round_up { batch::solve_rounding_up } else { batch::solve };
    let batch = solve(topology, given).or_raise()?;
    Ok((batch.global_batch, batch.micro_batch, batch.accumulation, topology.world_size, batch.data_parallel))
}

/// Every micro batch that reaches the global batch exactly.
#[pyfunction]
fn micro_batches(sizes: [Bound<'_, PyAny>; 4], global_batch: &Bound<'_, PyAny>) -> PyResult<Vec<i64>> {
    batch::micro_batches(topology(&sizes)?, integer(global_batch, "global_batch")?).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(solve_batch, module)?)?;
    module.add_function(wrap_pyfunction!(micro_batches, module)?)
}
