//! Rules about the flags that a command gives to its program.

pub mod flag_value;
pub mod launcher_flag;
pub mod missing_flag;
pub mod repeated_flag;
pub mod stray_word;
pub mod unknown_flag;

use crate::launch::{Launch, ProgramArguments};
use crate::libraries::argparse::Parsed;

rules![unknown_flag, stray_word, flag_value, missing_flag, launcher_flag, repeated_flag];

/// What the program takes, and what it is given.
fn program_and_flags(launch: &Launch) -> Option<(&ProgramArguments, &Parsed)> {
    Some((launch.program.as_ref()?, &launch.invocation.as_ref()?.program_flags))
}
