//! Rules about a launch script and the commands in it.

pub mod missing_file;
pub mod no_launch;

rules![no_launch, missing_file];
