//! What quantized gradients need of the machines.

use super::prelude::*;

rule! {
    /// `zero_quantized_gradients` depends on how the ranks are spread over machines.
    ///
    /// Only traffic between machines is quantized, so on one machine the key does nothing. At every ZeRO stage
    /// DeepSpeed builds its groups from the number of GPUs that a machine shows, and fails if the world size lies
    /// between that number and twice as many.
    "quantized-gradients", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let s = launch.deepspeed.as_ref()?.under_hosts.first().filter(|s| s.is_on(keys::QUANTIZED_GRADIENTS))?;
    let about = |fault: &str| s.about(keys::QUANTIZED_GRADIENTS, |key| format!("{key} {fault}"));
    if launch.processes.nodes.value() != Some(&1) && s.world_size() != Some(1) {
        out.note(|| about("needs a rank on every GPU that each machine shows, and as many on all machines"));
    } else if s.stage()? == 3 {
        out.warning(|| about("quantizes only between machines, and this run has one").removable(false));
    }
    Some(())
}
