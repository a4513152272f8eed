//! Configs that need more memory than the GPU has.

use super::prelude::*;
use crate::memory::{Budget, format_size};

rule! {
    /// By the memory estimate, the run does not fit the GPU.
    ///
    /// This rule runs when you give a model, a sequence length and a GPU size. It is a warning because the estimate
    /// includes allowances; docs/plan.md says which. Whatever the config leaves open is taken at its cheapest.
    "will-not-fit", Special
}

pub(in crate::check) fn check(s: &Settings, budget: &Budget, out: &mut Findings) {
    let Some(overflow) = budget.overflow(s) else { return };
    let (id, cure) = if overflow.activations > overflow.excess() {
        (keys::MICRO_BATCH, "a smaller micro batch or checkpointing")
    } else {
        (keys::STAGE, "a higher ZeRO stage, offload or more GPUs")
    };
    out.warning(|| {
        let [needed, available, states, activations] =
            [overflow.needed, overflow.available, overflow.model_states, overflow.activations]
                .map(format_size);
        let about = if overflow.is_lower_bound { "at least" } else { "about" };
        let parts = format!("{states} of model states, {activations} of activations");
        s.about(id, format!("each GPU needs {about} {needed} ({parts}) and has {available}; try {cure}"))
    });
}
