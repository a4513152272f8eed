//! Numbers outside their range.

use super::bad_value::{has_problem, unexpected};
use super::prelude::*;

rule! {
    /// A number is outside the range of its key.
    ///
    /// Ranges differ by release: `warmup_num_steps: 0` is refused since 0.19.3, and `reduce_bucket_size: 0` since
    /// 0.19.6. `steps_per_print: 0` divides by zero on rank 0 alone, and the other ranks then wait for ever.
    "out-of-range", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let written = has_problem(s, entry, Problem::Range)?;
    out.add(Severity::error_if(s.refuses(entry.key)), || match (entry.key.id, written.as_whole()) {
        // The schedulers raise any count below 2 to 2, so 1 does what 0 did.
        (keys::WARMUP_STEPS, Some(0)) => unexpected(s, entry).respell(1),
        (keys::STEPS_PER_PRINT, Some(0)) => unexpected(s, entry).removable(false),
        _ => unexpected(s, entry),
    });
    Some(())
}
