//! Files that are for some other program.

use crate::check::rules::prelude::*;
use crate::launch::{FileKind, Input};

rule! {
    /// The file is of no kind that trainconf checks.
    ///
    /// Its keys show that it is some other program's, so none of it is judged and no fix is offered. A program that
    /// keeps many settings of its own beside `zero_optimization` builds DeepSpeed's config itself; if yours hands the
    /// file on as it is, name the host with `--host`.
    "unknown-kind", Input(check)
}

fn check(input: &Input, out: &mut Findings) -> Option<()> {
    if input.kind == FileKind::Other {
        let kind = input.kind.in_words();
        let message =
            format!("this looks like {kind}, not a launch script or a DeepSpeed or launcher config");
        out.error(|| Finding::new(input.origin.clone(), message));
    }
    Some(())
}
