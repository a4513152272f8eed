//! The world sizes that a config allows.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::libraries::deepspeed::batch::divisors;

/// The note names this many sizes at most.
const LISTED: usize = 12;

rule! {
    /// Only some world sizes work, and none was given.
    ///
    /// Without a world size, `check` does not guess one. It lists the sizes that the batch numbers and the parallel
    /// sizes allow, as a note. If they allow none, that is an error.
    "world-size", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.has_world_size() || s.is_on(keys::ELASTICITY_ENABLED) {
        return None;
    }
    let BatchState::Open(known) = s.batch() else { return None };
    let groups = super::parallel_size::group_sizes(s);
    let Some(global) = known.global_batch else {
        let sizes: BTreeSet<i64> =
            groups.into_iter().filter(|(id, _)| *id != keys::HPZ_SIZE).map(|(_, size)| size).collect();
        if !sizes.is_empty() {
            out.note(|| {
                s.about(keys::ROOT, |key| {
                    format!("{key} needs a world size that is a multiple of {}", listing(sizes, "and"))
                })
            });
        }
        return None;
    };
    let step = known
        .micro_batch
        .unwrap_or(1)
        .checked_mul(known.accumulation.unwrap_or(1))
        .filter(|step| global % step == 0)?;
    let is_fixed = known.micro_batch.is_some() && known.accumulation.is_some();
    let ranks = if is_fixed { vec![global / step] } else { divisors(global / step)? };
    let sequence = s.sequence_parallel_size()?;
    let tiles = |world: &i64| groups.iter().all(|(id, size)| super::parallel_size::tiles(*id, *size, *world));
    let sizes: Vec<i64> =
        ranks.into_iter().filter_map(|ranks| ranks.checked_mul(sequence)).filter(tiles).collect();
    if sizes.is_empty() {
        out.error(|| {
            s.about(keys::GLOBAL_BATCH, |key| {
                format!("no world size suits both {key} and the parallel sizes")
            })
        });
    } else {
        out.note(|| {
            let more = (sizes.len() > LISTED).then(|| format!("{} larger ones", sizes.len() - LISTED));
            let shown = sizes.iter().take(LISTED).map(i64::to_string).chain(more);
            s.about(keys::GLOBAL_BATCH, |_| {
                format!("the batch numbers work at world size {}", listing(shown, "or"))
            })
        });
    }
    Some(())
}
