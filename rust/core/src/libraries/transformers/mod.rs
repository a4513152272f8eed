//! The Transformers Trainer: its arguments, and what it fills into a DeepSpeed config.

pub mod fill;
