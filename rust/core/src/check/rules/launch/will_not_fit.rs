//! Configs that need more memory than the GPU has.

use crate::check::rules::prelude::*;
use crate::libraries::deepspeed::keys;

rule! {
    /// By the memory estimate, the run does not fit the GPU.
    ///
    /// This rule runs when you give a model, a sequence length and a GPU size. It is a warning because the estimate
    /// includes allowances; docs/plan.md says which. Whatever the config leaves open is taken at its cheapest.
    "will-not-fit", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let budget = options.budget.as_ref()?;
    let Some(s) = launch.deepspeed_settings() else {
        // The caller asked whether it fits, so silence would read as yes.
        let whole = launch.accelerate.as_ref()?.origin(keys::ROOT);
        out.warning(|| {
            Finding::new(
                whole,
                "whether the run fits is not known, since only DeepSpeed's memory is estimated",
            )
        });
        return None;
    };
    let overflow = budget.overflow(s)?;
    let id = if overflow.activations > overflow.excess() { keys::MICRO_BATCH } else { keys::STAGE };
    out.warning(|| s.about(id, overflow.to_string()));
    Some(())
}
