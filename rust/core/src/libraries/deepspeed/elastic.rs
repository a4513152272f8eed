//! The world sizes that an `elasticity` section serves.
//!
//! Upstream: `compute_elastic_config` in elasticity/elasticity.py.

use std::ops::RangeInclusive;

use super::batch::divisors;

/// A batch is a micro batch times one of these, since no smaller number has as many divisors.
const HIGHLY_COMPOSITE: [i64; 38] = [
    1, 2, 4, 6, 12, 24, 36, 48, 60, 120, 180, 240, 360, 720, 840, 1260, 1680, 2520, 5040, 7560, 10080, 15120,
    20160, 25200, 27720, 45360, 50400, 55440, 83160, 110880, 166320, 221760, 277200, 332640, 498960, 554400,
    665280, 720720,
];
/// More micro batches than this are not worked through, as each is tried against all the others.
const MOST_SIZES: usize = 32;

/// What the section asks for. All numbers are above 0.
#[derive(Clone, Debug)]
pub struct Elasticity {
    pub micro_batches: Vec<i64>,
    /// The largest global batch.
    pub limit: i64,
    pub ranks: RangeInclusive<i64>,
    /// Version 0.2 grows by whole nodes, and version 0.1 knows of none.
    pub ranks_per_node: Option<i64>,
    pub prefers_larger: bool,
}

impl Elasticity {
    /// Whether DeepSpeed finds a batch for this world size. `None` if the numbers are too large to work through.
    pub fn serves(&self, world: i64) -> Option<bool> {
        let step = self.ranks_per_node.unwrap_or(1);
        let (batch, counts) = self.best_batch(step)?;
        // DeepSpeed starts its search from the smallest micro batch, and fails if no candidate is better.
        if counts.is_empty() && !(self.prefers_larger && batch > *self.micro_batches.iter().min()?) {
            return Some(false);
        }
        if world % step == 0 && counts.contains(&(world / step)) {
            return Some(true);
        }
        // Version 0.2 then makes do with a batch for this world size alone.
        let fits = |size: &i64| size.saturating_mul(world) <= self.limit;
        let mut sizes = self.micro_batches.iter();
        Some(
            self.ranks_per_node.is_some()
                && if self.prefers_larger { sizes.any(fits) } else { sizes.all(fits) },
        )
    }

    /// The batch that the most numbers of ranks can share, and those numbers, in steps.
    fn best_batch(&self, step: i64) -> Option<(i64, Vec<i64>)> {
        let (sizes, limit) = (&self.micro_batches, self.limit / step);
        if sizes.len() > MOST_SIZES {
            return None;
        }
        let most =
            Some(self.ranks.end() / step).filter(|most| *most > 0).unwrap_or(limit / sizes.iter().min()?);
        let allowed = self.ranks.start() / step..=most;
        let common = sizes.iter().try_fold(1, |multiple, size| least_common_multiple(multiple, *size))?;
        let mut candidates = Vec::new();
        for base in sizes.iter().copied().chain([common]) {
            let factor = HIGHLY_COMPOSITE.into_iter().rfind(|factor| *factor <= limit / base).unwrap_or(1);
            let batch = base * factor;
            let mut counts = divisors(batch)?;
            counts.retain(|count| {
                allowed.contains(count) && sizes.iter().any(|size| batch / count % size == 0)
            });
            candidates.push((batch, counts));
        }
        let direction = if self.prefers_larger { 1 } else { -1 };
        candidates.into_iter().max_by_key(|(batch, counts)| (counts.len(), direction * batch))
    }
}

fn least_common_multiple(first: i64, second: i64) -> Option<i64> {
    let (mut divisor, mut rest) = (first, second);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (first / divisor).checked_mul(second)
}
