//! Flags that the launcher adds and the program does not take.

use super::program_and_flags;
use crate::check::rules::prelude::*;
use crate::launch::{Chosen, LauncherKind};
use crate::libraries::torchrun;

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
        // The data of torchrun starts with the dash, so no trial of another release would show this.
        let takes_older =
            program.settings_file.is_none() && program.flags.parser.flag_named("--local_rank").is_some();
        let may_be_older = |torch: &Chosen| {
            torch.library().package == "torch" && torch.may_be_before(torchrun::RANK_FLAG_WITH_DASH)
        };
        if takes_older && launch.releases.all().any(may_be_older) {
            let doubt = "this fails from torch 2.0 on, though not before";
            out.warning(|| Finding::new(origin.clone(), format!("{message}; {doubt}")));
        } else {
            out.error(|| Finding::new(origin.clone(), message));
        }
    }
    Some(())
}
