//! FSDP settings that exclude each other.

use super::prelude::*;

const RAM_EFFICIENT: &str = "fsdp_cpu_ram_efficient_loading";
const SYNC: &str = "fsdp_sync_module_states";

rule! {
    /// Two FSDP settings exclude each other.
    ///
    /// `fsdp_cpu_ram_efficient_loading` is on unless you switch it off. It needs `fsdp_sync_module_states`, in both
    /// versions, and does not work with the FP8 backend `AO`. FSDP 2 has no `LOCAL_STATE_DICT`, and checkpoints
    /// activations only under a wrap policy. Offloading them needs FSDP 2 and `fsdp_activation_checkpointing`.
    "fsdp-conflict", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    if !launch.reads(When::Fsdp) {
        return None;
    }
    let loading = launch.entry(RAM_EFFICIENT);
    // The launcher tests these two as written, so that even 'false' in quotes is on.
    if let Some(sync) = launch.entry(SYNC).filter(|sync| !sync.written.is_truthy())
        && loading.is_none_or(|entry| entry.written.is_truthy())
    {
        out.error(|| match loading {
            None => sync
                .about(format!("it must be true while {RAM_EFFICIENT} is on, as it is by default"))
                .choose(true),
            Some(_) if launch.is_on(RAM_EFFICIENT) => {
                sync.about(format!("it must be true while {RAM_EFFICIENT} is on")).choose(true)
            }
            Some(entry) => {
                entry.about(format!("in quotes this counts as on, and then needs {SYNC}")).respell(false)
            }
        });
    }
    if launch.reads(When::TorchAo) && (loading.is_none() || launch.is_on(RAM_EFFICIENT)) {
        out.error(|| {
            let path =
                loading.map_or(KeyPath::from("fsdp_config").child(RAM_EFFICIENT), |entry| entry.path.clone());
            Finding::new(path, "it must be false with the FP8 backend AO").choose(false)
        });
    }
    if launch.reads(When::Fsdp2) && launch.text("fsdp_state_dict_type") == Some("LOCAL_STATE_DICT") {
        let entry = launch.given("fsdp_state_dict_type")?;
        out.error(|| entry.about("FSDP 2 has no local state dict").choose("SHARDED_STATE_DICT"));
    }
    let unwrapped = launch.given("fsdp_auto_wrap_policy").is_none()
        || launch.text("fsdp_auto_wrap_policy") == Some("NO_WRAP");
    if launch.reads(When::Fsdp2) && launch.is_on("fsdp_activation_checkpointing") && unwrapped {
        let entry = launch.given("fsdp_activation_checkpointing")?;
        out.error(|| {
            entry.about("FSDP 2 checkpoints the layers that fsdp_auto_wrap_policy picks, so it needs one")
        });
    }
    let offload =
        launch.given("fsdp_activation_checkpointing_offload").filter(|entry| launch.is_on(entry.key.name))?;
    if !launch.is_on("fsdp_activation_checkpointing") || launch.reads(When::Fsdp1) {
        out.error(|| {
            offload.about("it needs fsdp_activation_checkpointing and fsdp_version 2").removable(false)
        });
    }
    Some(())
}
