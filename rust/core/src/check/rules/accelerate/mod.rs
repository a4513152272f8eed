//! Rules about the file and flags of `accelerate launch`.

pub mod deepspeed_conflict;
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

rules![
    unknown_key,
    missing_key,
    invalid_value,
    misread_value,
    ignored_section,
    ignored_value,
    processes,
    gpu_ids,
    machines,
    parallelism,
    deepspeed_conflict,
    fsdp_conflict,
    fsdp_ignored_value,
];

mod prelude {
    pub use crate::check::rules::prelude::*;
    pub use crate::libraries::accelerate::{Argument, Launcher, changes, keys, when};
    pub use crate::schema::exported;
}
