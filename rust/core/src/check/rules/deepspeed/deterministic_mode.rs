//! What deterministic mode needs of the environment.

use super::prelude::*;

rule! {
    /// `deterministic_mode` needs a variable that the config cannot set.
    ///
    /// DeepSpeed refuses to start unless `CUBLAS_WORKSPACE_CONFIG` is `:4096:8` or `:16:8` and the GPUs are NVIDIA's.
    "deterministic-mode", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.flag(keys::DETERMINISTIC)? {
        out.note(|| {
            s.about(keys::DETERMINISTIC, |key| {
                format!("{key} needs CUBLAS_WORKSPACE_CONFIG=:4096:8 in the environment of every rank")
            })
        });
    }
    Some(())
}
