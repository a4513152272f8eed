//! Releases of two or more packages that cannot work together, and the pins that avoid them.
//!
//! scripts/generate_conflicts.py writes the data from the releases' own source, apart from the two TOML files.

mod condition;
mod conflict;
mod judge;
pub mod models;
mod package;
mod search;
mod spans;
mod stack;

pub use condition::{Certainty, Condition};
pub use conflict::{Conflict, Kind};
pub use judge::{Found, Verdict};
pub use package::{PACKAGES, Package};
pub use stack::{Change, Pinned, Stack};
