//! Flags that the launcher adds and the program does not take.

use super::program_and_flags;
use crate::check::rules::prelude::*;
use crate::launch::LauncherKind;

rule! {
    /// The launcher passes `--local_rank` to a program that refuses it.
    ///
    /// `deepspeed` adds that flag unless it is given `--no_local_rank`. `torch.distributed.launch` adds it unless it
    /// is given `--use_env`, and spells it `--local-rank` from torch 2.0 on. The added word also stops a program from
    /// taking a file of settings as its only argument.
    "program-local-rank", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (program, _) =
        program_and_flags(launch).filter(|(program, _)| program.flags.open_because.is_none())?;
    let invocation = launch.invocation.as_ref()?;
    let origin = invocation.program.as_ref()?.name.origin()?;
    let cure = match invocation.launcher {
        LauncherKind::DeepSpeed => "give the launcher --no_local_rank",
        _ => "start it with torchrun",
    };
    for name in program.added_flags() {
        let message = match &program.settings_file {
            Some(_) if !program.declared.reads_file_as("--config") => {
                format!(
                    "the launcher puts {name} first, where the program looks for its file of settings; {cure}"
                )
            }
            _ if program.declared.ignores_unknown() || program.flags.parser.flag_named(name).is_some() => {
                continue;
            }
            _ => format!("the launcher adds {name}, which the program refuses; declare that flag, or {cure}"),
        };
        out.error(|| Finding::new(origin.clone(), message));
    }
    Some(())
}
