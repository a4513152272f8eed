//! `#SBATCH` lines that `sbatch` refuses or does not read.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::libraries::slurm::HeaderFaultKind;

rule! {
    /// `sbatch` refuses an `#SBATCH` line, or does not read it.
    ///
    /// It reads only the lines that start with `#SBATCH` and come before the first command, and expands no
    /// variables in them. The file must start with `#!`. A refusal is an error if the launch needs Slurm, and a
    /// warning if the script could also be run with bash, or looks like a template. Options are not checked by
    /// name, since each site adds its own.
    "sbatch-line", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    for fault in invocation.placement.header_faults.iter() {
        let (is_refused, message) = match &fault.kind {
            HeaderFaultKind::NoInterpreter => {
                (true, "sbatch refuses a script that does not start with #!, as in #!/bin/bash".to_owned())
            }
            HeaderFaultKind::AfterCommand => (
                false,
                "sbatch stops reading at the first command, so it ignores this and any later #SBATCH line"
                    .into(),
            ),
            HeaderFaultKind::CarriageReturn => {
                (true, "sbatch refuses a file in which a line ends in CRLF".into())
            }
            HeaderFaultKind::Indented => (false, "sbatch ignores an #SBATCH line that is indented".into()),
            HeaderFaultKind::StrayWord => {
                (true, "sbatch refuses this word, which is neither an option nor a value".into())
            }
            HeaderFaultKind::NotACount(option) if fault.place.text().contains('$') => {
                (true, format!("sbatch expands no variables, and refuses this text for --{option}"))
            }
            HeaderFaultKind::NotACount(option) => (true, format!("sbatch needs a number for --{option}")),
        };
        let text = &fault.place.source.text;
        let line = text.lines().nth(fault.place.line() - 1).unwrap_or_default();
        let is_template = line.contains(['<', '[', '@']) || line.replace("${", "").contains('{');
        let needs_slurm = invocation.placement.step.is_some() || text.contains("$SLURM_");
        out.add(certainly(invocation, is_refused && needs_slurm && !is_template), || {
            Finding::new(Origin::in_script(fault.place.clone(), ""), message)
        });
    }
    Some(())
}
