//! Batch numbers that contradict each other.

use super::prelude::*;

rule! {
    /// The batch numbers do not multiply out.
    ///
    /// `train_batch_size` must equal `train_micro_batch_size_per_gpu` x `gradient_accumulation_steps` x the number of
    /// data-parallel ranks, exactly. That number is the world size, divided by `sequence_parallel_size` in the
    /// releases that read it, and not by `autotp_size`. Under the Trainer and Accelerate an absent accumulation is 1.
    ///
    /// Leave `train_batch_size` out, or the accumulation, and DeepSpeed derives it for any world size.
    "batch-mismatch", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_on(keys::ELASTICITY_ENABLED) {
        return None;
    }
    if let (Some(steps), BatchState::Open(known)) = (s.fractional_accumulation(), s.batch()) {
        let ranks = s.data_parallel_size()?;
        if !known.holds_in_floats(Some(steps), ranks as f64) {
            out.error(|| {
                s.about(keys::ACCUMULATION, |key| {
                    format!(
                        "{key} is {steps}, which does not give the global batch at \
                         a data-parallel size of {ranks}"
                    )
                })
            });
        }
        return None;
    }
    let (known, ranks) = match s.batch() {
        BatchState::Solved(_) => return None,
        BatchState::Broken(known, ranks) => (known, ranks),
        // The missing factors are whole numbers, so the product of the known ones must divide the global batch.
        BatchState::Open(known) => {
            let ranks = s.data_parallel_size().unwrap_or(1);
            let step = [known.micro_batch, known.accumulation]
                .into_iter()
                .flatten()
                .try_fold(ranks, i64::checked_mul);
            if step.is_some_and(|step| known.global_batch.is_none_or(|global| global % step == 0)) {
                return None;
            }
            (known, ranks)
        }
    };
    let global = known.global_batch?;
    out.error(|| {
        let verdict = if s.world_size().is_none() { "works at no world size" } else { "does not work" };
        let finding = s.about(keys::GLOBAL_BATCH, |key| format!("{key} {verdict}: {}", known.refusal(ranks)));
        let keeping_global = crate::libraries::deepspeed::batch::KnownNumbers {
            global_batch: Some(global),
            accumulation: None,
            ..known
        }
        .derive(ranks);
        match keeping_global.filter(|_| known.micro_batch.is_some() && s.world_size().is_some()) {
            Some(batch) => finding.with(Fix::set(s.origin(keys::ACCUMULATION), batch.accumulation, false)),
            None => finding,
        }
    });
    Some(())
}
