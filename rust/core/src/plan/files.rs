//! A plan's two files, and the command that starts them.

use std::path::{Path, PathBuf};

use super::Cluster;
use crate::build::{LauncherOptions, build_launcher};
use crate::error::{Error, Result};
use crate::identity::saved;
use crate::schema::Release;
use crate::system::quote::shell_word;
use crate::value::{Map, Value};

/// Stands in the launcher file for the address that the command supplies.
const MAIN_ADDRESS: &str = "node0";

/// Where a plan was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    /// The DeepSpeed JSON.
    pub config: PathBuf,
    /// The Accelerate YAML, which names the JSON by its absolute path.
    pub launcher: PathBuf,
}

/// Writes a plan's config and a launcher file for it into a folder, under names made from their content.
pub fn save(config: &Map, cluster: Cluster, release: Release, folder: &Path) -> Result<Files> {
    let path = folder.join(saved::saved_name(config, None).0);
    let is_spread = cluster.nodes > 1;
    let launcher = build_launcher(&LauncherOptions {
        deepspeed_config: Some(path),
        unsaved_config: Some(config.clone()),
        world_size: cluster.world_size()?,
        nodes: cluster.nodes,
        node_rank: is_spread.then_some(0),
        main_address: is_spread.then(|| MAIN_ADDRESS.to_owned()),
        deepspeed: Some(release.asked.to_string()),
        ..LauncherOptions::default()
    })?;
    // In this order, a launcher file never names a config that is missing.
    Ok(Files { config: saved::save(config, folder, None)?, launcher: saved::save(&launcher, folder, None)? })
}

/// A POSIX shell command that starts a script which parses the Trainer's arguments.
///
/// On several nodes, each runs it with `NODE_RANK` and `MASTER_ADDR` set.
pub fn launch_command(launcher: &Path, nodes: i64, script: &Path, trainer_arguments: &Map) -> Result<String> {
    let mut command = format!("accelerate launch --config_file {}", word("launcher", launcher)?);
    if nodes > 1 {
        command += r#" --machine_rank "${NODE_RANK:?}" --main_process_ip "${MASTER_ADDR:?}""#;
    }
    command += &format!(" {}", word("script", script)?);
    for (name, value) in trainer_arguments.iter().filter(|(_, value)| *value != Value::Bool(false)) {
        command += &format!(
            " {} {}",
            shell_word(name, &format!("--{name}"))?,
            shell_word(name, &value.to_string())?
        );
    }
    Ok(command)
}

/// A path as one word that no program takes for an option.
fn word(key: &str, path: &Path) -> Result<String> {
    match path.to_str() {
        None => Err(Error::config(key, "the path is not valid Unicode")),
        Some(text) if text.starts_with('-') => shell_word(key, &format!("./{text}")),
        Some(text) => shell_word(key, text),
    }
}
