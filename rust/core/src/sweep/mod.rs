//! Grids of configs: made lazily, checked on all cores, and rid of points that repeat a run.
//!
//! A [`Sweep`] is the grid. A [`Scan`] walks it and gives [`Runs`], which can be written out.

mod advice;
mod axis;
mod base;
mod constraint;
mod cursor;
pub mod draw;
mod evaluator;
pub mod file;
mod folder;
mod former_ids;
mod grid;
mod host;
pub mod hydra;
mod launch;
mod manifest;
mod memo;
mod outcome;
mod own_format;
mod point;
mod range;
mod record;
mod results;
mod runs;
mod scan;
mod skip;
pub mod slurm;
mod source_file;
mod table;
mod trainer;
mod walker;
mod wandb;
mod watch;
mod written;

pub use axis::{Axis, MOST_VALUES, within_limit};
pub use base::Base;
pub use grid::{Sweep, SweepOptions};
pub use launch::RunFile;
pub use outcome::{Dropped, PointOutcome};
pub use point::Point;
pub use record::require_replaceable;
pub use runs::{Run, Runs};
pub use scan::{Scan, ScanOptions};
pub use skip::{StoredIds, other_target, stored_ids};
pub use table::Table;
pub use walker::Walker;
pub use watch::Watch;
