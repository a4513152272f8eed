//! Build, merge, check, identify and sweep DeepSpeed and Accelerate training configs.
//!
//! Each group of modules below uses only the groups above it.

pub mod error;
pub mod limits;
pub mod path;
pub mod text;
pub mod value;

pub mod atomic;
pub mod batch;
pub mod edit;
pub mod fingerprint;
pub mod kind;
pub mod merge;
pub mod store;
pub mod syntax;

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
pub use store::{load, save};
pub use value::{Map, Value};
