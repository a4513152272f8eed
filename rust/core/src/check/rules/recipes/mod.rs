//! Rules about a recipe, and about what its framework does as it starts.

pub mod file;
pub mod invalid_value;
pub mod overridden_flag;
pub mod processes;
pub mod refused;
pub mod unknown_key;

rules![unknown_key, invalid_value, refused, overridden_flag, processes, file];
