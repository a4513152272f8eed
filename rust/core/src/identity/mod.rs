//! Whether two configs or runs are the same: fingerprints, saved names, run ids and differences.

mod diff;
pub mod fingerprint;
mod run_id;
pub mod saved;

pub use diff::{Difference, diff};
pub use run_id::{RunId, SCHEME, combine_run_id, require_scheme, run_id};
