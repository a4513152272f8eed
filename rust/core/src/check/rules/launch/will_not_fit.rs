//! Launches that need more memory than the GPU has.

use crate::check::rules::prelude::*;
use crate::finding::{Holder, Origin, Unchecked};
use crate::libraries::{accelerate, deepspeed};
use crate::memory::{Doubt, Judgement, Overflow, format_size};

/// What a report lists as not checked when this rule cannot decide.
pub const QUESTION: &str = "whether the run fits the GPU";

rule! {
    /// By the memory estimate, the run does not fit the GPU.
    ///
    /// This rule runs when you give a GPU, and either you or the launch names a model and a sequence length.
    /// It is a warning because the estimate
    /// includes allowances; docs/memory.md says which. Whatever the launch leaves open is taken at its cheapest. If such
    /// a run fits at its cheapest, is tight, or cannot be estimated at all, the report lists the question as not checked.
    "will-not-fit", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let budget = options.budget.as_ref()?;
    // The caller asked whether it fits, so silence would read as yes.
    match budget.judge(launch, &options.launch) {
        Err(error) => out.unchecked(Unchecked::new(QUESTION, format!("it cannot be estimated ({error})"))),
        Ok(Judgement::Overflows(overflow)) => {
            out.warning(|| Finding::new(culprit(launch, &overflow), overflow.to_string()))
        }
        Ok(Judgement::Doubtful(doubt)) => out.unchecked(unchecked(doubt)),
        Ok(Judgement::Fits) => {}
    }
    Some(())
}

/// The setting that is likeliest to make the run fit.
fn culprit(launch: &Launch, overflow: &Overflow) -> Origin {
    let launcher =
        launch.accelerate.as_ref().map(|launcher| launcher.place_for(accelerate::keys::DISTRIBUTED_TYPE));
    let (Some(config), Some(settings)) = (&launch.deepspeed, launch.deepspeed_settings()) else {
        return launcher.unwrap_or_default();
    };
    // A config that Accelerate builds has its micro batch in no file.
    let blames_batch = overflow.activations > overflow.excess() && config.built_from.is_none();
    let origin =
        settings.origin(if blames_batch { deepspeed::keys::MICRO_BATCH } else { deepspeed::keys::STAGE });
    match (&origin.holder, &config.built_from) {
        (Holder::Library(_), Some(section)) => section.clone(),
        _ => origin,
    }
}

fn unchecked(doubt: Doubt) -> Unchecked {
    let (reason, flag) = match doubt {
        Doubt::Tight { allocated, peak } => {
            let [allocated, peak] = [allocated, peak].map(format_size);
            let reason = format!("it is tight: tensors take {allocated}, and the process up to {peak}");
            return Unchecked::new(QUESTION, reason);
        }
        Doubt::Sharding => ("the ZeRO stage or an offload device is left to \"auto\"", None),
        Doubt::Optimizer => ("the memory of its optimizer is not known", None),
        Doubt::Node => ("FSDP shards within a node, and the number of nodes is not known", None),
        Doubt::Accumulation => {
            ("it fits without accumulation, under which FSDP holds whole gradients", Some("--accumulation"))
        }
        Doubt::WorldSize => ("the world size is not known", Some("--world-size")),
        Doubt::MicroBatch => {
            ("the micro batch is not known, although one sample fits", Some("--trainer-arg"))
        }
        Doubt::Precision => ("the precision is not known, although 16 bits fit", Some("--trainer-arg")),
        Doubt::Images => {
            ("text alone fits, but the size of its images is not known", Some("--image-patches"))
        }
        Doubt::Activations => ("a parameter count says nothing of activations", Some("--model")),
    };
    Unchecked { flag, ..Unchecked::new(QUESTION, reason) }
}
