//! FSDP settings that exclude each other.

use super::prelude::*;

rule! {
    /// Two FSDP settings exclude each other.
    ///
    /// `fsdp_cpu_ram_efficient_loading` is on unless you switch it off. It needs `fsdp_sync_module_states`, in both
    /// versions, and does not work with the FP8 backend `AO`. FSDP 2 has no `LOCAL_STATE_DICT`, and checkpoints
    /// activations only under a wrap policy. Offloading them needs FSDP 2 and `fsdp_activation_checkpointing`.
    "fsdp-conflict", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    if !launcher.holds(when::FSDP) {
        return None;
    }
    let loading = launcher.argument(keys::FSDP_CPU_RAM_EFFICIENT_LOADING);
    if loading.is_none() && launcher.has(keys::FSDP_CPU_RAM_EFFICIENT_LOADING) {
        return None;
    }
    // The launcher tests these two keys without converting them, so even 'false' in quotes counts as on.
    if let Some(sync) =
        launcher.argument(keys::FSDP_SYNC_MODULE_STATES).filter(|sync| !sync.written.is_truthy())
        && loading.as_ref().is_none_or(|entry| entry.written.is_truthy())
    {
        out.error(|| match &loading {
            None => sync
                .about("it must be true while fsdp_cpu_ram_efficient_loading is on, as it is by default")
                .choose(true),
            Some(_) if launcher.is_set_on(keys::FSDP_CPU_RAM_EFFICIENT_LOADING) => {
                sync.about("it must be true while fsdp_cpu_ram_efficient_loading is on").choose(true)
            }
            Some(entry) => entry
                .about("in quotes this counts as on, and then needs fsdp_sync_module_states")
                .respell(false),
        });
    }
    if launcher.holds(when::TORCH_AO)
        && (loading.is_none() || launcher.is_set_on(keys::FSDP_CPU_RAM_EFFICIENT_LOADING))
    {
        out.error(|| {
            let path = launcher.place_for(keys::FSDP_CPU_RAM_EFFICIENT_LOADING);
            Finding::new(path, "it must be false with the FP8 backend AO").choose(false)
        });
    }
    if launcher.holds(when::FSDP_2) && launcher.choice(keys::FSDP_STATE_DICT_TYPE) == Some("LOCAL_STATE_DICT")
    {
        let entry = launcher.given(keys::FSDP_STATE_DICT_TYPE)?;
        out.error(|| entry.about("FSDP 2 has no local state dict").choose("SHARDED_STATE_DICT"));
    }
    let unwrapped = launcher.lacks(keys::FSDP_AUTO_WRAP_POLICY)
        || launcher.choice(keys::FSDP_AUTO_WRAP_POLICY) == Some("NO_WRAP");
    if launcher.holds(when::FSDP_2) && launcher.is_set_on(keys::FSDP_ACTIVATION_CHECKPOINTING) && unwrapped {
        let entry = launcher.given(keys::FSDP_ACTIVATION_CHECKPOINTING)?;
        out.error(|| {
            entry.about("FSDP 2 checkpoints the layers that fsdp_auto_wrap_policy picks, so it needs one")
        });
    }
    let offload = launcher
        .given(keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD)
        .filter(|entry| launcher.is_set_on(entry.key.id))?;
    if !launcher.is_set_on(keys::FSDP_ACTIVATION_CHECKPOINTING) || launcher.holds(when::FSDP_1) {
        out.error(|| {
            offload.about("it needs fsdp_activation_checkpointing and fsdp_version 2").removable(false)
        });
    }
    Some(())
}
