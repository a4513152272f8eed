//! What FSDP allocates on one rank, moment by moment.
//!
//! Upstream, in torch/distributed/fsdp: `_runtime_utils.py` for version 1, and `_fully_shard/_fsdp_param_group.py` for 2.

use super::inventory::Part;
use super::moments::{Layout, Moments};
use super::units::{Parts, Units};
use super::{Held, Moment, Run, pinned};
use crate::memory::activations::{Phase, Place};
use crate::training::{Device, Fsdp};

/// The bytes of one unit.
#[derive(Clone, Copy, Default)]
struct Unit {
    gathered: f64,
    /// Its whole gradients.
    gradients: f64,
    /// What a backward pass leaves of them on the GPU, beyond the lasting gradients.
    reduced: f64,
}

struct Rank<'a> {
    run: &'a Run<'a>,
    fsdp: &'a Fsdp,
    units: Units,
    shards: f64,
    is_offloaded: bool,
    /// Accelerate reduces only in the last pass of a step, so the whole gradients pile up until then.
    piles_up: bool,
}

pub(super) fn held(run: &Run, fsdp: &Fsdp) -> Held {
    let (training, dtypes) = (run.training, &run.dtypes);
    let parts = Parts::of(run.parameters, training.quantization);
    let rank = Rank {
        run,
        fsdp,
        units: Units::of(parts, fsdp, training.adapters.is_some()),
        shards: fsdp.shard_group.map_or(run.processes(), |group| run.processes().min(group as f64)),
        is_offloaded: training.offload.parameters != Device::None,
        piles_up: run.accumulates() && !fsdp.reduces_every_pass,
    };
    let model = Part::whole(run.parameters, training.quantization);
    let layout = if rank.shards > 1.0 { Layout::Sliced } else { Layout::Whole };
    let moments = Moments { optimizer: training.optimizer, parameters: run.parameters, layout };

    let share = model.trained / rank.shards;
    let flat = model + rank.flattened(rank.units.outer) + rank.units.outer * -1.0;
    let whole_gradients = if rank.piles_up { dtypes.trained_in_use * flat.trained } else { 0.0 };
    let (gathered_parameters, buckets) = run.surplus(run.phases.iter().flat_map(|phase| rank.moments(phase)));
    let held = Held {
        weights: model.scales,
        gradients: whole_gradients,
        buckets,
        gathered_parameters,
        ..Held::default()
    };
    if rank.is_offloaded {
        return Held { host: rank.on_host(model) + moments.bytes(dtypes.trained) * share, ..held };
    }
    let shard = dtypes.trained * flat.trained / rank.shards;
    let gradients = if run.accumulates() { whole_gradients.max(shard) } else { 0.0 };
    Held {
        weights: held.weights + flat.stored(dtypes) / rank.shards,
        gradients,
        optimizer_states: moments.on_gpu(dtypes.trained) * share,
        step: (shard + moments.temporaries(dtypes.trained, share) - gradients).max(0.0),
        host: (moments.bytes(dtypes.trained) - moments.on_gpu(dtypes.trained)) * share,
        ..held
    }
}

impl Rank<'_> {
    /// FSDP 1 makes one tensor of a unit, so all of it has a gradient if any of it does. Adapters are units of their own.
    fn flattened(&self, part: Part) -> Part {
        let is_mixed = self.fsdp.version == 1 && self.run.training.adapters.is_none() && part.trained > 0.0;
        if is_mixed { Part { trained: part.trained + part.frozen, frozen: 0.0, ..part } } else { part }
    }

    fn unit(&self, part: Part) -> Unit {
        let (part, dtypes) = (self.flattened(part), &self.run.dtypes);
        let is_copied = self.fsdp.version == 2
            || self.shards > 1.0
            || self.is_offloaded
            || part.in_use(dtypes) != part.stored(dtypes);
        let stays = !self.is_offloaded && !self.run.accumulates();
        Unit {
            gathered: if is_copied { part.in_use(dtypes) } else { 0.0 },
            gradients: dtypes.trained_in_use * part.trained,
            reduced: if stays { dtypes.trained * part.trained / self.shards } else { 0.0 },
        }
    }

    /// The most that a unit takes while its gradients are joined into one tensor, reduced, and cast.
    fn reducing(&self, unit: Unit) -> f64 {
        let dtypes = &self.run.dtypes;
        let shard = unit.gradients / self.shards;
        let cast = if dtypes.trained == dtypes.trained_in_use {
            0.0
        } else {
            dtypes.trained / dtypes.trained_in_use
        };
        let is_first = self.fsdp.version == 1;
        // FSDP 1 joins them while the weights are still whole.
        let joining = 2.0 * unit.gradients + if is_first { unit.gathered } else { 0.0 };
        let counted = if self.piles_up && !is_first { unit.gradients } else { 0.0 };
        joining.max(unit.gradients + (1.0 + cast) * shard) - counted
    }

    /// The two moments of a phase that can be the fullest: its own peak, and its end, where a unit is reduced.
    fn moments(&self, phase: &Phase) -> [Moment; 2] {
        let Self { run, fsdp, units, .. } = self;
        let [outer, embedding, head, layers] =
            [units.outer, units.embedding, units.head, units.layers].map(|part| self.unit(part));
        let layer = units.makes.iter().map(|(part, _)| self.unit(*part)).fold(Unit::default(), |a, b| Unit {
            gathered: a.gathered.max(b.gathered),
            gradients: a.gradients.max(b.gradients),
            reduced: a.reduced.max(b.reduced),
        });
        let is_second = fsdp.version == 2;
        let reshards = fsdp.reshards_after_forward || !is_second && self.shards == 1.0;
        let when = |applies: bool, bytes: f64| if applies { bytes } else { 0.0 };
        // FSDP 1 cannot prefetch a layer that was run without gradients, as under a checkpoint from outside.
        let prefetches = is_second || fsdp.prefetches_backward && run.outer_checkpoint == 0.0;
        let next = when(reshards && prefetches, layer.gathered);
        let unsharded = outer.gathered + when(!reshards, layers.gathered + embedding.gathered);
        // FSDP 2 adds to the gradients that have piled up. Otherwise a unit's gradients wait for its end.
        let adds = self.piles_up && is_second;
        let peak = if adds { phase.peak } else { phase.peak_with_gradients };
        let waiting = |progress: f64| {
            let elements = units.outer_head.trained + units.outer_layers.trained * progress;
            when(!adds, run.dtypes.trained_in_use * elements)
        };

        match phase.place {
            Place::Forward => {
                // FSDP 2 gathers into a buffer, which it keeps until the next unit is copied out of its own.
                let second = is_second || reshards && fsdp.prefetches_forward;
                let gathered = unsharded + when(reshards, layer.gathered) + when(second, layer.gathered);
                [Moment { gathered, rest: peak }; 2]
            }
            Place::Loss => {
                let buffer = if head.gathered > 0.0 { head.gathered } else { layer.gathered };
                [Moment { gathered: unsharded + head.gathered + when(is_second, buffer), rest: peak }; 2]
            }
            Place::LossBackward => [
                Moment { gathered: unsharded + head.gathered + next, rest: peak },
                Moment { gathered: unsharded + next, rest: phase.left + waiting(0.0) + self.reducing(head) },
            ],
            Place::Layer { passed } => {
                let is_last = passed + 1 == run.layers();
                let next = if is_last { when(reshards && prefetches, embedding.gathered) } else { next };
                // Without resharding, a layer is freed after its backward pass. FSDP 1 does so only when it reduces.
                let is_freed = !reshards && (is_second || !self.piles_up);
                let freed = when(is_freed, layers.gathered * passed as f64 / run.layers() as f64);
                let others = unsharded - freed + next - when(!reshards, layer.gathered);
                let progress = run.progress(passed);
                let earlier =
                    waiting(progress) + head.reduced + layers.reduced * progress + self.stranded(passed);
                // FSDP 2 keeps the buffer that it last sent until it needs the next.
                let sent = if passed == 0 { head.gradients } else { layer.gradients };
                let own =
                    when(!adds, run.dtypes.trained_in_use * units.outer_layers.trained / run.layers() as f64);
                [
                    Moment {
                        gathered: others + layer.gathered,
                        rest: earlier + peak + when(is_second && !adds, sent),
                    },
                    Moment { gathered: others, rest: earlier + own + phase.left + self.reducing(layer) },
                ]
            }
            Place::EmbeddingBackward => {
                let kept = when(!reshards && !is_second && self.piles_up, layers.gathered);
                let earlier = head.reduced + layers.reduced + self.stranded(run.layers());
                let sent = when(is_second && !adds, layer.gradients);
                let last = match embedding.gathered > 0.0 {
                    true => (outer.gathered + waiting(1.0) + self.reducing(embedding))
                        .max(embedding.reduced + self.reducing(outer)),
                    false => self.reducing(outer),
                };
                [
                    Moment {
                        gathered: kept + outer.gathered + embedding.gathered,
                        rest: earlier + waiting(1.0) + sent + peak,
                    },
                    Moment { gathered: kept, rest: earlier + phase.left + last },
                ]
            }
        }
    }

    /// FSDP 1 frees a frozen layer through a hook on its input. Under a checkpoint from outside that input is a leaf, which
    /// the hook keeps alive with its gradient until the backward pass is over.
    fn stranded(&self, passed: u64) -> f64 {
        let training = self.run.training;
        let trained =
            if training.adapters.is_some() { 0 } else { self.run.layers() - training.frozen.layers };
        let frozen = if self.fsdp.version == 1 { passed.saturating_sub(trained) } else { 0 };
        2.0 * self.run.outer_checkpoint * frozen as f64
    }

    /// The shards of the weights and their gradients, which are page-locked: by FSDP 1 for each unit, frozen or not, and
    /// by FSDP 2 for each tensor.
    fn on_host(&self, model: Part) -> f64 {
        let (run, units) = (self.run, &self.units);
        let shard = |part: Part| pinned(part.stored(&run.dtypes) / self.shards);
        if run.parameters.tensors.is_empty() {
            return 2.0 * model.stored(&run.dtypes) / self.shards;
        }
        if self.fsdp.version == 1 {
            let layers: f64 = units.makes.iter().map(|(part, count)| shard(*part) * count).sum();
            return 2.0
                * (layers + shard(self.flattened(units.outer)) + shard(units.embedding) + shard(units.head));
        }
        let tensors = run.parameters.tensors.iter().map(|tensors| {
            let copies = tensors.copies as f64;
            let one = Part::of(tensors, run.training.quantization) * copies.max(1.0).recip();
            shard(one) * copies * if tensors.is_trained { 2.0 } else { 1.0 }
        });
        tensors.sum()
    }
}
