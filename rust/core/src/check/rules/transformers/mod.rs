//! Rules about the Trainer's arguments.

pub mod invalid_argument;
pub mod unknown_argument;

rules![unknown_argument, invalid_argument,];
