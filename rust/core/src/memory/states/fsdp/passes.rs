//! The moments of the two passes at which FSDP can be fullest.

use super::Rank;
use crate::memory::activations::{Phase, Place};
use crate::memory::states::Moment;
use crate::memory::states::inventory::Part;

/// The bytes of one unit.
#[derive(Clone, Copy, Default)]
struct Unit {
    gathered: f64,
    /// Its whole gradients.
    gradients: f64,
    /// What a backward pass leaves of them on the GPU, beyond the lasting gradients.
    reduced: f64,
}

pub(super) struct Passes<'a> {
    rank: &'a Rank<'a>,
    outer: Unit,
    embedding: Unit,
    head: Unit,
    /// The largest layer, and all of them together.
    layer: Unit,
    layers: Unit,
    is_second: bool,
    reshards: bool,
    /// Whether the backward pass gathers the next unit while one runs.
    prefetches: bool,
    /// Whether a new gradient is added to one that has piled up, as by FSDP 2. Otherwise it waits for its unit's end.
    adds: bool,
}

fn when(applies: bool, bytes: f64) -> f64 {
    if applies { bytes } else { 0.0 }
}

impl Unit {
    fn of(part: Part, rank: &Rank) -> Self {
        let dtypes = &rank.run.dtypes;
        let is_copied = rank.fsdp.version == 2
            || rank.shards > 1.0
            || rank.is_offloaded
            || part.in_use(dtypes) != part.stored(dtypes);
        let stays = !rank.is_offloaded && !rank.run.accumulates();
        Self {
            gathered: when(is_copied, part.in_use(dtypes)),
            gradients: dtypes.trained_in_use * part.trained,
            reduced: when(stays, dtypes.trained * part.trained / rank.shards),
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            gathered: self.gathered.max(other.gathered),
            gradients: self.gradients.max(other.gradients),
            reduced: self.reduced.max(other.reduced),
        }
    }
}

impl<'a> Passes<'a> {
    pub fn of(rank: &'a Rank<'a>) -> Self {
        let Rank { run, fsdp, units, .. } = rank;
        let unit = |part| Unit::of(part, rank);
        let is_second = fsdp.version == 2;
        let reshards = fsdp.reshards_after_forward || !is_second && rank.shards == 1.0;
        Self {
            rank,
            outer: unit(rank.flattened(units.outer)),
            embedding: unit(units.embedding),
            head: unit(units.head),
            layer: units.makes.iter().map(|(part, _)| unit(*part)).fold(Unit::default(), Unit::max),
            layers: unit(units.layers),
            is_second,
            reshards,
            // FSDP 1 cannot prefetch a layer that ran without gradients, as under a checkpoint from outside.
            prefetches: reshards && (is_second || fsdp.prefetches_backward && run.outer_checkpoint == 0.0),
            adds: rank.piles_up && is_second,
        }
    }

    pub fn moments(&self) -> Vec<Moment> {
        let mut moments = Vec::new();
        for phase in self.rank.run.phases {
            match phase.place {
                Place::Forward => moments.extend(self.forward(phase)),
                Place::Loss => moments.push(self.loss(phase)),
                Place::LossBackward => moments.extend(self.loss_backward(phase)),
                Place::Layer { passed } => moments.extend(self.layer_backward(phase, passed)),
                Place::EmbeddingBackward => moments.extend(self.embedding_backward(phase)),
            }
        }
        moments
    }

    /// What is whole at the end of the forward pass, apart from the output layer.
    fn unsharded(&self) -> f64 {
        self.outer.gathered + when(!self.reshards, self.layers.gathered + self.embedding.gathered)
    }

    fn peak(&self, phase: &Phase) -> f64 {
        if self.adds { phase.peak } else { phase.peak_with_gradients }
    }

    /// FSDP 2 gathers a unit into a buffer, and keeps that until it has copied the next unit out of its own.
    fn forward(&self, phase: &Phase) -> [Moment; 3] {
        let (unsharded, layer) = (self.unsharded(), self.layer.gathered);
        let running = unsharded + when(self.reshards, layer);
        let has_second = self.is_second || self.reshards && self.rank.fsdp.prefetches_forward;
        // The backward pass leaves the last layer with as much as the forward pass had when it came to it.
        let last = self.rank.run.phases.iter().find(|phase| phase.place == Place::Layer { passed: 0 });
        [
            Moment { gathered: running + when(has_second, layer), rest: phase.peak },
            Moment {
                gathered: running + when(self.is_second, 2.0 * layer),
                rest: last.map_or(0.0, |last| last.left),
            },
            Moment {
                gathered: unsharded + when(self.is_second, layer + 2.0 * self.head.gathered),
                rest: phase.left,
            },
        ]
    }

    fn loss(&self, phase: &Phase) -> Moment {
        let buffer = if self.head.gathered > 0.0 { self.head.gathered } else { self.layer.gathered };
        Moment {
            gathered: self.unsharded() + self.head.gathered + when(self.is_second, buffer),
            rest: phase.peak,
        }
    }

    fn loss_backward(&self, phase: &Phase) -> [Moment; 2] {
        let others = self.unsharded() + when(self.prefetches, self.layer.gathered);
        [
            Moment { gathered: others + self.head.gathered, rest: self.peak(phase) },
            Moment { gathered: others, rest: phase.left + self.waiting(0.0) + self.reducing(self.head) },
        ]
    }

    fn layer_backward(&self, phase: &Phase, passed: u64) -> [Moment; 3] {
        let (run, layer) = (self.rank.run, self.layer);
        let is_last = passed + 1 == run.layers();
        let next = when(self.prefetches, if is_last { self.embedding.gathered } else { layer.gathered });
        // Without resharding, a layer is freed after its backward pass. FSDP 1 does so only when it reduces.
        let is_freed = !self.reshards && (self.is_second || !self.rank.piles_up);
        let freed = when(is_freed, self.layers.gathered * passed as f64 / run.layers() as f64);
        let others = self.unsharded() - freed + next - when(!self.reshards, layer.gathered);
        let earlier = self.head.reduced + self.layers.reduced * run.progress(passed) + self.stranded(passed);
        let (before, after) = (self.waiting(run.progress(passed)), self.waiting(run.progress(passed + 1)));
        let sent = self.sent(passed);
        // FSDP 1 frees a frozen layer only once the one before it has been gathered.
        let overlaps = !self.is_second && self.reshards && self.frozen_among(passed + 1) > 0;
        let overlap = when(overlaps && !is_last && run.outer_checkpoint == 0.0, 2.0 * layer.gathered);
        [
            Moment { gathered: others + layer.gathered, rest: earlier + before + sent + self.peak(phase) },
            Moment { gathered: others, rest: earlier + after + phase.left + self.reducing(layer) },
            Moment { gathered: others + overlap, rest: earlier + after + phase.left },
        ]
    }

    fn embedding_backward(&self, phase: &Phase) -> [Moment; 2] {
        let Self { outer, embedding, .. } = *self;
        let kept = when(!self.reshards && !self.is_second && self.rank.piles_up, self.layers.gathered);
        let earlier = self.head.reduced + self.layers.reduced + self.stranded(self.rank.run.layers());
        let own =
            when(embedding.gathered > 0.0, outer.gathered + self.waiting(1.0) + self.reducing(embedding));
        // FSDP 2 reduces both when the pass is over, the outer unit first.
        let beside =
            if self.is_second { embedding.gathered + embedding.gradients } else { embedding.reduced };
        [
            Moment {
                gathered: kept + outer.gathered + embedding.gathered,
                rest: earlier + self.waiting(1.0) + self.sent(self.rank.run.layers()) + self.peak(phase),
            },
            Moment { gathered: kept, rest: earlier + phase.left + own.max(beside + self.reducing(outer)) },
        ]
    }

    /// The gradients that wait in the outer unit once the backward pass has made this share of the layers'.
    fn waiting(&self, progress: f64) -> f64 {
        let units = &self.rank.units;
        let elements = units.outer_head.trained + units.outer_layers.trained * progress;
        when(!self.adds, self.rank.run.dtypes.trained_in_use * elements)
    }

    /// FSDP 2 keeps the buffer in which it sent a unit's gradients until it needs the next.
    fn sent(&self, passed: u64) -> f64 {
        let unit = if passed == 0 || self.layer.gradients == 0.0 { self.head } else { self.layer };
        when(self.is_second && !self.adds, unit.gradients)
    }

    /// The most that a unit takes while its gradients are joined into one tensor, reduced, and cast.
    fn reducing(&self, unit: Unit) -> f64 {
        let dtypes = &self.rank.run.dtypes;
        let cast = when(dtypes.trained != dtypes.trained_in_use, dtypes.trained / dtypes.trained_in_use);
        // FSDP 1 joins them while the weights are still whole.
        let joining = 2.0 * unit.gradients + when(!self.is_second, unit.gathered);
        let sending = unit.gradients * (1.0 + (1.0 + cast) / self.rank.shards);
        joining.max(sending) - when(self.adds, unit.gradients)
    }

    /// The layers with frozen weights among the first so many of the backward pass.
    fn frozen_among(&self, passed: u64) -> u64 {
        let run = self.rank.run;
        let trained = run.layers().saturating_sub(run.training.frozen.layers);
        passed.saturating_sub(if run.training.adapters.is_some() { 0 } else { trained })
    }

    /// FSDP 1 frees a frozen layer through a hook on its input. Under a checkpoint from outside that input is a leaf,
    /// which the hook keeps alive with its gradient until the backward pass is over.
    fn stranded(&self, passed: u64) -> f64 {
        when(!self.is_second, 2.0 * self.rank.run.outer_checkpoint * self.frozen_among(passed) as f64)
    }
}
