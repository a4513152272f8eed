//! Settings that belong to a feature which the run does not use.

use super::prelude::*;

rule! {
    /// Settings belong to a feature that this run does not use.
    ///
    /// `aio` tunes only NVMe offload and the fast checkpoint writer, the keys of dynamic loss scaling mean nothing
    /// beside a fixed `loss_scale`, and the top-level `allgather_size` belongs to `"zero_optimization": true`.
    /// `data_parallel_size`, `tp.tp_size` and the options under `compile` each need another key to act.
    "unused-feature", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !out.wants_advice() {
        return None;
    }
    let may_use_nvme = |id| s.device(id).is_none_or(|device| device == Device::Nvme);
    if s.has_section(keys::AIO)
        && !(may_use_nvme(keys::OPTIMIZER_DEVICE)
            || may_use_nvme(keys::PARAM_DEVICE)
            || s.has(keys::CHECKPOINT_WRITER))
    {
        out.note(|| {
            s.about(keys::AIO, |key| format!("{key} has no effect, since nothing is offloaded to NVMe"))
        });
    }
    if s.has(keys::OLD_ALLGATHER_SIZE) && s.written(keys::ZERO).and_then(Value::as_bool).is_none() {
        out.warning(|| {
            s.about(keys::OLD_ALLGATHER_SIZE, |key| {
                format!("{key} is ignored here; the key is zero_optimization.allgather_bucket_size")
            })
            .on_key()
            .removable(false)
        });
    }
    if s.has(keys::DATA_PARALLEL) && !s.has(keys::SEQUENCE_PARALLEL) {
        out.warning(|| {
            s.about(keys::DATA_PARALLEL, |key| format!("{key} is read only beside sequence_parallel_size"))
                .on_key()
                .removable(false)
        });
    }
    if s.int(keys::TP_SIZE).is_some_and(|size| size > 1) && !s.has(keys::AUTOTP_SIZE) {
        out.warning(|| {
            s.about(keys::TP_SIZE, |key| {
                format!("{key} switches nothing on; the key for that is tensor_parallel.autotp_size")
            })
        });
    }
    if s.has(keys::COMPILE) && s.is_off(keys::DEEPCOMPILE) && !s.has(keys::DEEPCOMPILE) {
        out.note(|| {
            s.about(keys::COMPILE, |key| {
                format!("most of the section {key} has an effect only with deepcompile on")
            })
        });
    }
    if s.flag(keys::FP16_ENABLED)? && s.number(keys::LOSS_SCALE)? > 0.0 {
        for id in [keys::SCALE_POWER, keys::SCALE_WINDOW, keys::HYSTERESIS, keys::MIN_LOSS_SCALE]
            .into_iter()
            .filter(|id| s.has(*id))
        {
            out.note(|| {
                s.about(id, |key| {
                    format!("{key} has no effect beside a fixed loss_scale; 0 makes the scale dynamic")
                })
                .on_key()
            });
        }
    }
    Some(())
}
