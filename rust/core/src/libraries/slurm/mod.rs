//! Slurm: what `sbatch` reads from a script, what `srun` starts, and the variables that both set.

mod header;
mod job;
pub mod quote;
mod request;

pub use header::{Header, HeaderFault, HeaderFaultKind};
pub use job::{Job, Step};
pub use request::Request;
