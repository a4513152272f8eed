//! Slurm job arrays that train the runs. docs/slurm.md describes the folder.

mod command;
mod corrected;
mod earlier;
mod options;
mod scripts;
mod status;

use std::path::{Path, PathBuf};

use self::command::Command;
pub use self::options::{JobOptions, Launcher};
use self::scripts::Scripts;
pub use self::status::status;
use super::folder::MANIFEST;
use super::record::Rewrite;
use super::{Run, Runs, Sweep, Watch};
use crate::error::{Error, Result};
use crate::identity::fingerprint::digest;
use crate::libraries::slurm::quote;
use crate::system::output;
use crate::text::is_unprintable;
use crate::write::json_line;

pub(super) const SUBMIT: &str = "submit.sh";
/// A task that succeeds leaves a file here, named by its run id and holding the digest of its command.
pub(super) const DONE: &str = "done";
/// Marks the runs that have finished under another release or host, and so under another id.
const OTHER_RELEASE: &str = "other-release";
/// A line for each task that was submitted: its number, and its run id.
const SUBMITTED: &str = "submitted.txt";
/// Without a file, `accelerate launch` would add the user's default one, which may contradict the run.
const ACCELERATE_CONFIG: &str = "compute_environment: LOCAL_MACHINE\ndistributed_type: DEEPSPEED\n";

/// Options that have been checked against a sweep, so that a fault shows before any work.
pub struct Jobs {
    options: JobOptions,
    command: Command,
    folder: PathBuf,
    /// The absolute paths that the scripts hold: of the folder, and of where the training starts.
    folder_text: String,
    work_folder: String,
}

/// One run, as the scripts hold it.
struct Task {
    run: Run,
    world_size: i64,
    /// Its `params` as one word of bash, and its command as several.
    params: String,
    line: String,
    /// The digest of its command, which is the same wherever the folder is and however the sweep is widened.
    command: String,
}

impl Jobs {
    /// Plans to write into a folder. The training will start in the current folder.
    pub fn new(sweep: &Sweep, folder: &Path, options: JobOptions) -> Result<Self> {
        options.validate()?;
        if sweep.template().is_some() {
            return Err(Error::config(
                "slurm",
                "jobs need a DeepSpeed config as the base; write copies of a launch with --out",
            ));
        }
        let command = Command::new(&options.command, sweep)?;
        let folder_text = output::absolute_text(folder)?;
        if folder_text.contains(|c| c == '\\' || is_unprintable(c)) {
            let cause = "Slurm cannot log to a folder whose path holds a backslash or a control character";
            return Err(Error::config("", cause).in_file(folder, None));
        }
        output::probe_folder(folder)?;
        let work_folder = output::absolute_text(Path::new("."))?;
        Ok(Self { options, command, folder: folder.to_owned(), folder_text, work_folder })
    }

    /// Warnings of values that the command keeps from the job.
    pub fn undelivered(&self, sweep: &Sweep) -> Vec<String> {
        self.command.undelivered(sweep, self.options.launcher)
    }

    /// Writes the configs, the manifest, the job arrays and `submit.sh`.
    /// Returns that script's path, and warnings about the runs that the folder held already.
    pub fn write(&self, runs: &Runs, watch: &mut Watch) -> Result<(PathBuf, Vec<String>)> {
        let mut tasks = Vec::new();
        for (done, run) in (0..).zip(runs.list()) {
            watch.tick(done, runs.list().len() as u64)?;
            tasks.push(self.task(runs.sweep(), *run)?);
        }
        let scripts = Scripts {
            options: &self.options,
            folder: &self.folder_text,
            work_folder: &self.work_folder,
            former_ids: corrected::former_ids(&self.folder, runs)?,
        };
        let fill = |draft: &Path| {
            for name in ["configs", DONE, "logs"] {
                output::add_folder(&draft.join(name))?;
            }
            if self.options.launcher == Launcher::Accelerate {
                output::add_file(&draft.join("accelerate.yaml"), ACCELERATE_CONFIG)?;
            }
            for (name, text) in scripts.of(&tasks)? {
                output::add_script(&draft.join(name), &text)?;
            }
            runs.fill_with_configs(&draft.join("configs"), watch)?;
            runs.write_manifest(&draft.join(MANIFEST), &[], watch)
        };
        let mut warnings = Vec::new();
        let join = |draft: &Path| {
            let rewrite = Rewrite::read(&self.folder, draft)?;
            corrected::make_room(&self.folder, runs, draft)?;
            warnings.extend(earlier::changed_commands(self, &tasks, draft)?);
            let Some(rewrite) = rewrite else { return Ok(()) };
            warnings.extend(earlier::changed_release(&self.folder, &rewrite, draft)?);
            rewrite.keep_earlier_runs(&self.folder, draft)
        };
        // submit.sh goes in before the arrays, because it is the one that notices a write which was cut short.
        output::write_folder(&self.folder, &[MANIFEST, SUBMIT, ".sbatch"], fill, join)?;
        Ok((self.folder.join(SUBMIT), warnings))
    }

    fn task(&self, sweep: &Sweep, run: Run) -> Result<Task> {
        let point = sweep.point(run.index)?;
        let config = format!("{}/configs/{}.json", self.folder_text, run.id);
        let (line, lasting) = self.command.lines(sweep, run, &point, &config)?;
        Ok(Task {
            run,
            world_size: point.world_size.unwrap_or(1),
            params: quote::word(&json_line(&point.params.clone().into()))?,
            line,
            command: short_digest(&lasting),
        })
    }
}

fn short_digest(text: &str) -> String {
    base16ct::lower::encode_string(&digest(text.as_bytes())[..8])
}

/// The digest of the command that a run has finished under. It is empty if any command counts.
fn finished_under(folder: &Path, id: &str) -> Option<String> {
    output::text_of(&folder.join(DONE).join(id)).map(|text| text.trim().to_owned())
}
