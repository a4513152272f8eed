//! A plan's two files, and the command that starts them.

use std::path::{Path, PathBuf};

use super::Cluster;
use crate::build::{LauncherOptions, build_launcher};
use crate::error::{Error, Result};
use crate::identity::saved;
use crate::launch::FileKind;
use crate::schema::Release;
use crate::system::quote::shell_word;
use crate::value::{Map, Value};
use crate::write;

/// Stands in the launcher file for the address that the command supplies.
const MAIN_ADDRESS: &str = "node0";

/// Where a plan was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    /// The DeepSpeed JSON. A plan without one has the launcher file here too.
    pub config: PathBuf,
    /// The Accelerate YAML, which names the JSON by its absolute path.
    pub launcher: PathBuf,
}

impl Cluster {
    /// The launcher's settings for these machines.
    pub(super) fn launcher_options(self) -> Result<LauncherOptions> {
        let is_spread = self.nodes > 1;
        Ok(LauncherOptions {
            world_size: self.world_size()?,
            nodes: self.nodes,
            node_rank: is_spread.then_some(0),
            main_address: is_spread.then(|| MAIN_ADDRESS.to_owned()),
            ..LauncherOptions::default()
        })
    }
}

/// Writes a plan's config and a launcher file for it into a folder, under names made from their content.
pub fn save(config: &Map, cluster: Cluster, release: Release, folder: &Path) -> Result<Files> {
    if FileKind::of(config) == FileKind::Launcher {
        let launcher = saved::save(config, folder, None)?;
        return Ok(Files { config: launcher.clone(), launcher });
    }
    let launcher = build_launcher(&LauncherOptions {
        deepspeed_config: Some(folder.join(saved::saved_name(config, None).0)),
        unsaved_config: Some(config.clone()),
        deepspeed: Some(release.asked.to_string()),
        ..cluster.launcher_options()?
    })?;
    // In this order, a launcher file never names a config that is missing.
    Ok(Files { config: saved::save(config, folder, None)?, launcher: saved::save(&launcher, folder, None)? })
}

/// A POSIX shell command that starts a script which parses the Trainer's arguments.
///
/// On several nodes, each runs it with `NODE_RANK` and `MASTER_ADDR` set.
pub fn launch_command(launcher: &Path, nodes: i64, script: &Path, arguments: &Map) -> Result<String> {
    let mut command =
        format!("accelerate launch --config_file {}", shell_word("launcher", &word("launcher", launcher)?)?);
    if nodes > 1 {
        command += r#" --machine_rank "${NODE_RANK:?}" --main_process_ip "${MASTER_ADDR:?}""#;
    }
    for text in script_words(script, arguments)? {
        command += &format!(" {}", shell_word("script", &text)?);
    }
    Ok(command)
}

/// The script and its flags, not yet quoted. A switch that is off is left out.
pub(super) fn script_words(script: &Path, arguments: &Map) -> Result<Vec<String>> {
    let mut words = vec![word("script", script)?];
    for (name, value) in arguments.iter().filter(|(_, value)| *value != Value::Bool(false)) {
        words.push(format!("--{name}"));
        let items = value.as_list().unwrap_or(std::slice::from_ref(value));
        words.extend(
            items.iter().map(|item| item.as_text().map_or_else(|| write::json_line(item), str::to_owned)),
        );
    }
    Ok(words)
}

/// A path as text that no program takes for an option.
pub(super) fn word(key: &str, path: &Path) -> Result<String> {
    match path.to_str() {
        None => Err(Error::config(key, "the path is not valid Unicode")),
        Some(text) if text.starts_with('-') => Ok(format!("./{text}")),
        Some(text) => Ok(text.to_owned()),
    }
}
