//! What DeepSpeed's optimizers allocate on one rank.

use super::engine::{Engine, FP32, Offload, Wrapper};
use super::workload::Parameters;

/// DeepSpeed takes each gradient's norm in double precision.
const NORM_WIDTH: f64 = 8.0;
/// Without ZeRO, gradients are reduced in buckets of this many elements, whatever the config says.
const PLAIN_BUCKET: f64 = 5e8;

/// Bytes. All but `host` are on the GPU.
#[derive(Default)]
pub(super) struct Held {
    pub weights: f64,
    pub gradients: f64,
    pub optimizer_states: f64,
    /// What reducing the gradients takes during the backward pass.
    pub buckets: f64,
    pub gathered_parameters: f64,
    /// What the optimizer step takes on top of the model states.
    pub step: f64,
    pub host: f64,
}

/// Parameter counts, in elements.
struct Counts {
    total: f64,
    trained: f64,
    /// One rank's share of the trained parameters.
    share: f64,
    largest_trained: f64,
}

pub(super) fn held(engine: &Engine, parameters: &Parameters) -> Held {
    let trained = parameters.trainable as f64;
    let counts = Counts {
        total: parameters.total as f64,
        trained,
        share: (trained / engine.shards).ceil(),
        largest_trained: parameters.largest_trainable as f64,
    };
    match engine.wrapper {
        Wrapper::Replicated => replicated(engine, &counts),
        Wrapper::Bf16 => bf16(engine, &counts),
        Wrapper::Stage1 | Wrapper::Stage2 => stage_1_or_2(engine, &counts),
        Wrapper::Stage3 => stage_3(engine, &counts, parameters),
    }
}

fn replicated(engine: &Engine, counts: &Counts) -> Held {
    let master = if engine.weight < FP32 { FP32 } else { 0.0 };
    // FusedAdam gets its fp32 gradients as one tensor, flattened from a list of them.
    let gradient_copies = if engine.optimizer.is_fused_adam { 2.0 } else { 1.0 };
    Held {
        weights: engine.weight * counts.total,
        gradients: engine.weight * counts.trained,
        optimizer_states: (master + engine.optimizer.moments * FP32) * counts.trained,
        buckets: (PLAIN_BUCKET + counts.largest_trained).min(counts.trained) * engine.sent(engine.weight),
        step: (gradient_copies * master + engine.optimizer.temporaries * FP32) * counts.trained,
        ..Held::default()
    }
}

fn bf16(engine: &Engine, counts: &Counts) -> Held {
    // The accumulated gradients are one tensor, which is cast whole.
    let cast = if engine.communication < FP32 { engine.communication } else { 0.0 };
    Held {
        weights: engine.weight * counts.total,
        gradients: (engine.weight + FP32) * counts.trained,
        optimizer_states: (1.0 + engine.optimizer.moments) * FP32 * counts.share,
        buckets: cast * counts.trained,
        step: (engine.optimizer.temporaries * FP32 * counts.share).max(NORM_WIDTH * counts.largest_trained),
        ..Held::default()
    }
}

fn stage_1_or_2(engine: &Engine, counts: &Counts) -> Held {
    let is_stage_1 = engine.wrapper == Wrapper::Stage1;
    let is_offloaded = engine.optimizer_offload != Offload::None;
    let local = if is_stage_1 { engine.accumulator } else { engine.weight };
    let in_fp32_buffer =
        engine.accumulator == FP32 && engine.weight < FP32 && engine.has_fp32_gradient_buffer;
    let reduced = if in_fp32_buffer { FP32 } else { engine.weight };
    let partition = if is_offloaded && !in_fp32_buffer { 0.0 } else { reduced * counts.share };
    let gradients = if is_stage_1 { local * counts.trained } else { partition };

    let filled = engine.reduce_bucket.min(counts.trained);
    let bucket = if engine.contiguous_gradients { engine.reduce_bucket } else { filled };
    let buffers = if engine.overlap_comm { 2.0 } else { 1.0 };
    let in_flight = if counts.largest_trained > engine.reduce_bucket {
        // A gradient that is too large for the bucket waits beside it until the next one arrives.
        counts.largest_trained * (engine.sent(local) + if is_stage_1 { 0.0 } else { local })
    } else {
        // At stage 1, what moves into the bucket was counted among the gradients.
        filled * (engine.sent(local) - if is_stage_1 { local } else { 0.0 })
    };
    // A backward pass fills a new partition, and only then adds it to the accumulated one.
    let second_partition =
        if is_stage_1 || (engine.accumulates && !in_fp32_buffer) { partition } else { 0.0 };
    let upcast = if in_fp32_buffer { FP32 * counts.largest_trained } else { 0.0 };
    let norm = NORM_WIDTH * counts.largest_trained.min(counts.share);
    let held = Held {
        weights: engine.weight * counts.total,
        gradients,
        buckets: buffers * bucket * local + in_flight + second_partition + upcast,
        ..Held::default()
    };

    if is_offloaded {
        let staging = engine.weight * counts.largest_trained;
        let accumulates_on_host =
            !is_stage_1 && engine.accumulates && !in_fp32_buffer && engine.master == FP32;
        let copies = if accumulates_on_host { 2.0 } else { 1.0 };
        let host = (engine.states() + engine.master + copies * engine.weight) * counts.share + staging;
        return Held { buckets: held.buckets + staging + norm, step: staging, host, ..held };
    }
    let flattened = if in_fp32_buffer { 0.0 } else { partition };
    let step = [
        partition + norm,
        partition + flattened + engine.upcast(reduced) * counts.share,
        (1.0 + engine.optimizer.temporaries) * engine.master * counts.share,
    ];
    Held {
        optimizer_states: engine.states() * counts.share,
        step: step.into_iter().fold(gradients, f64::max) - gradients,
        ..held
    }
}

fn stage_3(engine: &Engine, counts: &Counts, parameters: &Parameters) -> Held {
    let weights_share = (counts.total / engine.shards).ceil();
    let (weights, host_weights) = match engine.parameter_offload {
        Offload::None => (weights_share, 0.0),
        Offload::Cpu => (0.0, weights_share),
        Offload::Nvme { buffers } => {
            (0.0, weights_share.min(engine.max_in_cpu) + buffers * engine.nvme_buffer)
        }
    };
    let secondary = if engine.hpz > 1.0 { (counts.total / engine.hpz).ceil() } else { 0.0 };

    let filled = engine.reduce_bucket.min(counts.trained);
    let bucket =
        engine.communication * if engine.contiguous_gradients { engine.reduce_bucket } else { filled };
    // Reduce-scatter works on a rearranged copy, and the one before it may still be in flight.
    let in_flight = 2.0 * filled * engine.communication;

    let (persistent, gathered) = gathered(engine, parameters);
    let largest_share = (counts.largest_trained / engine.shards).ceil();
    let sub_group = counts.share.min(engine.sub_group + largest_share);
    let update = (engine.accumulator + engine.upcast(engine.accumulator))
        .max((1.0 + engine.optimizer.temporaries) * engine.master);
    let between_passes = engine.weight * persistent + if engine.contiguous_gradients { bucket } else { 0.0 };
    // An offloaded gradient comes back to the GPU to be added to, and to have its norm taken.
    let is_offloaded = engine.optimizer_offload != Offload::None;
    let staging = if is_offloaded { (engine.accumulator + NORM_WIDTH) * largest_share } else { 0.0 };
    let held = Held {
        weights: engine.weight * (weights + secondary),
        buckets: bucket + in_flight + staging,
        gathered_parameters: engine.weight * gathered,
        step: between_passes,
        host: engine.weight * host_weights,
        ..Held::default()
    };

    let gradients = engine.accumulator * counts.share;
    let with_master_gradients = (engine.states() + engine.master) * counts.share;
    match engine.optimizer_offload {
        Offload::None => {
            let is_aliased = engine.aliases_master
                && engine.master == engine.weight
                && engine.parameter_offload == Offload::None;
            let states = engine.states() - if is_aliased { engine.master } else { 0.0 };
            let step = held.step + (update * sub_group).max(NORM_WIDTH * largest_share);
            Held { gradients, optimizer_states: states * counts.share, step, ..held }
        }
        Offload::Cpu => Held {
            optimizer_states: (1.0 - engine.offload_ratio) * with_master_gradients,
            host: held.host + gradients + engine.offload_ratio * with_master_gradients,
            ..held
        },
        Offload::Nvme { buffers } => {
            Held { host: held.host + gradients + buffers * engine.master * sub_group, ..held }
        }
    }
}

/// The parameters that ZeRO-3 never releases, and the most that are whole at once.
fn gathered(engine: &Engine, parameters: &Parameters) -> (f64, f64) {
    let small =
        parameters.tensors.iter().filter(|tensors| tensors.size as f64 <= engine.persistence_threshold);
    let persistent =
        (small.map(|tensors| tensors.size * tensors.copies).sum::<u64>() as f64).min(engine.most_persistent);
    let (total, largest) = (parameters.total as f64, parameters.largest as f64);
    // Every module that runs prefetches another bucket, so prefetching runs ahead until it meets its limit.
    let prefetched = if engine.prefetch_bucket > 0.0 { engine.max_live } else { 0.0 };
    // The last layers stay for the backward pass, which is as far away again as the end of the forward pass.
    let kept = engine.max_reuse_distance / 2.0;
    let whole = (persistent + prefetched.max(kept) + largest).min(total);
    let arriving = (engine.prefetch_bucket.min(engine.max_live) + largest).min(total);
    (persistent, whole + arriving)
}
