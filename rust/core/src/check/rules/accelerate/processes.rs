//! The number of processes that really start.

use super::prelude::*;
use crate::text::counted;

/// The words that torchrun takes for one process on each device.
const PER_DEVICE: [&str; 4] = ["auto", "gpu", "cpu", "xpu"];

rule! {
    /// `num_processes` is no usable count, or another number of processes starts.
    ///
    /// It counts the processes of all machines together. Each machine starts its share, rounded down. The type `NO`
    /// starts one process whatever the count, and so does `MULTI_CPU` without an MPI hostfile. A world size that you
    /// give to `check` stands for `--num_processes`.
    "launcher-processes", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let entry = launcher.given(keys::NUM_PROCESSES).filter(|entry| entry.written.as_whole() != Some(-1))?;
    let (written, machines) = (entry.written, launcher.machines()?);
    // On one machine torchrun gets the count as text. Anywhere else the launcher computes with it.
    let as_text = launcher.holds(when::DISTRIBUTED) && machines == 1 && !launcher.is_set_on(keys::USE_CPU);
    let usable = match written {
        _ if launcher.holds(when::ONE_PROCESS) => {
            written.as_number().is_some() || written.as_bool().is_some()
        }
        _ if !launcher.holds(when::DISTRIBUTED) || launcher.is_filtered() => return None,
        Value::Text(text) => {
            as_text && (PER_DEVICE.contains(&text.as_str()) || launcher.asked_processes().is_some())
        }
        _ => launcher.asked_processes().is_some(),
    };
    if !usable {
        out.add(Severity::error_if(launcher.run().world_size.is_none()), || {
            let finding = entry.about(|key| format!("{key} must be an integer of at least 1, not {written}"));
            finding.with(
                exported::evident_integer(written)
                    .filter(|count| *count >= 1)
                    .map(|count| Fix::set(entry.origin.clone(), count, true)),
            )
        });
        return None;
    }
    let asked = launcher.asked_processes()?;
    if launcher.holds(when::ONE_PROCESS) {
        let plain = launcher.choice(keys::DISTRIBUTED_TYPE) != Some("MULTI_CPU");
        if asked > 1 && launcher.given(keys::MPIRUN_HOSTFILE).is_none() {
            out.add(Severity::warning_if(plain), || {
                let cure = if plain {
                    "choose a distributed_type such as MULTI_GPU"
                } else {
                    "the rest need mpirun"
                };
                entry.about(|key| format!("{key} is {asked}, but the launcher starts one process; {cure}"))
            });
        }
    } else if let Some(world_size) = launcher.run().world_size.filter(|world_size| *world_size != asked) {
        out.warning(|| {
            entry.about(|key| {
                format!(
                    "{key} is {asked}, so a world size of {world_size} needs --num_processes {world_size}"
                )
            })
        });
    } else if asked % machines != 0 {
        out.add(Severity::error_if(asked < machines && launcher.holds(when::RENDEZVOUS)), || {
            let each = counted(asked / machines, "process");
            entry.about(|key| {
                format!("{key} counts all machines together, so each of the {machines} starts {each}")
            })
        });
    }
    if let Some(entry) =
        launcher.given(keys::NUM_MACHINES).filter(|entry| matches!(entry.written, Value::Float(_)))
        && launcher.holds(when::RENDEZVOUS)
    {
        out.error(|| {
            entry.about(|key| format!("{key} must be an integer without a point")).respell(machines)
        });
    }
    Some(())
}
