//! Rules for the files that `accelerate launch` reads, as of Accelerate 1.16.

mod form;
mod keys;
mod launch;
mod plugin;
mod rules;

use super::{CheckOptions, Findings, ParsedFile, Rule};
use crate::value::Map;
use launch::Launch;

/// Lists each rule once, for both the registry and the run.
macro_rules! registered {
    ($($module:ident),+ $(,)?) => {
        /// The rules for launcher configs.
        pub static RULES: &[&Rule] = &[$(&rules::$module::RULE),+];

        fn run_rules(launch: &Launch, out: &mut Findings) {
            $(_ = rules::$module::check(launch, out.under(&rules::$module::RULE));)+
        }
    };
}

registered![
    unknown_key,
    missing_key,
    invalid_value,
    misread_value,
    ignored_section,
    ignored_value,
    processes,
    gpu_ids,
    machines,
    parallelism,
    deepspeed_conflict,
    deepspeed_file,
    fsdp_conflict,
    fsdp_ignored_value,
];

/// Checks a launcher config, and the DeepSpeed config that it names or stands for.
pub(super) fn check(config: &Map, file: Option<&ParsedFile>, options: &CheckOptions, out: &mut Findings) {
    let launch = Launch::new(config, file, options);
    run_rules(&launch, out);
    plugin::check(&launch, out);
}
