//! DeepSpeed: its config, its batch equation, and what its engine decides.

pub mod batch;
pub mod changes;
pub mod editor_schema;
pub mod effective;
pub mod elastic;
mod engine;
mod features;
pub mod keys;
mod resolve;
pub mod runner;
mod settings;
mod target;
mod torch_classes;

pub use engine::{BatchState, Optimizer, OptimizerWrapper};
pub use resolve::resolve;
pub use settings::Settings;
pub use target::{Host, HostReleases, ModelKind, Script, Target};
pub use torch_classes::TorchSpan;

pub use super::accelerate::script::HostFacts;
pub use super::torch::{Device, Dtype};
use crate::schema::Library;

pub static DEEPSPEED: Library = Library::new(
    "deepspeed",
    "DeepSpeed",
    [
        include_str!("../../../data/deepspeed/keys.json"),
        include_str!("../../../data/deepspeed/overlay.hjson"),
    ],
    keys::NAMED,
);
