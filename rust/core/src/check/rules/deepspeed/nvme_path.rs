//! NVMe offload without a folder.

use super::prelude::*;

rule! {
    /// NVMe offload has no folder to write to.
    ///
    /// `offload_param` and `offload_optimizer` each need their own `nvme_path`.
    "nvme-path", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    for (device, path) in
        [(keys::PARAM_DEVICE, keys::PARAM_NVME_PATH), (keys::OPTIMIZER_DEVICE, keys::OPTIMIZER_NVME_PATH)]
    {
        if !s.swaps(device) {
            continue;
        }
        match s.get(path) {
            Some(Value::Null) => {
                out.error(|| s.about(path, |key| format!("offload to NVMe needs a folder in {key}")))
            }
            Some(Value::Text(folder)) if folder == "none" => {
                out.warning(|| s.about(path, |key| format!("DeepSpeed takes {key} as a folder called none")))
            }
            Some(Value::Text(folder)) if folder.is_empty() => out.warning(|| {
                s.about(path, |key| format!("{key} is empty, so DeepSpeed swaps to the current folder"))
            }),
            // The launcher has a rule of its own for this.
            None if s.host() == Host::Transformers
                && !s.script().config_comes_from_launcher
                && s.written(path)?.is_auto() =>
            {
                out.warning(|| {
                    s.about(path, |key| {
                        format!("the Trainer has no argument for {key}, so it becomes a folder called none")
                    })
                })
            }
            _ => {}
        }
    }
    Some(())
}
