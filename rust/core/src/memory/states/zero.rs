//! What DeepSpeed's optimizers allocate on one rank.

use super::{Costs, Counts, FP32, Held};
use crate::memory::model::Parameters;
use crate::training::{Device, Offload, Zero};

/// DeepSpeed takes each gradient's norm in double precision.
const NORM_WIDTH: f64 = 8.0;
/// Without ZeRO, gradients are reduced in buckets of this many elements, whatever the config says.
const PLAIN_BUCKET: f64 = 5e8;

pub(super) fn held(
    zero: &Zero,
    offload: &Offload,
    costs: &Costs,
    counts: &Counts,
    parameters: &Parameters,
) -> Held {
    match zero.stage {
        _ if zero.keeps_whole_fp32_gradients => bf16(costs, counts),
        0 => stage_0(costs, counts),
        1 | 2 => stage_1_or_2(zero, offload, costs, counts),
        _ => stage_3(zero, offload, costs, counts, parameters),
    }
}

fn stage_0(costs: &Costs, counts: &Counts) -> Held {
    let master = if costs.weight < FP32 { FP32 } else { 0.0 };
    // FusedAdam gets its fp32 gradients as one tensor, flattened from a list of them.
    let gradient_copies = if costs.flattens_gradients { 2.0 } else { 1.0 };
    Held {
        weights: costs.weight * counts.total,
        gradients: costs.weight * counts.trained,
        optimizer_states: (master + costs.moments * FP32) * counts.trained,
        buckets: (PLAIN_BUCKET + counts.largest_trained).min(counts.trained) * costs.sent(costs.weight),
        step: (gradient_copies * master + costs.temporaries * FP32) * counts.trained,
        ..Held::default()
    }
}

fn bf16(costs: &Costs, counts: &Counts) -> Held {
    // The accumulated gradients are one tensor, which is cast whole.
    let cast = if costs.communication < FP32 { costs.communication } else { 0.0 };
    Held {
        weights: costs.weight * counts.total,
        gradients: (costs.weight + FP32) * counts.trained,
        optimizer_states: (1.0 + costs.moments) * FP32 * counts.share,
        buckets: cast * counts.trained,
        step: (costs.temporaries * FP32 * counts.share).max(NORM_WIDTH * counts.largest_trained),
        ..Held::default()
    }
}

fn stage_1_or_2(zero: &Zero, offload: &Offload, costs: &Costs, counts: &Counts) -> Held {
    let is_stage_1 = zero.stage == 1;
    let is_offloaded = offload.optimizer != Device::None;
    let local = if is_stage_1 { costs.accumulator } else { costs.weight };
    let in_fp32_buffer = costs.accumulator == FP32 && costs.weight < FP32 && zero.has_fp32_gradient_buffer;
    let reduced = if in_fp32_buffer { FP32 } else { costs.weight };
    let partition = if is_offloaded && !in_fp32_buffer { 0.0 } else { reduced * counts.share };
    let gradients = if is_stage_1 { local * counts.trained } else { partition };

    let filled = zero.reduce_bucket.min(counts.trained);
    let bucket = if zero.has_contiguous_bucket { zero.reduce_bucket } else { filled };
    let buffers = if zero.overlaps_communication { 2.0 } else { 1.0 };
    let in_flight = if counts.largest_trained > zero.reduce_bucket {
        // A gradient that is too large for the bucket waits beside it until the next one arrives.
        counts.largest_trained * (costs.sent(local) + if is_stage_1 { 0.0 } else { local })
    } else {
        // At stage 1, what moves into the bucket was counted among the gradients.
        filled * (costs.sent(local) - if is_stage_1 { local } else { 0.0 })
    };
    // A backward pass fills a new partition, and only then adds it to the accumulated one.
    let second_partition = if is_stage_1 || (costs.accumulates && !in_fp32_buffer) { partition } else { 0.0 };
    let upcast = if in_fp32_buffer { FP32 * counts.largest_trained } else { 0.0 };
    let norm = NORM_WIDTH * counts.largest_trained.min(counts.share);
    let held = Held {
        weights: costs.weight * counts.total,
        gradients,
        buckets: buffers * bucket * local + in_flight + second_partition + upcast,
        ..Held::default()
    };

    if is_offloaded {
        let staging = costs.weight * counts.largest_trained;
        let accumulates_on_host = !is_stage_1 && costs.accumulates && !in_fp32_buffer && costs.master == FP32;
        let copies = if accumulates_on_host { 2.0 } else { 1.0 };
        let host = (costs.states() + costs.master + copies * costs.weight) * counts.share + staging;
        return Held { buckets: held.buckets + staging + norm, step: staging, host, ..held };
    }
    let flattened = if in_fp32_buffer { 0.0 } else { partition };
    let step = [
        partition + norm,
        partition + flattened + costs.upcast(reduced) * counts.share,
        (1.0 + costs.temporaries) * costs.master * counts.share,
    ];
    Held {
        optimizer_states: costs.states() * counts.share,
        step: step.into_iter().fold(gradients, f64::max) - gradients,
        ..held
    }
}

fn stage_3(zero: &Zero, offload: &Offload, costs: &Costs, counts: &Counts, parameters: &Parameters) -> Held {
    let weights_share = (counts.total / costs.shards).ceil();
    let (weights, host_weights) = match offload.parameters {
        Device::None => (weights_share, 0.0),
        Device::Cpu => (0.0, weights_share),
        Device::Nvme => (
            0.0,
            weights_share.min(offload.parameters_on_host)
                + offload.parameter_buffers * offload.parameter_buffer_size,
        ),
    };
    let secondary =
        if zero.secondary_group > 1.0 { (counts.total / zero.secondary_group).ceil() } else { 0.0 };

    let filled = zero.reduce_bucket.min(counts.trained);
    let bucket = costs.communication * if zero.has_contiguous_bucket { zero.reduce_bucket } else { filled };
    // Reduce-scatter works on a rearranged copy, and the one before it may still be in flight.
    let in_flight = 2.0 * filled * costs.communication;

    let (persistent, gathered) = gathered(zero, parameters);
    let largest_share = (counts.largest_trained / costs.shards).ceil();
    let sub_group = counts.share.min(zero.sub_group + largest_share);
    let update =
        (costs.accumulator + costs.upcast(costs.accumulator)).max((1.0 + costs.temporaries) * costs.master);
    let between_passes = costs.weight * persistent + if zero.has_contiguous_bucket { bucket } else { 0.0 };
    // An offloaded gradient comes back to the GPU to be added to, and to have its norm taken.
    let is_offloaded = offload.optimizer != Device::None;
    let staging = if is_offloaded { (costs.accumulator + NORM_WIDTH) * largest_share } else { 0.0 };
    let held = Held {
        weights: costs.weight * (weights + secondary),
        buckets: bucket + in_flight + staging,
        gathered_parameters: costs.weight * gathered,
        step: between_passes,
        host: costs.weight * host_weights,
        ..Held::default()
    };

    let gradients = costs.accumulator * counts.share;
    let with_master_gradients = (costs.states() + costs.master) * counts.share;
    match offload.optimizer {
        Device::None => {
            let is_aliased = zero.shares_master_weights
                && costs.master == costs.weight
                && offload.parameters == Device::None;
            let states = costs.states() - if is_aliased { costs.master } else { 0.0 };
            let step = held.step + (update * sub_group).max(NORM_WIDTH * largest_share);
            Held { gradients, optimizer_states: states * counts.share, step, ..held }
        }
        Device::Cpu => Held {
            optimizer_states: (1.0 - offload.optimizer_share) * with_master_gradients,
            host: held.host + gradients + offload.optimizer_share * with_master_gradients,
            ..held
        },
        Device::Nvme => Held {
            host: held.host + gradients + offload.optimizer_buffers * costs.master * sub_group,
            ..held
        },
    }
}

/// The parameters that ZeRO-3 never releases, and the most that are whole at once.
fn gathered(zero: &Zero, parameters: &Parameters) -> (f64, f64) {
    let small = parameters.tensors.iter().filter(|tensors| tensors.size as f64 <= zero.largest_persistent);
    let persistent =
        (small.map(|tensors| tensors.size * tensors.copies).sum::<u64>() as f64).min(zero.most_persistent);
    let (total, largest) = (parameters.total as f64, parameters.largest as f64);
    // Every module that runs prefetches another bucket, so prefetching runs ahead until it meets its limit.
    let prefetched = if zero.prefetch_bucket > 0.0 { zero.most_live } else { 0.0 };
    // The last layers stay for the backward pass, which is as far away again as the end of the forward pass.
    let kept = zero.reuse_distance / 2.0;
    let whole = (persistent + prefetched.max(kept) + largest).min(total);
    let arriving = (zero.prefetch_bucket.min(zero.most_live) + largest).min(total);
    (persistent, whole + arriving)
}
