//! FSDP settings that exclude each other.

use super::prelude::*;

rule! {
    /// Two FSDP settings exclude each other.
    ///
    /// `fsdp_cpu_ram_efficient_loading` is on unless you switch it off. It needs `fsdp_sync_module_states`, in both
    /// versions, and does not work with the FP8 backend `AO`. FSDP 2 has no `LOCAL_STATE_DICT`, and checkpoints
    /// activations only under a wrap policy. Offloading them needs FSDP 2 and `fsdp_activation_checkpointing`.
    ///
    /// Older releases lack working defaults: wrapping by class needs the classes before 0.22 and in 0.34.0, and wrapping
    /// by size needs the size before 1.13. In 1.6, FSDP 2 saves only a sharded state dict.
    "fsdp-conflict", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    if !launcher.holds(when::FSDP) {
        return None;
    }
    check_old_defaults(launcher, out);
    let loading = launcher.argument(keys::FSDP_CPU_RAM_EFFICIENT_LOADING);
    if loading.is_none() && launcher.has(keys::FSDP_CPU_RAM_EFFICIENT_LOADING) {
        return None;
    }
    // The launcher tests these two keys without converting them, so even 'false' in quotes counts as on.
    if let Some(sync) =
        launcher.argument(keys::FSDP_SYNC_MODULE_STATES).filter(|sync| !sync.written.is_truthy())
        && launcher.schema.key(keys::FSDP_CPU_RAM_EFFICIENT_LOADING).exists
        && loading.as_ref().is_none_or(|entry| entry.written.is_truthy())
    {
        out.error(|| match &loading {
            None => sync
                .about(|key| {
                    format!(
                        "{key} must be true while fsdp_cpu_ram_efficient_loading is on, as it is by default"
                    )
                })
                .choose(true),
            Some(_) if launcher.is_set_on(keys::FSDP_CPU_RAM_EFFICIENT_LOADING) => sync
                .about(|key| format!("{key} must be true while fsdp_cpu_ram_efficient_loading is on"))
                .choose(true),
            Some(entry) => entry
                .about(|key| format!("{key} counts as on in quotes, and then needs fsdp_sync_module_states"))
                .respell(false),
        });
    }
    if launcher.holds(when::TORCH_AO)
        && launcher.since(changes::AO_REFUSES_EFFICIENT_LOADING)
        && (loading.is_none() || launcher.is_set_on(keys::FSDP_CPU_RAM_EFFICIENT_LOADING))
    {
        out.error(|| {
            let path = launcher.place_for(keys::FSDP_CPU_RAM_EFFICIENT_LOADING);
            Finding::about(path, |key| format!("{key} must be false with the FP8 backend AO")).choose(false)
        });
    }
    let lacking = match launcher.choice(keys::FSDP_STATE_DICT_TYPE).filter(|_| launcher.holds(when::FSDP_2)) {
        Some("LOCAL_STATE_DICT") => Some("local state dict".to_owned()),
        Some("FULL_STATE_DICT") if !launcher.since(changes::FULL_STATE_IN_FSDP_2) => {
            Some(format!("full state dict before Accelerate {}", changes::FULL_STATE_IN_FSDP_2))
        }
        _ => None,
    };
    if let Some((lacking, entry)) = lacking.zip(launcher.given(keys::FSDP_STATE_DICT_TYPE)) {
        out.error(|| {
            entry
                .about(|key| format!("{key} must change, since FSDP 2 has no {lacking}"))
                .choose("SHARDED_STATE_DICT")
        });
    }
    let unwrapped = launcher.lacks(keys::FSDP_AUTO_WRAP_POLICY)
        || launcher.choice(keys::FSDP_AUTO_WRAP_POLICY) == Some("NO_WRAP");
    if launcher.holds(when::FSDP_2) && launcher.is_set_on(keys::FSDP_ACTIVATION_CHECKPOINTING) && unwrapped {
        let entry = launcher.given(keys::FSDP_ACTIVATION_CHECKPOINTING)?;
        out.error(|| {
            entry.about(|key| {
                format!(
                    "{key} needs an fsdp_auto_wrap_policy, since FSDP 2 \
                     checkpoints the layers that the policy picks"
                )
            })
        });
    }
    let offload = launcher
        .given(keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD)
        .filter(|entry| launcher.is_set_on(entry.key.id))?;
    if !launcher.is_set_on(keys::FSDP_ACTIVATION_CHECKPOINTING) || launcher.holds(when::FSDP_1) {
        out.error(|| {
            offload
                .about(|key| format!("{key} needs fsdp_activation_checkpointing and fsdp_version 2"))
                .removable(false)
        });
    }
    Some(())
}

/// In a lone file these are warnings, since a flag can supply the value.
fn check_old_defaults(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let version = launcher.schema.version;
    let finds_no_layers = version < changes::MODEL_NAMES_ITS_LAYERS
        || (changes::LAYER_NAMES_BROKEN..changes::LAYER_NAMES_MENDED).contains(&version);
    let needed = match launcher.choice(keys::FSDP_AUTO_WRAP_POLICY)? {
        "TRANSFORMER_BASED_WRAP" if finds_no_layers => keys::FSDP_TRANSFORMER_LAYER_CLS_TO_WRAP,
        "SIZE_BASED_WRAP" if version < changes::WHOLE_DEFAULT_LAYER_SIZE => keys::FSDP_MIN_NUM_PARAMS,
        _ => return None,
    };
    if !launcher.has(needed) {
        out.add(Severity::error_if(launcher.has_all_flags), || {
            Finding::about(launcher.place_for(needed), |key| {
                format!("{key} is not set, and Accelerate {version} fails without it under this wrap policy")
            })
        });
    }
    Some(())
}
