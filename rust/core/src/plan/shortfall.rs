//! When nothing fits: by how much, and how many GPUs would do.

use std::fmt;

use super::{Choice, Request};
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::divisors;
use crate::memory::format_size;
use crate::text::counted;

/// Beyond this many GPUs, more of them shrink nothing that matters.
const MOST_GPUS: i64 = 1 << 20;

/// How the closest choice misses, with a micro batch of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    /// The bytes that each GPU lacks.
    pub gpu_excess: u64,
    /// The bytes of host memory that each node lacks.
    pub host_excess: u64,
    /// The fewest GPUs that would do, in whole nodes like these. `None` if no number would.
    pub fewest_gpus: Option<i64>,
    message: String,
}

impl Shortfall {
    pub(super) fn of(choices: &[Choice<'_>], request: &Request) -> Result<Self> {
        let world_size = request.cluster.world_size()?;
        let offered = choices.iter().filter(|choice| choice.is_offered(request));
        let (closest, rank) = (offered
            .filter_map(|choice| Some((choice, choice.footprint(request, world_size, 1)?))))
        .min_by_key(|(choice, rank)| choice.excess(request, rank).into_iter().fold(0, u64::saturating_add))
        .ok_or_else(|| Error::config("", "there is nothing to choose from"))?;
        let [gpu_excess, host_excess] = closest.excess(request, &rank);

        let lacks = [
            (gpu_excess, request.gpu.bytes, "on each GPU"),
            (host_excess, request.host_memory.unwrap_or(0), "of host memory on each node"),
        ];
        let needs: Vec<String> = (lacks.into_iter().filter(|(excess, ..)| *excess > 0))
            .map(|(excess, available, place)| {
                let [needed, excess] = [available.saturating_add(excess), excess].map(format_size);
                format!("{needed} {place}, {excess} too much")
            })
            .collect();
        let fewest_gpus = fewest_gpus(choices, request, world_size);
        let message = format!(
            "nothing fits. The closest ({}, micro batch 1) needs {}.\n{}\n{}",
            if request.is_wide() { closest.candidate.with_its_kind() } else { closest.candidate.to_string() },
            needs.join(", and "),
            advice(fewest_gpus, rank.activation_peak, request),
            closest.workload.basis().join("\n"),
        );
        Ok(Self { gpu_excess, host_excess, fewest_gpus, message })
    }
}

/// The fewest GPUs that divide the global batch and fit; failing that, the fewest that fit.
fn fewest_gpus(choices: &[Choice<'_>], request: &Request, world_size: i64) -> Option<i64> {
    let node = request.cluster.gpus_per_node;
    let fits = |gpus: i64| {
        choices.iter().any(|choice| {
            choice.footprint(request, gpus, 1).is_some_and(|rank| choice.excess(request, &rank) == [0, 0])
        })
    };
    let node_counts = divisors(request.global_batch / node).unwrap_or_default();
    let mut dividing = node_counts.into_iter().map(|nodes| nodes * node).filter(|gpus| *gpus > world_size);
    dividing.find(|gpus| fits(*gpus)).or_else(|| {
        let fits = |nodes: i64| fits(nodes * node);
        let (mut too_few, mut enough) = (request.cluster.nodes, MOST_GPUS / node);
        if enough <= too_few || !fits(enough) {
            return None;
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if fits(middle) { enough = middle } else { too_few = middle }
        }
        Some(enough * node)
    })
}

fn advice(fewest_gpus: Option<i64>, activations: u64, request: &Request) -> String {
    let Some(gpus) = fewest_gpus else {
        let more =
            "No number of these GPUs would do: activations, buffers and the reserve do not shrink with more.";
        return match activations {
            0 => more.to_owned(),
            _ => format!("{more} One sample's activations take {}.", format_size(activations)),
        };
    };
    let node = request.cluster.gpus_per_node;
    let fewest =
        format!("The fewest GPUs that would do are {gpus} ({} of {node})", counted(gpus / node, "node"));
    match request.global_batch % gpus {
        0 => format!("{fewest}."),
        _ => format!("{fewest}, with a global batch that is a multiple of {gpus}."),
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
