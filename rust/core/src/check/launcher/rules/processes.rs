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
    "launcher-processes", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    let entry = launch.given("num_processes").filter(|entry| entry.written.as_whole() != Some(-1))?;
    let (written, machines) = (entry.written, launch.machines()?);
    // On one machine torchrun gets the count as text. Anywhere else the launcher computes with it.
    let as_text = launch.is_distributed() && machines == 1 && !launch.is_on("use_cpu");
    let usable = match written {
        _ if launch.mode == Mode::Simple => Form::Number.read(written).is_some(),
        _ if !launch.is_distributed() || launch.is_filtered() => return None,
        Value::Text(text) => {
            as_text && (PER_DEVICE.contains(&text.as_str()) || launch.asked_processes().is_some())
        }
        _ => launch.asked_processes().is_some(),
    };
    if !usable {
        out.add(Severity::error_if(launch.options.world_size.is_none()), || {
            let finding = entry.about(format!("it must be an integer of at least 1, not {written}"));
            finding.with(Form::Size.respelt(written).map(|count| Fix::set(entry.path.clone(), count, true)))
        });
        return None;
    }
    let asked = launch.asked_processes()?;
    if launch.mode == Mode::Simple {
        let plain = launch.text("distributed_type") != Some("MULTI_CPU");
        if asked > 1 && launch.given("mpirun_hostfile").is_none() {
            out.add(Severity::warning_if(plain), || {
                let cure = if plain {
                    "choose a distributed_type such as MULTI_GPU"
                } else {
                    "the rest need mpirun"
                };
                entry.about(format!("the launcher starts one process, not {asked}; {cure}"))
            });
        }
    } else if let Some(given) = launch.options.world_size.filter(|given| *given != asked) {
        out.warning(|| {
            entry.about(format!("it is {asked}, so a world size of {given} needs --num_processes {given}"))
        });
    } else if asked % machines != 0 {
        out.add(Severity::error_if(asked < machines && launch.reads(When::Rendezvous)), || {
            let each = counted(asked / machines, "process");
            entry.about(format!("it counts all machines together, so each of the {machines} starts {each}"))
        });
    }
    if let Some(entry) = launch.given("num_machines").filter(|entry| matches!(entry.written, Value::Float(_)))
        && launch.reads(When::Rendezvous)
    {
        out.error(|| entry.about("it must be an integer without a point").respell(machines));
    }
    Some(())
}
