//! One launch of a training job.

mod kind;

pub use kind::FileKind;
