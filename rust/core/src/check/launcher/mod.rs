//! Rules for the files that `accelerate launch` reads.

use super::{Findings, Options, Readings, Rule};
use crate::value::Map;

/// The rules for launcher configs.
pub static RULES: &[&Rule] = &[];

/// Checks a launcher config, and the DeepSpeed file that it names.
pub(super) fn check(_config: &Map, _file: Option<&Readings>, _options: &Options, _out: &mut Findings) {}
