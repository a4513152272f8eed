//! Rules about releases that do not go together.

pub mod model_release;
pub mod release_conflict;
mod usage;

rules![release_conflict, model_release];
