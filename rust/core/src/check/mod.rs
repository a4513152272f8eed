//! Predicts what a launch will do.

#[macro_use]
mod rule;

mod example;
mod findings;
mod fix;
pub mod project;
mod releases;
pub mod render;
mod report;
pub mod rules;
mod run;
mod screened;
mod silence;
pub mod survey;

use std::path::Path;
use std::sync::Arc;

pub use findings::{Collected, Findings};
pub use fix::{ChangedFile, Fixed, fix, fix_content, fix_file};
pub use report::{Report, drop_repeats};
pub use rule::{Rule, Scope};
pub use run::{check_input, check_settings};
pub use screened::Screened;

use crate::error::Result;
use crate::launch::{Input, LaunchOptions, Versions};
use crate::memory::LaunchBudget;
use crate::schema::{Library, Release};
use crate::value::Map;

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    pub launch: LaunchOptions,
    /// The releases that the launch was written for, to report the defaults that have changed since.
    pub upgrade_from: Option<Versions>,
    /// The model and the GPU that the run must fit.
    pub budget: Option<LaunchBudget>,
    /// Rules to silence.
    pub ignore: Vec<&'static Rule>,
    pub per_file_ignores: Option<Arc<project::PerFileIgnores>>,
}

impl CheckOptions {
    /// The release of a library that the launch was written for, if that is given.
    pub fn written_for(&self, library: &'static Library) -> Option<Release> {
        self.upgrade_from.as_ref()?.stated(library, &self.launch)
    }
}

impl From<LaunchOptions> for CheckOptions {
    fn from(launch: LaunchOptions) -> Self {
        Self { launch, ..Self::default() }
    }
}

/// Checks a config that the script passes as a dict, or a launcher config.
pub fn check(config: &Map, options: &CheckOptions) -> Report {
    check_input(&Input::of_config(config, &options.launch), options)
}

/// Checks a file, and every file that it names. A syntax error is a finding; an unreadable file is an `Err`.
pub fn check_file(path: &Path, options: &CheckOptions) -> Result<Report> {
    let mut options = options.clone();
    options.launch.versions = options.launch.versions.for_one_run();
    Ok(check_input(&Input::of_file(path, &options.launch)?, &options))
}

/// Checks the Trainer's arguments in `options`, for a run without a DeepSpeed config.
pub fn check_arguments(options: &CheckOptions) -> Report {
    check_input(&Input::of_options(&options.launch), options)
}
