//! How much memory one GPU needs to train a model under a DeepSpeed config.
//!
//! A [`Workload`] is the model and the script's choices, and an [`Engine`] is what the config decides.
//! Together they give a [`Footprint`]. The tensors in it are those that PyTorch and DeepSpeed hold on a CPU;
//! what only a GPU has is an allowance.

mod activations;
mod budget;
mod engine;
mod estimate;
mod fields;
mod file;
mod footprint;
mod model;
mod model_config;
mod settings;
mod size;
mod workload;
mod zero;

pub use budget::{Budget, Overflow};
pub use engine::Engine;
pub use estimate::{Estimate, estimate, estimate_file};
pub use footprint::Footprint;
pub use size::{Gpu, format_size, parse_size};
pub use workload::Workload;
