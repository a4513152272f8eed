//! Configs without a batch size.

use super::prelude::*;
use crate::libraries::accelerate::changes::MICRO_BATCH_OPTIONAL;

rule! {
    /// The config gives no batch size.
    ///
    /// DeepSpeed needs `train_batch_size` or `train_micro_batch_size_per_gpu`, and derives the rest. The hosts fill
    /// only keys that are present, so they too need one of them, if only as `"auto"`.
    "batch-missing", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let is_absent = |id| s.get(id).is_some_and(Value::is_null);
    if is_absent(keys::GLOBAL_BATCH) && is_absent(keys::MICRO_BATCH) && !s.is_on(keys::ELASTICITY_ENABLED) {
        out.error(|| {
            let finding = s.about(keys::GLOBAL_BATCH, |key| {
                format!("neither {key} nor train_micro_batch_size_per_gpu is set, and DeepSpeed needs one")
            });
            finding.with(
                (s.host() != Host::DeepSpeed).then(|| Fix::set(s.origin(keys::MICRO_BATCH), "auto", false)),
            )
        });
    } else if s.is_under_accelerate_before(MICRO_BATCH_OPTIONAL) && !s.has(keys::MICRO_BATCH) {
        out.error(|| {
            s.about(keys::MICRO_BATCH, |key| {
                format!("{key} is missing, and Accelerate needs it before {MICRO_BATCH_OPTIONAL}")
            })
            .choose("auto")
        });
    } else if s.host() == Host::Accelerate
        && is_absent(keys::MICRO_BATCH)
        && s.written(keys::GLOBAL_BATCH)?.is_auto()
    {
        out.error(|| {
            s.about(keys::MICRO_BATCH, |key| format!("Accelerate needs {key} to fill train_batch_size"))
                .choose("auto")
        });
    }
    Some(())
}
