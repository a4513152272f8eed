//! What torch itself allocates on one rank: alone, under DDP and under FSDP.

use super::{Costs, Counts, Held};
use crate::training::{Device, Offload};

/// A process that holds the whole model and its optimizer.
pub(super) fn whole(costs: &Costs, counts: &Counts, is_replica: bool, late_activations: f64) -> Held {
    let gradients = costs.weight * counts.trained;
    // DDP copies every gradient into its buckets, and keeps them for the whole run.
    let buckets = if is_replica { gradients } else { 0.0 };
    let temporaries = costs.temporaries * costs.master * counts.trained;
    // Each step frees the gradients. Unless they accumulate, they grow again only as the activations go.
    let (lasting, step) = if costs.accumulates {
        (gradients, temporaries)
    } else {
        (0.0, gradients + temporaries.max(late_activations))
    };
    Held {
        weights: costs.weight * counts.total,
        gradients: lasting,
        optimizer_states: costs.moments * costs.moment * counts.trained,
        buckets,
        step: buckets + step,
        ..Held::default()
    }
}

/// Only the shards, spread over all the processes. What is gathered depends on the wrapping, and is left out.
pub(super) fn least_under_fsdp(offload: &Offload, costs: &Costs, counts: &Counts) -> Held {
    if offload.parameters != Device::None {
        return Held::default();
    }
    let frozen_share = (counts.total - counts.trained) / costs.shards;
    let gradients = costs.master * counts.share;
    let lasting = if costs.accumulates { gradients } else { 0.0 };
    Held {
        weights: costs.master * counts.share + costs.weight * frozen_share,
        gradients: lasting,
        optimizer_states: costs.moments * costs.moment * counts.share,
        step: gradients - lasting,
        ..Held::default()
    }
}
