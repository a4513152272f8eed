//! The Slurm script that starts a plan.

use std::path::{Path, PathBuf};

use super::Cluster;
use super::files::{script_words, word};
use crate::error::{Error, Result};
use crate::identity::fingerprint::fingerprint;
use crate::libraries::slurm::quote;
use crate::map;
use crate::system::{self, atomic};
use crate::value::Map;

/// Options whose values are the plan itself.
const OWN_OPTIONS: [&str; 4] = ["--array", "--nodes", "--ntasks", "--ntasks-per-node"];
/// With one of these, the caller asks for the GPUs or the CPUs in the cluster's own way.
const GPU_OPTIONS: [&str; 3] = ["--gres", "--gpus-per-node", "--gpus"];
const CPU_OPTIONS: [&str; 3] = ["--cpus-per-task", "--cpus-per-gpu", "--exclusive"];

/// What the job runs, and what the caller says of the cluster.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub cluster: Cluster,
    pub launcher: &'a Path,
    pub script: &'a Path,
    pub arguments: &'a Map,
    /// Lines of bash that run before the launcher.
    pub setup: &'a [String],
    /// Further options for `sbatch`, each `--name` or `--name=value`.
    pub sbatch: &'a [String],
}

impl Job<'_> {
    /// Writes the script into a folder, under a name made from its content.
    pub fn write(&self, folder: &Path) -> Result<PathBuf> {
        let text = self.text()?;
        let path = folder.join(format!("train.{}.sbatch", fingerprint(&map! { "text" => text.as_str() })));
        atomic::write(&path, text.as_bytes())?;
        Ok(path)
    }

    fn text(&self) -> Result<String> {
        if self.setup.iter().any(|line| line.contains(['\0', '\r'])) {
            return Err(Error::config("setup", "sbatch refuses a script with a carriage return or a NUL"));
        }
        let quoted =
            |words: Vec<String>| words.iter().map(|text| quote::word(text)).collect::<Result<Vec<_>>>();
        let launcher = quote::word(&word("launcher", &system::absolute(self.launcher)?)?)?;
        let script = quoted(script_words(self.script, self.arguments)?)?.join(" ");
        let setup: String = self.setup.iter().map(|line| format!("{line}\n")).collect();
        let (address, start) = match self.cluster.nodes {
            1 => ("", "accelerate launch"),
            _ => (
                // A node's name need not be known outside Slurm.
                "first=$(scontrol show hostnames \"$SLURM_JOB_NODELIST\" | sed -n 1p)\n\
                 address=$(scontrol show node \"$first\" | sed -n 's/.*NodeAddr=\\([^ ]*\\).*/\\1/p')\n",
                // Each node needs its own rank, so the variable is expanded there.
                "srun --kill-on-bad-exit=1 ${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK} \\\n    \
                 bash -c 'exec accelerate launch --machine_rank \"$SLURM_NODEID\" \"$@\"' accelerate \\\n    \
                 --main_process_ip \"$address\"",
            ),
        };
        Ok(format!(
            "#!/bin/bash\n{}\n\
             # Written by trainconf. Submit it from the folder that the training starts in.\n\
             # Arguments after its name go to the training script.\n\
             set -eo pipefail\n{setup}{address}\
             # Jobs that share a node have different ids.\n\
             port=$((20000 + SLURM_JOB_ID % 9000))\n\
             {start} --main_process_port \"$port\" \\\n    --config_file {launcher} \\\n    {script} \"$@\"\n",
            self.directives()?,
        ))
    }

    /// The caller's lines come last, since a later one wins.
    fn directives(&self) -> Result<String> {
        let named = |options: &[&'static str]| {
            options
                .iter()
                .copied()
                .find(|name| self.sbatch.iter().any(|given| given.split('=').next() == Some(name)))
        };
        if let Some(name) = named(&OWN_OPTIONS) {
            return Err(Error::config("sbatch", format!("{name} follows from the plan, and cannot be set")));
        }
        let Cluster { nodes, gpus_per_node } = self.cluster;
        let mut own =
            vec!["--job-name=train".to_owned(), format!("--nodes={nodes}"), "--ntasks-per-node=1".to_owned()];
        own.extend(named(&GPU_OPTIONS).is_none().then(|| format!("--gpus-per-node={gpus_per_node}")));
        // A node has one task, which would get one CPU.
        own.extend(named(&CPU_OPTIONS).is_none().then(|| format!("--cpus-per-task={gpus_per_node}")));
        own.iter().chain(self.sbatch).map(|option| quote::directive(option)).collect()
    }
}
