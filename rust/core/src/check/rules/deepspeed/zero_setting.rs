//! ZeRO settings that its optimizers refuse.

use super::prelude::*;

rule! {
    /// ZeRO refuses a setting when it builds its optimizer.
    ///
    /// `legacy_stage1` has not worked since 0.5.9. Stages 1 and 2 need an even `allgather_bucket_size`, and quantized
    /// gradients need `reduce_scatter`. MiCS needs a model that is built under its own context, which Transformers does not use.
    "zero-setting", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let uses_mics = s.int(keys::MICS_SHARD_SIZE) > Some(0) && !s.schema.key(keys::MICS_SHARD_SIZE).removed;
    if uses_mics && s.host() == Host::Transformers && s.stage() == Some(3) {
        out.warning(|| {
            s.about(keys::MICS_SHARD_SIZE, |key| {
                format!(
                    "{key} switches on MiCS, which refuses a model built under \
                     zero.Init, as from_pretrained builds it"
                )
            })
            .removable(false)
        });
    }
    let odd = s.int(keys::ALLGATHER_BUCKET).filter(|size| size % 2 != 0);
    let (legacy, quantized) = (s.is_on(keys::LEGACY_STAGE1), s.is_on(keys::QUANTIZED_GRADIENTS));
    if !(odd.is_some() || legacy || quantized) || !s.uses_zero_optimizer()? {
        return None;
    }
    if legacy {
        out.error(|| {
            s.about(keys::LEGACY_STAGE1, |key| format!("{key} is on, but the old stage 1 no longer exists"))
                .removable(false)
        });
    }
    if s.stage()? < 3 {
        let size = odd?;
        out.error(|| {
            s.about(keys::ALLGATHER_BUCKET, |key| format!("stages 1 and 2 need an even {key}, not {size}"))
                .choose(size.saturating_add(1) / 2 * 2)
        });
    } else if quantized && s.is_off(keys::REDUCE_SCATTER) {
        out.error(|| {
            s.about(keys::REDUCE_SCATTER, |key| format!("zero_quantized_gradients needs {key} on"))
                .choose(true)
        });
    }
    Some(())
}
