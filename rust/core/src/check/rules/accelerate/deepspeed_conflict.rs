//! Settings that a DeepSpeed file leaves no room for.

use super::prelude::*;

const EXCLUDED: [&str; 9] = [
    "mixed_precision",
    "zero_stage",
    "gradient_accumulation_steps",
    "gradient_clipping",
    "offload_optimizer_device",
    "offload_param_device",
    "offload_optimizer_nvme_path",
    "offload_param_nvme_path",
    "zero3_save_16bit_model",
];

rule! {
    /// A launcher file names a DeepSpeed file, and also sets what belongs in that file.
    ///
    /// Beside `deepspeed_config_file`, Accelerate refuses `mixed_precision`, the stage, accumulation, clipping, the
    /// offload keys and `zero3_save_16bit_model`, whatever their values. Move them to the DeepSpeed file, or write
    /// `"auto"` there and pass them as flags of `accelerate launch`.
    "launcher-deepspeed-conflict", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    launcher.deepspeed_file()?;
    let file = launcher.origin(keys::ROOT);
    let precision = match launcher.config.get("mixed_precision") {
        // A flag takes the place of the key, and Accelerate then does not count the key.
        Some(value) => Some("mixed_precision")
            .filter(|_| !value.is_null() && !launcher.origin(keys::MIXED_PRECISION).is_in_script()),
        None => Some("fp16").filter(|_| launcher.is_set_on(keys::FP16)),
    };
    let nested = launcher.section(keys::DEEPSPEED_CONFIG).into_iter().flatten();
    let nested = nested
        .filter(|(name, _)| EXCLUDED.iter().any(|excluded| excluded.eq_ignore_ascii_case(name)))
        .map(|(name, _)| KeyPath::from("deepspeed_config").child(name.clone()));
    for path in precision.map(KeyPath::from).into_iter().chain(nested) {
        let says_nothing =
            launcher.config.find(path.steps()).is_some_and(|value| value.is_null() || value.is_auto());
        out.error(|| {
            Finding::about(file.at(path), |key| {
                format!(
                    "Accelerate refuses {key} beside deepspeed_config_file; set it \
                     in that file, or pass it as a flag"
                )
            })
            .on_key()
            .removable(says_nothing)
        });
    }
    Some(())
}
