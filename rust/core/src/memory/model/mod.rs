//! A model as far as memory goes: its family's blocks, its sizes, and the parameters that follow.

mod adapters;
mod family;
mod parameters;
mod read;
mod shape;

pub(super) use adapters::Lora;
pub(super) use family::{Family, Norm, Role, Size};
pub(super) use parameters::Parameters;
pub(super) use read::{read_shape, stated_hidden_size};
pub(super) use shape::{Activation, Linear, Shape};
