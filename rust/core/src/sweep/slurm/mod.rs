//! Slurm job arrays that train the runs.

mod command;
mod quote;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::command::Command;
use self::quote::{directive, word};
use super::folder::MANIFEST;
use super::{Run, Runs, Sweep, Watch};
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::{divisors, positive};
use crate::system::output;
use crate::text::{brief, is_unprintable};
use crate::write::json_line;

pub(super) const SUBMIT: &str = "submit.sh";
/// The folder in which a task that succeeds leaves a file named by its run id.
pub(super) const DONE: &str = "done";
/// Without a file, `accelerate launch` would add the user's default one, which may contradict the run.
const ACCELERATE_CONFIG: &str = "compute_environment: LOCAL_MACHINE\ndistributed_type: DEEPSPEED\n";
/// Slurm's default `max_script_size` is twice this.
const MOST_SCRIPT_BYTES: usize = 2 << 20;
/// Options whose values follow from the runs.
const OWN_OPTIONS: [&str; 4] = ["--array", "--nodes", "--ntasks", "--ntasks-per-node"];

/// The program that starts a run's processes on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// `torchrun`.
    Torchrun,
    /// `accelerate launch`.
    Accelerate,
}

impl Launcher {
    /// The launcher of that name.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "torchrun" => Ok(Self::Torchrun),
            "accelerate" => Ok(Self::Accelerate),
            _ => Err(Error::config(
                "launcher",
                format!("must be \"torchrun\" or \"accelerate\", not \"{}\"", brief(name)),
            )),
        }
    }
}

/// The cluster, and how to train on it.
#[derive(Clone, Debug)]
pub struct JobOptions {
    /// The training script and its arguments, with placeholders.
    pub command: Vec<String>,
    /// The launcher.
    pub launcher: Launcher,
    /// The most processes on one node.
    pub gpus_per_node: i64,
    /// Asks Slurm for a GPU for each process.
    pub request_gpus: bool,
    /// The cluster's `MaxArraySize`.
    pub max_array_size: i64,
    /// Further options for `sbatch`, each `--name` or `--name=value`.
    pub sbatch: Vec<String>,
}

/// Options that have been checked against a sweep, so that a fault shows before any work.
pub struct Jobs {
    options: JobOptions,
    command: Command,
    folder: PathBuf,
    /// The absolute paths that the scripts hold: of the folder, and of where the training starts.
    folder_text: String,
    work_folder: String,
    directives: String,
}

impl Jobs {
    /// Plans to write into a folder. The training will start in the current folder.
    pub fn new(sweep: &Sweep, folder: &Path, options: JobOptions) -> Result<Self> {
        positive("gpus_per_node", options.gpus_per_node)?;
        positive("max_array_size", options.max_array_size)?;
        let command = Command::new(&options.command, sweep)?;
        let folder_text = output::absolute_text(folder)?;
        if folder_text.contains(|c| c == '\\' || is_unprintable(c)) {
            let cause = "Slurm cannot log to a folder whose path holds a backslash or a control character";
            return Err(Error::config("", cause).in_file(folder, None));
        }
        let mut directives = directive("--job-name=sweep")?;
        directives += &directive(&format!("--output={}/logs/%A_%a.log", folder_text.replace('%', "%%")))?;
        for option in &options.sbatch {
            if let Some(own) = OWN_OPTIONS.iter().find(|own| option.split('=').next() == Some(own)) {
                return Err(Error::config(
                    "sbatch",
                    format!("{own} follows from the runs, and cannot be set"),
                ));
            }
            directives += &directive(option)?;
        }
        output::probe_folder(folder)?;
        let work_folder = output::absolute_text(Path::new("."))?;
        Ok(Self { options, command, folder: folder.to_owned(), folder_text, work_folder, directives })
    }

    /// Writes the configs, the manifest, the job arrays and `submit.sh`, whose path it returns.
    pub fn write(&self, runs: &Runs, watch: &mut Watch) -> Result<PathBuf> {
        output::write_folder(&self.folder, &[MANIFEST, SUBMIT], |draft| {
            for name in ["configs", DONE, "logs"] {
                output::add_folder(&draft.join(name))?;
            }
            if self.options.launcher == Launcher::Accelerate {
                output::add_file(&draft.join("accelerate.yaml"), ACCELERATE_CONFIG)?;
            }
            self.write_scripts(runs, draft, watch)?;
            runs.fill_with_configs(&draft.join("configs"), watch)?;
            runs.write_manifest(&draft.join(MANIFEST), watch)
        })?;
        Ok(self.folder.join(SUBMIT))
    }

    fn write_scripts(&self, runs: &Runs, draft: &Path, watch: &mut Watch) -> Result<()> {
        let mut by_world_size: BTreeMap<i64, Vec<Array>> = BTreeMap::new();
        for (done, run) in (0..).zip(runs.list()) {
            watch.tick(done, runs.list().len() as u64)?;
            let (world_size, task) = self.task(runs.sweep(), *run)?;
            let arrays = by_world_size.entry(world_size).or_default();
            let has_room = |array: &&mut Array| {
                (array.runs.len() as i64) < self.options.max_array_size
                    && array.cases.len() + task.len() < MOST_SCRIPT_BYTES
            };
            match arrays.last_mut().filter(has_room) {
                Some(array) => array.add(*run, &task),
                None => arrays.push(Array::of(*run, &task)),
            }
        }
        let (mut calls, mut largest) = (String::new(), 0);
        for (world_size, arrays) in by_world_size {
            let (nodes, processes) = self.shape(world_size);
            for (part, array) in arrays.iter().enumerate() {
                let name = format!("nodes{nodes}x{processes}-{part}.sbatch");
                output::add_script(&draft.join(&name), &self.array_script(nodes, processes, array)?)?;
                let ids: String = array.runs.iter().map(|run| format!(" \\\n    {}", run.id)).collect();
                calls += &format!("submit {name}{ids}\n");
                largest = largest.max(array.runs.len());
            }
        }
        let script = format!(
            "#!/bin/bash\n\
             # Written by trainconf. Submits the runs that have neither finished nor a job in the queue.\n\
             # Its arguments go to sbatch.\n\
             set -euo pipefail\nfolder={}\nlargest={largest}\n{}{calls}\
             echo \"$submitted submitted, $waiting in the queue already, $finished finished\"\n",
            word(&self.folder_text)?,
            include_str!("submit.bash"),
        );
        output::add_script(&draft.join(SUBMIT), &script)
    }

    /// A run's world size, and the commands that select it.
    fn task(&self, sweep: &Sweep, run: Run) -> Result<(i64, String)> {
        let point = sweep.point(run.index)?;
        let config = format!("{}/configs/{}.json", self.folder_text, run.id);
        let (params, line) =
            (json_line(&point.params.clone().into()), self.command.line(sweep, run, &point, &config)?);
        Ok((point.world_size.unwrap_or(1), format!("id={} params={}; set -- {line}", run.id, word(&params)?)))
    }

    /// The fewest nodes that share the processes evenly, and the processes on each.
    fn shape(&self, world_size: i64) -> (i64, i64) {
        let fitting =
            divisors(world_size).into_iter().flatten().filter(|count| *count <= self.options.gpus_per_node);
        let processes = fitting.max().unwrap_or(1);
        (world_size / processes, processes)
    }

    /// The script holds its runs itself: Slurm keeps a copy, so writing the folder again cannot mix up a queued job.
    fn array_script(&self, nodes: i64, processes: i64, array: &Array) -> Result<String> {
        let gpus = if self.options.request_gpus {
            format!("#SBATCH --gpus-per-node={processes}\n")
        } else {
            String::new()
        };
        let launch = match self.options.launcher {
            Launcher::Torchrun => include_str!("torchrun.bash"),
            Launcher::Accelerate => include_str!("accelerate.bash"),
        };
        Ok(format!(
            "#!/bin/bash\n\
             # Written by trainconf. {SUBMIT} submits the tasks that are still to do.\n\
             #SBATCH --array=0-{last}\n#SBATCH --nodes={nodes}\n#SBATCH --ntasks-per-node=1\n{gpus}{directives}\
             set -euo pipefail\nfolder={folder}\nnodes={nodes} processes={processes}\ncd {work_folder}\n\n\
             case $SLURM_ARRAY_TASK_ID in\n{cases}\
             *) echo \"error: this script has no task $SLURM_ARRAY_TASK_ID\" >&2; exit 1 ;;\nesac\n\n{task}{launch}",
            last = array.runs.len() - 1,
            directives = self.directives,
            folder = word(&self.folder_text)?,
            work_folder = word(&self.work_folder)?,
            cases = array.cases,
            task = include_str!("task.bash"),
        ))
    }
}

/// The tasks of one script.
#[derive(Default)]
struct Array {
    runs: Vec<Run>,
    cases: String,
}

impl Array {
    fn of(run: Run, task: &str) -> Self {
        let mut array = Self::default();
        array.add(run, task);
        array
    }

    fn add(&mut self, run: Run, task: &str) {
        self.cases += &format!("{}) {task} ;;\n", self.runs.len());
        self.runs.push(run);
    }
}
