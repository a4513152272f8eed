//! The text of the job arrays and of `submit.sh`.

use std::collections::BTreeMap;

use super::options::{JobOptions, Launcher, Shape};
use super::{SUBMIT, Task, short_digest};
use crate::error::Result;
use crate::identity::RunId;
use crate::libraries::slurm::quote::word;

/// Slurm's default `max_script_size` is twice this.
const MOST_SCRIPT_BYTES: usize = 2 << 20;
/// Starts the line that `submit.sh` looks for in each array, to know that the two were written together.
pub(super) const STAMP: &str = "# Belongs to write ";

/// The tasks of one script. It holds them itself: Slurm keeps a copy, so a later write cannot mix up a queued job.
#[derive(Default)]
struct Array<'a> {
    tasks: Vec<&'a Task>,
    cases: String,
}

pub(super) struct Scripts<'a> {
    pub options: &'a JobOptions,
    /// The absolute paths of the job folder, and of where the training starts.
    pub folder: &'a str,
    pub work_folder: &'a str,
    /// The runs whose ids have been corrected, each with the id that it had.
    pub former_ids: Vec<(RunId, RunId)>,
}

impl Scripts<'_> {
    /// The name and the text of each script.
    pub fn of(&self, tasks: &[Task]) -> Result<Vec<(String, String)>> {
        let mut by_world_size: BTreeMap<i64, Vec<Array>> = BTreeMap::new();
        for task in tasks {
            let arrays = by_world_size.entry(task.world_size).or_default();
            let has_room = |array: &Array| {
                (array.tasks.len() as i64) < self.options.max_array_size
                    && array.cases.len() + task.params.len() + task.line.len() < MOST_SCRIPT_BYTES
            };
            if !arrays.last().is_some_and(has_room) {
                arrays.push(Array::default());
            }
            let Some(array) = arrays.last_mut() else { continue };
            let Task { run, params, command, line, .. } = task;
            let number = array.tasks.len();
            array.cases +=
                &format!("{number}) id={} params={params} command={command}; set -- {line} ;;\n", run.id);
            array.tasks.push(task);
        }
        let mut arrays = Vec::new();
        for (world_size, parts) in by_world_size {
            let shape = self.options.shape(world_size);
            let name = |part| format!("nodes{}x{}-{part}.sbatch", shape.nodes, shape.processes);
            arrays.extend(parts.into_iter().enumerate().map(|(part, array)| (name(part), shape, array)));
        }
        let calls: String = arrays.iter().map(|(name, _, array)| call(name, array)).collect();
        let stamp = format!("{STAMP}{}", short_digest(&format!("{calls}{:?}", self.options)));
        let largest = arrays.iter().map(|(.., array)| array.tasks.len()).max().unwrap_or(0);
        let names: Vec<_> = arrays.iter().map(|(name, ..)| name.as_str()).collect();
        let mut scripts = vec![(SUBMIT.to_owned(), self.submit(&stamp, &names, largest, &calls)?)];
        for (name, shape, array) in &arrays {
            scripts.push((name.clone(), self.array(&stamp, *shape, array)?));
        }
        Ok(scripts)
    }

    fn submit(&self, stamp: &str, arrays: &[&str], largest: usize, calls: &str) -> Result<String> {
        let former: String =
            self.former_ids.iter().map(|(id, former)| format!("\n    [{id}]={former} ")).collect();
        let limit = |most: Option<i64>| most.map(|most| most.to_string()).unwrap_or_default();
        Ok(format!(
            "#!/bin/bash\n\
             # Written by trainconf. Submits the runs that have neither finished nor a job in the queue.\n\
             # With --rerun, also those that finished under another command or release. Other arguments go to sbatch.\n\
             set -euo pipefail\nfolder={}\nlargest={largest}\nmax_running={}\nmax_submitted={}\n\
             stamp='{stamp}'\narrays=({})\ndeclare -A former_id=({former})\n\n{}\n{calls}summarise\n",
            word(self.folder)?,
            limit(self.options.max_running),
            limit(self.options.max_submitted),
            arrays.join(" "),
            include_str!("submit.bash"),
        ))
    }

    fn array(&self, stamp: &str, shape: Shape, array: &Array) -> Result<String> {
        let launch = match self.options.launcher {
            Launcher::Torchrun => include_str!("torchrun.bash"),
            Launcher::Accelerate => include_str!("accelerate.bash"),
            Launcher::None => include_str!("no_launcher.bash"),
        };
        Ok(format!(
            "#!/bin/bash\n\
             # Written by trainconf. {SUBMIT} submits the tasks that are still to do.\n{stamp}\n{directives}\
             set -euo pipefail\nfolder={folder}\nnodes={nodes} processes={processes}\ncd {work_folder}\n\n\
             case $SLURM_ARRAY_TASK_ID in\n{cases}\
             *) echo \"error: this script has no task $SLURM_ARRAY_TASK_ID\" >&2; exit 1 ;;\nesac\n\n\
             {task}{setup}{launch}\
             echo \"$command\" >\"$folder/started/$id.done\"\nmv \"$folder/started/$id.done\" \"$folder/done/$id\"\n",
            directives = self.options.directives(shape, array.tasks.len(), self.folder)?,
            folder = word(self.folder)?,
            nodes = shape.nodes,
            processes = shape.processes,
            work_folder = word(self.work_folder)?,
            cases = array.cases,
            task = include_str!("task.bash"),
            setup = self.setup(),
        ))
    }

    /// Inside a function, the caller's lines cannot overwrite the task's variables or arguments.
    fn setup(&self) -> String {
        if self.options.setup.is_empty() {
            return String::new();
        }
        format!(
            "set_up() {{\nlocal folder id params command nodes processes address port\n{}\n\n}}\n\
             # Scripts that activate an environment often read variables that are not set.\nset +u\nset_up\nset -u\n\n",
            self.options.setup.join("\n")
        )
    }
}

/// The line of `submit.sh` for one array.
fn call(name: &str, array: &Array) -> String {
    let runs = array.tasks.iter().map(|task| format!(" \\\n    {}:{}", task.run.id, task.command));
    format!("submit {name}{}\n", runs.collect::<String>())
}
