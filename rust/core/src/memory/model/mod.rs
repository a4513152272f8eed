//! A model as far as memory goes: its parameters, and the steps of its forward pass.
//!
//! Both come from generated data, in which every size is a formula over the keys of `config.json`.

mod adapters;
mod build;
mod config;
mod family;
mod formula;
mod liger;
mod operators;
mod parameters;
mod part;
pub(super) mod program;
mod read;
mod shape;

pub(super) use adapters::Lora;
pub(super) use family::{Family, Role};
pub(super) use liger::Patches;
pub(super) use parameters::{Parameters, TensorKind, Tensors};
pub(super) use part::{Instance, Layers, Linear, Part, Pass};
pub(super) use read::{read_shape, stated_hidden_size};
pub(super) use shape::Shape;

use crate::typed::Whole;

pub(super) const LARGEST_SIZE: u64 = 1 << 23;
const MOST_LAYERS: u64 = 1 << 11;
const GIVE_A_COUNT: &str =
    "give its parameter count (parameters=, or --parameters) to estimate model states only";

pub(super) type Size = Whole<1, LARGEST_SIZE>;
