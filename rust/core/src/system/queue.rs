//! Slurm's queue.

use std::process::{Command, Stdio};

use foldhash::HashMap;

/// The state of each array task that has not ended, by `JOB_TASK`, or why Slurm did not say.
/// An empty name stands for the local cluster.
pub fn tasks(cluster: &str) -> Result<HashMap<String, String>, String> {
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--array", "--all", "--format=%F_%K %T"]).stdin(Stdio::null());
    squeue.args((!cluster.is_empty()).then(|| format!("--clusters={cluster}")));
    // These variables narrow what it lists.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        squeue.env_remove(name);
    }
    let output = squeue.output().map_err(|error| format!("squeue cannot be started: {}", error.kind()))?;
    if !output.status.success() {
        return Err(format!("squeue failed: {}", String::from_utf8_lossy(&output.stderr).trim()));
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let rows = listing.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
    Ok(rows.map(|(task, state)| (task.to_owned(), state.to_owned())).collect())
}
