//! Where and how often each command of a script runs, seen through `srun` and other wrappers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::wrappers::{self, Effect, Wrapped, program_name};
use crate::finding::{Known, Origin};
use crate::libraries::slurm::{HeaderFault, Job, Request, Step};
use crate::limits::SCRIPT_STEPS;
use crate::shell::{self, Command, Files, Trace, Word};

/// Wrappers are followed this deep, and this many of them in one script. A script that wraps itself has no end.
const WRAPPER_DEPTH: usize = 16;
const WRAPPERS: usize = 2000;

/// What surrounds a command.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The command and those that start it, as indexes into the trace's commands.
    pub commands: Vec<usize>,
    /// The folder that the script starts in.
    pub first_folder: PathBuf,
    /// The Slurm job that the script describes.
    pub job: Option<Arc<Job>>,
    pub header_faults: Arc<[HeaderFault]>,
    /// The `srun` that starts it.
    pub step: Option<Arc<Step>>,
    /// How many copies `mpirun` starts.
    pub mpi_ranks: Option<Known<i64>>,
    /// The wrapper behind which it has other files than those at hand.
    pub behind: Option<String>,
    /// The script also starts something beside it or on another machine, which may be the rest of the launch.
    pub has_company: bool,
    /// The shell breaks the command, which is read as it was meant.
    pub is_broken: bool,
}

/// The commands that are no wrappers, in the order in which they start. What wrappers start is added to the trace.
pub(super) fn place_commands(
    trace: &mut Trace,
    outermost: &Placement,
    files: &dyn Files,
) -> Vec<(Command, Placement)> {
    let mut waiting = Vec::from_iter((0..trace.commands.len()).rev().map(|index| (index, outermost.clone())));
    let (mut placed, mut followed, mut has_company) = (Vec::new(), 0, false);
    while let Some((index, mut placement)) = waiting.pop() {
        let mut command = trace.commands[index].clone();
        placement.commands.push(index);
        if let Some(meant) = trace.words_as_meant(index) {
            (command.words, placement.is_broken) = (meant, true);
        }
        let name = program_name(&command.words);
        has_company |=
            command.is_background || matches!(name.as_str(), "ssh" | "pdsh" | "clush" | "pbsdsh" | "ray");
        let is_past_limit =
            followed >= WRAPPERS || placement.commands.len() > WRAPPER_DEPTH || trace.steps > SCRIPT_STEPS;
        if is_past_limit && (name == "srun" || wrappers::unwrap(&command.words).is_some()) {
            let reason = format!(
                "wrappers are followed {WRAPPER_DEPTH} deep, {WRAPPERS} times and for {SCRIPT_STEPS} steps in all, \
                 which is the limit"
            );
            trace.gaps.push(shell::Gap { place: command.place, reason });
            break;
        }
        match started_by(&command, &mut placement, files) {
            Some(inner) => {
                followed += 1;
                waiting.extend(trace.absorb(inner).rev().map(|index| (index, placement.clone())));
            }
            None => placed.push((command, placement)),
        }
    }
    placed.iter_mut().for_each(|(_, placement)| placement.has_company = has_company);
    placed
}

/// Follows what a wrapper starts, and notes what that does to its placement.
fn started_by(command: &Command, placement: &mut Placement, files: &dyn Files) -> Option<Trace> {
    if program_name(&command.words) == "srun" {
        let (request, words) = Request::of_srun(&command.words[1..], wrappers::starts_command);
        let job = placement.job.as_deref();
        if request.has_container()
            || request.has("chdir")
            || job.is_some_and(|job| job.request.has_container())
        {
            placement.behind = Some("srun".into());
        }
        let step = Step::new(request, Origin::in_script(command.words[0].place.clone(), ""), job);
        let variables = step.variables();
        placement.step = Some(Arc::new(step));
        return Some(shell::evaluate_nested(command, words, &variables, files));
    }
    let Wrapped { name, effect, own, variables, command: words } = wrappers::unwrap(&command.words)?;
    let mut all = Vec::new();
    if matches!(effect, Effect::OtherVariables | Effect::Isolated | Effect::Remote) {
        let hidden =
            |variable: &str| (variable.to_owned(), Err(format!("{name} may not pass ${variable} on")));
        all.extend(command.exported_names().map(hidden));
    }
    all.extend(variables);
    match effect {
        Effect::OtherFiles | Effect::Isolated | Effect::Remote => placement.behind = Some(name),
        Effect::Mpi => placement.mpi_ranks = Some(mpi_ranks(own)),
        Effect::None | Effect::OtherVariables => {}
    }
    Some(match effect {
        Effect::Remote => shell::evaluate_remote(command, words, &all, files),
        // Such as `uv run train.py`.
        _ if Path::new(&program_name(words)).extension().is_some_and(|ending| ending == "py") => {
            let words = [&[words[0].with_text("python")], words].concat();
            shell::evaluate_nested(command, &words, &all, files)
        }
        _ => shell::evaluate_nested(command, words, &all, files),
    })
}

fn mpi_ranks(flags: &[Word]) -> Known<i64> {
    let count = flags.windows(2).find_map(|pair| {
        let flag = pair[0].known().filter(|flag| matches!(*flag, "-n" | "-np" | "--np"))?;
        let count = pair[1].known()?.parse::<i64>().ok().filter(|count| *count > 0)?;
        Some(Known::Is(count, Origin::in_script(pair[1].place.clone(), flag)))
    });
    count.unwrap_or_else(|| Known::unknown("mpirun decides how many processes start"))
}
