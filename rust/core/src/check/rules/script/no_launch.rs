//! Scripts in which nothing was found to check.

use super::broken_command::hides_launch;
use crate::check::rules::prelude::*;
use crate::launch::{FileKind, Input};

rule! {
    /// The script starts no training that trainconf recognises.
    ///
    /// A script is followed as if started without arguments. If it needs a variable to reach its launch, give that
    /// with `--env`.
    "no-launch", Input(check)
}

fn check(input: &Input, out: &mut Findings) -> Option<()> {
    let is_explained = input.trace.iter().flat_map(|trace| &trace.faults).any(hides_launch);
    if input.kind == FileKind::Script && input.launches.is_empty() && !is_explained {
        out.warning(|| {
            Finding::new(
                input.origin.clone(),
                "no training launch was found on the path that the script takes",
            )
        });
    }
    Some(())
}
