//! The rules, one to a file.

pub mod deepspeed_conflict;
pub mod deepspeed_file;
pub mod fsdp_conflict;
pub mod fsdp_ignored_value;
pub mod gpu_ids;
pub mod ignored_section;
pub mod ignored_value;
pub mod invalid_value;
pub mod machines;
pub mod misread_value;
pub mod missing_key;
pub mod parallelism;
pub mod processes;
pub mod unknown_key;

mod prelude {
    pub use crate::check::Findings;
    pub(super) use crate::check::launcher::form::{self, Form};
    pub(super) use crate::check::launcher::keys::{self, When};
    pub(super) use crate::check::launcher::launch::{Entry, Launch, Mode};
    pub use crate::finding::{Finding, Fix, Severity};
    pub use crate::libraries::deepspeed::Host;
    pub use crate::path::KeyPath;
    pub use crate::value::Value;
}
