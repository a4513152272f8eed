//! What DeepSpeed's optimizers allocate on one rank.

use super::inventory::Part;
use super::moments::{Layout, Moments};
use super::{FP32, Held, Run, pinned, width};
use crate::error::{Error, Result};
use crate::training::{Device, Offload, Optimizer, Storage, Training, Zero};

/// DeepSpeed takes each gradient's norm in double precision.
const NORM_WIDTH: f64 = 8.0;
/// Without ZeRO, gradients are reduced in buckets of this many elements, whatever the config says.
const PLAIN_BUCKET: f64 = 5e8;

/// Parameter counts, in elements. Quantized weights count as the elements of the model's dtype that hold them.
struct Counts {
    total: f64,
    trained: f64,
    /// One rank's share of the trained parameters.
    share: f64,
    largest: f64,
    largest_trained: f64,
}

/// A [`Training`] as factors. The first six are bytes for each element.
struct Costs {
    weight: f64,
    accumulator: f64,
    communication: f64,
    master: f64,
    moments: f64,
    temporaries: f64,
    flattens_gradients: bool,
    shards: f64,
    accumulates: bool,
}

impl Costs {
    /// The bytes of the master weight and the moments of one parameter.
    fn states(&self) -> f64 {
        self.master + self.moments
    }

    /// The bytes for each gradient in flight: a flat copy, and a cast of it if the types differ.
    fn sent(&self, width: f64) -> f64 {
        if width == self.communication { width } else { width + self.communication }
    }

    /// The bytes that casting a gradient to the master weights' type takes.
    fn upcast(&self, width: f64) -> f64 {
        if width == self.master { 0.0 } else { self.master }
    }
}

pub(super) fn held(run: &Run, zero: &Zero) -> Result<Held> {
    let Training { precision, offload, quantization, .. } = run.training;
    // Accelerate puts DeepSpeed's own Adam in the place of an optimizer that cannot run on the host.
    let is_replaced =
        offload.optimizer != Device::None && run.training.optimizer.storage != Storage::LikeWeights;
    let optimizer = if is_replaced { Optimizer::ADAM } else { run.training.optimizer };
    let moments = Moments { optimizer, parameters: run.parameters, layout: Layout::Flat };
    // Only ZeRO's own optimizers can keep their states in 16 bits.
    let is_own = zero.stage > 0 && !zero.keeps_whole_fp32_gradients;
    let [master, moment] =
        [precision.master_weights, precision.moments].map(|dtype| if is_own { width(dtype) } else { FP32 });
    let costs = Costs {
        weight: width(precision.weights),
        accumulator: width(precision.accumulation),
        communication: width(precision.communication),
        master,
        moments: moments.on_gpu(moment),
        temporaries: moments.temporaries(master, 1.0),
        flattens_gradients: optimizer.flattens_gradients,
        shards: if zero.shard_group >= 1.0 { zero.shard_group.min(run.processes()) } else { run.processes() },
        accumulates: run.accumulates(),
    };
    let model = Part::whole(run.parameters, *quantization);
    let elements = |part: Part| part.stored(&run.dtypes) / costs.weight;
    let sizes = run
        .parameters
        .tensors
        .iter()
        .map(|each| elements(Part::of(each, *quantization)) / each.copies as f64);
    let counts = Counts {
        total: elements(model),
        trained: model.trained,
        share: (model.trained / costs.shards).ceil(),
        largest: sizes.fold(0.0, f64::max),
        largest_trained: run.parameters.largest_trainable as f64,
    };
    let held = match zero.stage {
        _ if zero.keeps_whole_fp32_gradients => bf16(&costs, &counts),
        0 => stage_0(&costs, &counts),
        1 | 2 => stage_1_or_2(zero, offload, &costs, &counts),
        _ => stage_3(run, zero, &costs, &counts)?,
    };
    let paged =
        (moments.bytes(moment) - costs.moments) * if zero.stage > 0 { counts.share } else { counts.trained };
    // DeepSpeed's autocast is not measured, so it is counted as fp32 with a cast of every weight.
    let casts = if precision.autocast.is_some() { 2.0 * counts.total } else { 0.0 };
    Ok(Held {
        weights: held.weights + model.scales,
        gathered_parameters: held.gathered_parameters + casts,
        host: held.host + paged,
        ..held
    })
}

fn stage_0(costs: &Costs, counts: &Counts) -> Held {
    let master = if costs.weight < FP32 { FP32 } else { 0.0 };
    // FusedAdam gets its fp32 gradients as one tensor, flattened from a list of them.
    let gradient_copies = if costs.flattens_gradients { 2.0 } else { 1.0 };
    Held {
        weights: costs.weight * counts.total,
        gradients: costs.weight * counts.trained,
        optimizer_states: (master + costs.moments) * counts.trained,
        buckets: (PLAIN_BUCKET + counts.largest_trained).min(counts.trained) * costs.sent(costs.weight),
        step: (gradient_copies * master + costs.temporaries) * counts.trained,
        ..Held::default()
    }
}

fn bf16(costs: &Costs, counts: &Counts) -> Held {
    // The accumulated gradients are one tensor, which is cast whole.
    let cast = if costs.communication < FP32 { costs.communication } else { 0.0 };
    Held {
        weights: costs.weight * counts.total,
        gradients: (costs.weight + FP32) * counts.trained,
        optimizer_states: costs.states() * counts.share,
        buckets: cast * counts.trained,
        step: (costs.temporaries * counts.share).max(NORM_WIDTH * counts.largest_trained),
        ..Held::default()
    }
}

/// The host memory of one of the offloaded optimizer's buffers.
fn on_host(offload: &Offload, bytes: f64) -> f64 {
    if offload.pins_optimizer { pinned(bytes) } else { bytes }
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
        let buffer = |width: f64| on_host(offload, width * counts.share);
        // The master weights, their gradients, and 16-bit copies on their way to and from the GPU.
        let buffers = 2.0 * buffer(costs.master) + copies * buffer(costs.weight) + on_host(offload, staging);
        let host = costs.moments * counts.share + buffers;
        return Held { buckets: held.buckets + staging + norm, step: staging, host, ..held };
    }
    let flattened = if in_fp32_buffer { 0.0 } else { partition };
    let step = [
        partition + norm,
        partition + flattened + costs.upcast(reduced) * counts.share,
        (costs.master + costs.temporaries) * counts.share,
    ];
    Held {
        optimizer_states: costs.states() * counts.share,
        step: step.into_iter().fold(gradients, f64::max) - gradients,
        ..held
    }
}

fn stage_3(run: &Run, zero: &Zero, costs: &Costs, counts: &Counts) -> Result<Held> {
    let offload = &run.training.offload;
    let (weights, host_weights) = weights_at_stage_3(run, costs, counts)?;
    let secondary =
        if zero.secondary_group > 1.0 { (counts.total / zero.secondary_group).ceil() } else { 0.0 };

    let filled = zero.reduce_bucket.min(counts.trained);
    let bucket = costs.communication * if zero.has_contiguous_bucket { zero.reduce_bucket } else { filled };
    // Reduce-scatter works on a rearranged copy, and the one before it may still be in flight.
    let in_flight = 2.0 * filled * costs.communication;

    let (persistent, gathered) = gathered(run, zero, counts);
    let largest_share = (counts.largest_trained / costs.shards).ceil();
    let sub_group = counts.share.min(zero.sub_group + largest_share);
    let update = (costs.accumulator + costs.upcast(costs.accumulator)).max(costs.master + costs.temporaries);
    let between_passes = costs.weight * persistent + if zero.has_contiguous_bucket { bucket } else { 0.0 };
    // An offloaded gradient comes back to the GPU to be added to, and to have its norm taken.
    let is_offloaded = offload.optimizer != Device::None;
    let staging = if is_offloaded { (costs.accumulator + NORM_WIDTH) * largest_share } else { 0.0 };
    let held = Held {
        weights: weights + costs.weight * secondary,
        buckets: bucket + in_flight + staging,
        gathered_parameters: costs.weight * gathered,
        step: between_passes,
        host: host_weights,
        ..Held::default()
    };

    let gradients = costs.accumulator * counts.share;
    Ok(match offload.optimizer {
        Device::None => {
            let is_aliased = zero.shares_master_weights
                && costs.master == costs.weight
                && offload.parameters == Device::None;
            let states = costs.states() - if is_aliased { costs.master } else { 0.0 };
            let step = held.step + (update * sub_group).max(NORM_WIDTH * largest_share);
            Held { gradients, optimizer_states: states * counts.share, step, ..held }
        }
        Device::Cpu => {
            let size = zero.sub_group.clamp(1.0, counts.share.max(1.0));
            let (whole, last) = ((counts.share / size).floor(), counts.share % size);
            // Whole sub-groups stay on the GPU, the first ones. A further parameter group is one more, next to empty.
            let groups = whole + f64::from(last > 0.0) + offload.further_groups;
            let staying = ((1.0 - offload.optimizer_share) * groups).floor();
            let on_gpu = (staying * size).min(counts.share);
            let buffer = |elements: f64| on_host(offload, costs.master * elements);
            let masters =
                (whole - staying).max(0.0) * buffer(size) + if staying > whole { 0.0 } else { buffer(last) };
            let states = 2.0 * masters + costs.moments * (counts.share - on_gpu);
            Held {
                optimizer_states: (costs.states() + costs.master) * on_gpu,
                host: held.host + on_host(offload, gradients) + states,
                ..held
            }
        }
        Device::Nvme => Held {
            host: held.host
                + on_host(offload, gradients)
                + offload.optimizer_buffers * costs.master * sub_group,
            ..held
        },
    })
}

/// The bytes of a rank's weights at stage 3: on the GPU, and on the host.
fn weights_at_stage_3(run: &Run, costs: &Costs, counts: &Counts) -> Result<(f64, f64)> {
    let offload = &run.training.offload;
    let share = (counts.total / costs.shards).ceil();
    // The trained weights lie in one buffer, which is page-locked whatever the config says.
    let flat = |most: f64| pinned(costs.weight * counts.share.min(most));
    match offload.parameters {
        Device::None => Ok((costs.weight * share, 0.0)),
        Device::Cpu => {
            let frozen = run.parameters.tensors.iter().filter(|each| !each.is_trained).map(|each| {
                let copies = each.copies as f64;
                let one =
                    Part::of(each, run.training.quantization).stored(&run.dtypes) / copies / costs.shards;
                copies * if offload.pins_parameters { pinned(one) } else { one }
            });
            Ok((0.0, flat(f64::MAX) + frozen.sum::<f64>()))
        }
        Device::Nvme => {
            let (shard, buffer) = ((counts.largest / costs.shards).ceil(), offload.parameter_buffer_size);
            if shard > buffer {
                let cause = format!(
                    "DeepSpeed stops, since {buffer} is less than the {shard} elements of a rank's largest shard"
                );
                return Err(Error::config("zero_optimization.offload_param.buffer_size", cause));
            }
            let buffers = costs.weight * offload.parameter_buffers * buffer;
            let kept = flat(offload.parameters_on_host);
            Ok(if offload.has_buffers_on_gpu { (buffers, kept) } else { (0.0, kept + buffers) })
        }
    }
}

/// The parameters that ZeRO-3 never releases, and the most that are whole at once.
fn gathered(run: &Run, zero: &Zero, counts: &Counts) -> (f64, f64) {
    let small =
        run.parameters.tensors.iter().filter(|tensors| tensors.size as f64 <= zero.largest_persistent);
    let persistent =
        (small.map(|tensors| tensors.size * tensors.copies).sum::<u64>() as f64).min(zero.most_persistent);
    let (total, largest) = (counts.total, counts.largest);
    // Every module that runs prefetches another bucket, so prefetching runs ahead until it meets its limit.
    let prefetched = if zero.prefetch_bucket > 0.0 { zero.most_live } else { 0.0 };
    // The last layers stay for the backward pass, which is as far away again as the end of the forward pass.
    let kept = zero.reuse_distance / 2.0;
    let whole = (persistent + prefetched.max(kept) + largest).min(total);
    let arriving = (zero.prefetch_bucket.min(zero.most_live) + largest).min(total);
    (persistent, whole + arriving)
}
