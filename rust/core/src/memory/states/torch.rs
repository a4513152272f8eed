//! What torch allocates in a process that holds the whole model and its optimizer: alone, or under DDP.

use super::inventory::Part;
use super::moments::{Layout, Moments};
use super::units::Parts;
use super::{Held, Moment, Run};
use crate::memory::activations::{Phase, Place};

pub(super) fn held(run: &Run, is_replica: bool) -> Held {
    let (training, width) = (run.training, run.dtypes.trained);
    let model = Part::whole(run.parameters, training.quantization);
    let moments =
        Moments { optimizer: training.optimizer, parameters: run.parameters, layout: Layout::Whole };
    let gradients = width * model.trained;
    // DDP copies every gradient into its buckets, and keeps them for the whole run.
    let buckets = if is_replica { gradients } else { 0.0 };
    // Each step frees the gradients. Unless they accumulate, they grow again only as the activations go.
    let (lasting, growing) = if run.accumulates() { (gradients, 0.0) } else { (0.0, growing_gradients(run)) };
    Held {
        weights: model.stored(&run.dtypes) + model.scales,
        gradients: lasting,
        optimizer_states: moments.on_gpu(width) * model.trained,
        buckets: buckets + growing,
        gathered_parameters: 0.0,
        step: buckets + gradients - lasting + moments.temporaries(width, model.trained),
        host: (moments.bytes(width) - moments.on_gpu(width)) * model.trained,
    }
}

/// What the gradients that the backward pass has made so far add to the activations' peak.
fn growing_gradients(run: &Run) -> f64 {
    let parts = Parts::of(run.parameters, run.training.quantization);
    let moment = |phase: &Phase| {
        let made = match phase.place {
            Place::Layer { passed } => parts.head.trained + parts.layers.trained * run.progress(passed),
            Place::EmbeddingBackward => parts.head.trained + parts.layers.trained,
            _ => 0.0,
        };
        Moment { gathered: 0.0, rest: phase.peak_with_gradients + run.dtypes.trained * made }
    };
    run.surplus(run.phases.iter().map(moment)).1
}
