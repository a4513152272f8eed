//! A model as far as memory goes: its family's blocks, its sizes, and the parameters that follow.

mod adapters;
mod family;
mod parameters;
mod read;
mod shape;

pub(super) use adapters::Lora;
pub(super) use family::{Family, NormKind, Role, Size};
#[allow(unused_imports)]
pub(super) use parameters::{Parameters, TensorKind, Tensors};
pub(super) use read::{read_shape, stated_hidden_size};
pub(super) use shape::{Activation, Linear, Norm, Shape};
