//! Configs that need more memory than the GPU has.

use super::prelude::*;
use crate::memory::Budget;

rule! {
    /// By the memory estimate, the run does not fit the GPU.
    ///
    /// This rule runs when you give a model, a sequence length and a GPU size. It is a warning because the estimate
    /// includes allowances; docs/plan.md says which. Whatever the config leaves open is taken at its cheapest.
    "will-not-fit", Special
}

pub(in crate::check) fn check(s: &Settings, budget: &Budget, out: &mut Findings) {
    let Some(overflow) = budget.overflow(s) else { return };
    let id = if overflow.activations > overflow.excess() { keys::MICRO_BATCH } else { keys::STAGE };
    out.warning(|| s.about(id, overflow.to_string()));
}
