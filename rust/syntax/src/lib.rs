//! Config values, and the text that they are read from and written to. Nothing here knows of training or
//! touches the disk.
//!
//! This crate is a part of `trainconf`, and promises nothing on its own.

pub mod edit;
pub mod error;
pub mod limits;
mod merge;
pub mod overrides;
pub mod path;
pub mod read;
pub mod requirements;
pub mod shell;
pub mod source;
pub mod text;
pub mod typed;
pub mod value;
pub mod version;
pub mod write;

pub use value::{Map, Value};
