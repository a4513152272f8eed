//! Grids of configs: made lazily, checked on all cores, and rid of points that repeat a run.
//!
//! A [`Sweep`] is the grid. A [`Scan`] walks it and gives [`Runs`], which can be written out.

mod advice;
mod axis;
mod constraint;
mod cursor;
pub mod draw;
mod field;
pub mod file;
mod folder;
mod grid;
pub mod hydra;
mod judge;
mod ledger;
mod manifest;
mod memo;
mod outcome;
mod range;
mod runs;
mod scan;
pub mod slurm;
mod table;
mod wandb;
mod watch;

pub use axis::{Axis, MOST_VALUES, within_limit};
pub use folder::probe_folder;
pub use grid::{Options, Point, Sweep};
pub use outcome::{Dropped, Outcome};
pub use runs::{Run, Runs};
pub use scan::{Scan, ScanOptions};
pub use table::Table;
pub use watch::Watch;
