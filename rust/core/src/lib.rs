//! Check, build, identify and sweep training launches and their configs.
//!
//! Only what is re-exported here is promised to Rust programs. The modules are public for the Python bindings,
//! and may change in any release.

// Each group of modules uses only the groups above it, and tests/layering.rs holds that.
#[doc(hidden)]
pub use trainconf_syntax::{
    edit, error, limits, overrides, path, read, requirements, shell, source, text, typed, value, version,
    write,
};

#[doc(hidden)]
pub mod system;

#[doc(hidden)]
pub mod finding;
#[doc(hidden)]
pub mod secrets;

#[doc(hidden)]
pub mod schema;

#[doc(hidden)]
pub mod libraries;

#[doc(hidden)]
pub mod launch;

#[doc(hidden)]
pub mod training;

#[doc(hidden)]
pub mod identity;

#[doc(hidden)]
pub mod memory;

#[doc(hidden)]
pub mod check;

#[doc(hidden)]
pub mod audit;
#[doc(hidden)]
pub mod build;
#[doc(hidden)]
pub mod compat;
#[doc(hidden)]
pub mod convert;
#[doc(hidden)]
pub mod fit;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod show;
#[doc(hidden)]
pub mod sweep;

pub use error::{Error, Result};
pub use identity::fingerprint::fingerprint;
pub use identity::saved::save;
pub use system::load;
pub use trainconf_syntax::map;
pub use value::{Map, Value};
