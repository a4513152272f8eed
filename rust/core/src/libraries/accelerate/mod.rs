//! Accelerate: what `accelerate launch` makes of its file and flags, and what it fills into a DeepSpeed config.

pub mod built_config;
pub mod changes;
pub mod editor_schema;
pub mod effective;
pub mod fill;
pub mod keys;
mod launcher;
pub mod script;
pub mod when;

pub use launcher::{Argument, Launcher, LauncherRun};

use crate::schema::Library;

pub static ACCELERATE: Library = Library::new(
    "accelerate",
    "Accelerate",
    [
        include_str!("../../../data/accelerate/keys.json"),
        include_str!("../../../data/accelerate/overlay.hjson"),
    ],
    keys::NAMED,
);
