//! Flags that a launcher does not know.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::launch::LauncherKind;
use crate::libraries::argparse::{Flag, ProblemKind};
use crate::schema::Schema;
use crate::text::{closest, listing};

/// One setting under the names of torchrun, DeepSpeed and Accelerate.
const COUNTERPARTS: [[&str; 3]; 5] = [
    ["--nproc_per_node", "--num_gpus", "--num_processes"],
    ["--nnodes", "--num_nodes", "--num_machines"],
    ["--node_rank", "--node_rank", "--machine_rank"],
    ["--master_addr", "--master_addr", "--main_process_ip"],
    ["--master_port", "--master_port", "--main_process_port"],
];

rule! {
    /// torchrun, `deepspeed` or `accelerate launch` does not know a flag that stands before the program.
    ///
    /// The program's own flags belong after its name. `--use_env` belongs to `torch.distributed.launch` alone. A
    /// slip of the pen is renamed by a safe fix, and another launcher's name for the setting by an unsafe one.
    "launcher-unknown-flag", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    let (schema, flags, launcher) =
        (invocation.start.schema?, &invocation.launcher_flags, invocation.launcher.name());
    for problem in &flags.problems {
        let (origin, name) = (&problem.origin, problem.origin.path.name());
        let finding = |advice: &str| {
            Finding::about(origin.clone(), |key| format!("{launcher} has no flag {key}{advice}")).on_key()
        };
        let renamed = |meant: &str, safe: bool| {
            let is_free = flags.values.iter().all(|flag| flag.origin.path.name() != meant);
            let fix =
                Fix::relocate(origin.clone(), origin.sibling(meant), safe && invocation.command.is_certain);
            finding(&format!("; did you mean {meant}?")).with(is_free.then_some(fix))
        };
        let finding = match &problem.kind {
            ProblemKind::Ambiguous(longer) => {
                finding(&format!("; it could be short for {}", listing(longer, "or")))
            }
            ProblemKind::Unknown { .. } if name.replace('-', "_") == "__use_env" => {
                finding("; only torch.distributed.launch needs it")
            }
            ProblemKind::Unknown { .. } => {
                match (counterpart(name, invocation.launcher), nearest(name, schema)) {
                    (Some(meant), _) => renamed(meant, false),
                    (None, Some(meant)) => renamed(&meant, flags.may_have_more.is_none()),
                    // An unknown word before it may be the program, and the flag that program's.
                    (None, None) if flags.may_have_more.is_some() => continue,
                    (None, None) => finding("; the program's own flags belong after its name"),
                }
            }
            _ => continue,
        };
        out.add(certainly(invocation, flags.may_have_more.is_none()), || finding);
    }
    Some(())
}

fn counterpart(name: &str, launcher: LauncherKind) -> Option<&'static str> {
    let launchers = [LauncherKind::Torchrun, LauncherKind::DeepSpeed, LauncherKind::Accelerate];
    let name = format!("--{}", name.trim_start_matches('-').replace('-', "_"));
    let names = COUNTERPARTS.iter().find(|names| names.contains(&name.as_str()))?;
    Some(names[launchers.iter().position(|each| *each == launcher)?]).filter(|own| *own != name)
}

fn nearest(name: &str, schema: &Schema) -> Option<String> {
    let flags = Vec::from_iter(schema.keys().filter_map(Flag::of_key));
    let long =
        flags.iter().filter_map(|flag| flag.spellings.iter().find(|each| each.contains(flag.name.as_str())));
    closest(name, long.map(|spelling| spelling.as_str())).map(str::to_owned)
}
