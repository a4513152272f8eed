//! Training frameworks that take a whole run's settings from one file: a recipe.

pub mod changes;
pub mod editor_schema;
mod framework;
mod reading;
mod recipe;
pub mod startup;
mod trainer;

pub use framework::{AXOLOTL, Framework, LLAMAFACTORY, SWIFT};
pub use reading::{as_omegaconf_reads, scalar};
pub use recipe::{Given, Recipe, Strangers};
pub use trainer::DeepSpeedChoice;
