//! How much memory one GPU needs to train a model.
//!
//! A [`Workload`] is the model and the script's choices, and a [`Training`](crate::training::Training) is what the
//! launch decides. Together they give a [`Footprint`]. The tensors in it are those that PyTorch and DeepSpeed hold
//! on a CPU; what only a GPU has is an allowance.

mod activations;
mod budget;
mod estimate;
mod file;
mod footprint;
mod gpu;
mod keywords;
mod model;
mod notes;
mod options;
mod reading;
mod refusals;
mod size;
mod sizing;
mod states;
mod verdict;
mod workload;

pub use budget::{Budget, Doubt, Judgement, Overflow};
pub use estimate::{Estimate, EstimateOptions, estimate, estimate_file, estimate_plain};
pub use footprint::Footprint;
pub use gpu::Gpu;
pub use reading::{Decided, Premise, Reading};
pub use size::{format_size, parse_size};
pub use sizing::{LaunchBudget, Sizing};
pub use verdict::{Totals, Verdict};
pub use workload::Workload;

/// Whether the `model_type` of some known family of models passes a test.
pub fn is_model_family(is_wanted: impl Fn(&str) -> bool) -> bool {
    model::Family::names().any(is_wanted)
}
