//! What would make a run fit, the cheapest first.
//!
//! Changes are added from the cheapest until the run fits, and each is then taken back as far as it can be. The next
//! remedy must do without the dearest change of this one.

use super::change::{Change, Changer, Degrees};
use crate::launch::Launch;
use crate::memory::Reading;

const MOST_REMEDIES: usize = 4;

/// Changes that together make a run fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    pub changes: Vec<String>,
    /// What the dearest of them costs.
    pub cost: &'static str,
    /// What each GPU must then have, and each node's host.
    pub peak: u64,
    pub host_memory: u64,
}

/// None for a run whose counted memory fits, or of which only a parameter count is known.
pub fn remedies(reading: &Reading, launch: &Launch, gpu_memory: u64) -> Vec<Remedy> {
    let mut search = Search { changer: Changer::new(reading, launch), gpu_memory };
    let (mut allowed, mut found) = (Change::ALL.to_vec(), Vec::new());
    let is_needed = reading.estimate.rank.totals.safe() > gpu_memory && !reading.estimate.states_only;
    while is_needed && found.len() < MOST_REMEDIES {
        let Some(degrees) = search.enough(&allowed).map(|enough| search.mildest(enough)) else { break };
        let dearest = Change::ALL.into_iter().rfind(|change| degrees.of(*change) > 0);
        let Some((dearest, (rank, changes))) = dearest.zip(search.changer.apply(degrees)) else { break };
        let host_memory = rank.host.saturating_mul(reading.gpus_per_node);
        found.push(Remedy { changes, cost: dearest.cost(), peak: rank.peak, host_memory });
        allowed.retain(|change| *change != dearest);
    }
    found
}

struct Search<'a> {
    changer: Changer<'a>,
    gpu_memory: u64,
}

impl Search<'_> {
    /// The smallest GPU that the changed run fits.
    fn need(&mut self, degrees: Degrees) -> u64 {
        self.changer.apply(degrees).map_or(u64::MAX, |(rank, _)| rank.totals.safe())
    }

    fn enough(&mut self, allowed: &[Change]) -> Option<Degrees> {
        let mut degrees = Degrees::default();
        for (count, change) in allowed.iter().enumerate() {
            // A change can make an earlier one worth while, as more GPUs do sharding, or useless.
            let most = self.changer.most(*change);
            let starts = [self.best(degrees, *change), degrees.with(*change, most)];
            let settled = starts.map(|start| {
                allowed[..count].iter().fold(start, |so_far, earlier| self.best(so_far, *earlier))
            });
            degrees = settled.into_iter().min_by_key(|each| self.need(*each))?;
            if self.need(degrees) <= self.gpu_memory {
                return Some(degrees);
            }
        }
        None
    }

    /// With the degree of one change that needs the least memory.
    fn best(&mut self, degrees: Degrees, change: Change) -> Degrees {
        let most = self.changer.most(change);
        // Only between few kinds can a milder one be the better.
        let tried = (0..=most).filter(|degree| most <= 3 || *degree == 0 || *degree == most);
        tried
            .map(|degree| degrees.with(change, degree))
            .min_by_key(|each| self.need(*each))
            .unwrap_or(degrees)
    }

    fn mildest(&mut self, mut degrees: Degrees) -> Degrees {
        for change in Change::ALL.into_iter().rev() {
            let mut milder = (0..degrees.of(change)).map(|degree| degrees.with(change, degree));
            degrees = milder.find(|each| self.need(*each) <= self.gpu_memory).unwrap_or(degrees);
        }
        degrees
    }
}
