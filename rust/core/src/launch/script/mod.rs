//! The launches on the path that a shell script takes.

mod accelerate;
mod files;
mod framework_processes;
mod framework_words;
mod frameworks;
mod invocation;
mod launcher_flags;
mod launchers;
mod placement;
mod processes;
mod program;
mod program_recipe;
mod wrappers;

pub use invocation::{Invocation, LauncherKind, Program};
pub use placement::Placement;
pub use processes::{Start, VISIBLE_DEVICES};
pub use program::{ProgramArguments, Supplier, TrainerFiles};

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{FileProblem, Launch, LaunchOptions};
use crate::error::Result;
use crate::libraries::slurm::{Header, Job};
use crate::shell::{self, Command, Trace};
use crate::source::Source;
use crate::system::{self, System};

/// A script as it was followed from one folder.
#[derive(Debug)]
pub struct FollowedScript {
    pub trace: Trace,
    pub launches: Vec<Launch>,
}

/// The files that a script sees, named from the current folder where they lie under it, so that findings read well.
struct Surroundings<'a> {
    system: &'a dyn System,
    current_folder: PathBuf,
}

impl Surroundings<'_> {
    fn shown<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.current_folder).unwrap_or(path)
    }
}

impl shell::Files for Surroundings<'_> {
    fn read(&self, path: &Path) -> Option<Arc<Source>> {
        self.system.is_file(path).then(|| self.system.read(path).ok())?
    }

    fn is_file(&self, path: &Path) -> bool {
        self.system.is_file(path)
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.system.is_folder(path)
    }

    fn locate(&self, path: &Path) -> PathBuf {
        self.current_folder.join(path)
    }
}

/// Follows a script from `cwd`, or else from the first likely folder from which the files of its launches are found.
pub(super) fn follow(source: &Arc<Source>, options: &LaunchOptions) -> Result<FollowedScript> {
    let files = Surroundings { system: &*options.system, current_folder: system::absolute(Path::new(""))? };
    // The first folder that has all files wins, or else the first of those that lack the fewest.
    let mut best: Option<((usize, usize), FollowedScript)> = None;
    let mut serves = |rank: usize, followed: FollowedScript| {
        let missing = followed.launches.iter().map(missing_files).sum();
        if best.as_ref().is_none_or(|(other, _)| (missing, rank) < *other) {
            best = Some(((missing, rank), followed));
        }
        missing == 0
    };
    // A folder without a launcher's program is read to the end only if no other serves.
    let mut put_off = Vec::new();
    let is_served = options.likely_folders(&source.path)?.enumerate().any(|(rank, cwd)| {
        let (trace, placed) = trace_from(source, cwd, &files, options);
        if placed.iter().any(|(command, _)| launchers::lacks_program(command, &files, options)) {
            put_off.push((rank, trace, placed));
            return false;
        }
        serves(rank, FollowedScript { trace, launches: launches_among(&placed, &files, options) })
    });
    if !is_served {
        put_off.into_iter().any(|(rank, trace, placed)| {
            serves(rank, FollowedScript { trace, launches: launches_among(&placed, &files, options) })
        });
    }
    Ok(best.expect("there is always a likely folder").1)
}

fn missing_files(launch: &Launch) -> usize {
    let configs = launch.unusable_files.iter().filter(|file| matches!(file.problem, FileProblem::Missing));
    let program = launch.invocation.as_ref().and_then(|invocation| invocation.program.as_ref());
    configs.count() + usize::from(program.is_some_and(|program| program.is_found == Some(false)))
}

fn trace_from(
    source: &Arc<Source>,
    cwd: PathBuf,
    files: &Surroundings,
    options: &LaunchOptions,
) -> (Trace, Vec<(Command, Placement)>) {
    let header = Header::of(source);
    let job = header.request.map(|request| Arc::new(Job::new(request)));
    let mut variables = job.as_ref().map(|job| job.variables(&cwd)).unwrap_or_default();
    variables.extend(options.env.iter().map(|(name, value)| (name.clone(), Ok(value.clone()))));
    let moved_to = job.as_ref().and_then(|job| job.request.text("chdir")?.value());
    let first_folder = cwd;
    let cwd: PathBuf = first_folder.join(moved_to.map_or("", String::as_str)).components().collect();
    let mut trace = shell::evaluate(source, &shell::Start { cwd, variables }, files);
    let outermost =
        Placement { first_folder, job, header_faults: header.faults.into(), ..Placement::default() };
    let placed = placement::place_commands(&mut trace, &outermost, files);
    (trace, placed)
}

fn launches_among(
    placed: &[(Command, Placement)],
    files: &Surroundings,
    options: &LaunchOptions,
) -> Vec<Launch> {
    let (mut launches, mut others) = (Vec::new(), Vec::new());
    for (command, placement) in placed {
        match launchers::launch_of(command, placement, files, options) {
            Some(mut launch) => {
                launch.excuse_absent_files(&others, options);
                launches.push(launch);
            }
            None => others.push(command),
        }
    }
    launches
}

impl LaunchOptions {
    /// The folders that a job may start in: `cwd`, or else the current folder, a file's own, and those above that up
    /// to the repository's root.
    pub(super) fn likely_folders(&self, file: &Path) -> Result<impl Iterator<Item = PathBuf> + use<'_>> {
        let first = system::absolute(self.cwd.as_deref().unwrap_or(Path::new("")))?;
        let own = system::absolute(file)?.parent().filter(|_| self.cwd.is_none()).map(Path::to_owned);
        let is_root = |folder: &Path| {
            self.system.is_folder(&folder.join(".git")) || self.system.is_file(&folder.join(".git"))
        };
        // The root is sought only once the first two folders have not served.
        let above = own.clone().into_iter().flat_map(move |own| {
            // Outside a repository nothing marks its root, and the file system's own root is no likely place.
            let count = own.ancestors().position(is_root).map_or(FOLDERS_WITHOUT_ROOT, |root| root + 1);
            own.ancestors().take(count).skip(1).map(Path::to_owned).collect::<Vec<_>>()
        });
        Ok([first.clone()]
            .into_iter()
            .chain(own.into_iter().chain(above).filter(move |folder| *folder != first)))
    }
}

/// So many folders, from a script's own upward, are tried where no repository holds it.
const FOLDERS_WITHOUT_ROOT: usize = 8;
