//! Accelerate: its launcher, and what it fills into a DeepSpeed config.

pub mod fill;
pub mod script;
