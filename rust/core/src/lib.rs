//! Build, merge, check, identify and sweep DeepSpeed and Accelerate training configs.
//!
//! Each group of modules below uses only the groups above it.

pub mod batch;
pub mod fingerprint;
pub mod kind;
pub mod store;
pub mod system;

pub mod schema;

pub mod resolve;

pub mod check;
pub mod memory;

pub mod build;
pub mod compat;
pub mod plan;
pub mod sweep;

pub use error::{Error, Result};
pub use fingerprint::fingerprint;
pub use store::save;
pub use system::load;
pub use trainconf_syntax::{edit, error, limits, map, overrides, path, read, source, text, value, write};
pub use value::{Map, Value};
