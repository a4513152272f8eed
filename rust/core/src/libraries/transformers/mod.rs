//! The Transformers Trainer: its arguments, and what it fills into a DeepSpeed config.

mod arguments;
pub mod changes;
pub mod fill;
pub mod fsdp;
pub mod keys;
mod write;

pub use arguments::{Arguments, ArgumentsFrom, TrainerValues, is_default};
pub use write::arguments_for;

use crate::schema::Library;

pub static TRANSFORMERS: Library = Library::new(
    "transformers",
    "Transformers",
    [
        include_str!("../../../data/transformers/keys.json"),
        include_str!("../../../data/transformers/overlay.hjson"),
    ],
    keys::NAMED,
);
