//! Whether two configs or runs are the same: fingerprints, saved names, run ids and differences.

mod diff;
pub mod fingerprint;
mod launch;
mod run_id;
pub mod saved;
mod scheme_1;
mod scheme_2;

pub use diff::{Difference, diff};
pub use launch::{differences, id_of};
pub use run_id::{RunId, SCHEME, first_run_id, run_id};
pub use scheme_1::{IdDigests, IdSettings};
pub use scheme_2::CORRECTED_PATHS;
