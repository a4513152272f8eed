//! The GPUs that the processes may see.

use super::prelude::*;
use crate::text::counted;

rule! {
    /// `gpu_ids` does not give each process a GPU.
    ///
    /// It is `all`, or the ids on one machine joined by commas. `MULTI_GPU` on one machine refuses a single id. With
    /// fewer ids than processes, two of them meet on one GPU and fail there.
    "launcher-gpu-ids", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let entry = launcher.given(keys::GPU_IDS).filter(|_| {
        launcher.holds(when::LOCAL) && !launcher.is_set_on(keys::USE_CPU) || launcher.holds(when::DISTRIBUTED)
    })?;
    let text = entry.written.as_text().filter(|text| *text != "all")?;
    let machines = launcher.machines()?;
    let mut ids: Vec<&str> = text.split(',').map(str::trim).filter(|id| !id.is_empty()).collect();
    let is_id = |id: &&str| id.parse::<f64>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-");
    let miscased_all =
        |safe| text.eq_ignore_ascii_case("all").then(|| Fix::set(entry.origin.clone(), "all", safe));
    if launcher.holds(when::MULTI_DEVICE) && machines == 1 && !text.contains(',') {
        out.error(|| {
            entry
                .about(|key| format!("{key} must be at least two ids, or all, under this distributed_type"))
                .with(miscased_all(true))
        });
    } else if ids.is_empty() || !ids.iter().all(is_id) {
        out.warning(|| {
            entry
                .about(|key| {
                    format!("{key} must be all, or ids joined by commas; as it stands it hides the GPUs")
                })
                .with(miscased_all(false))
        });
    } else if launcher.holds(when::DISTRIBUTED) {
        ids.sort_unstable();
        ids.dedup();
        let processes = launcher.world_size()? / machines;
        if (ids.len() as i64) < processes {
            out.warning(|| {
                entry.about(|key| {
                    format!(
                        "{key} names {} for {processes} processes on a machine",
                        counted(ids.len(), "GPU")
                    )
                })
            });
        }
    }
    Some(())
}
