//! What the caller says of a launch.

use std::path::PathBuf;
use std::sync::Arc;

use super::Versions;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::positive;
use crate::libraries::deepspeed::{Host, ModelKind};
use crate::schema::Release;
use crate::system::{Disk, System};
use crate::value::Map;

/// Whatever is left out is read from the launch or inferred, and the report says how.
#[derive(Clone, Debug)]
pub struct LaunchOptions {
    /// The number of processes.
    pub world_size: Option<i64>,
    /// The library that reads the DeepSpeed config.
    pub host: Option<Host>,
    /// The DeepSpeed release, which outweighs `versions`.
    pub deepspeed: Option<Release>,
    /// That release is the one installed here, not one that the user named.
    pub deepspeed_is_installed: bool,
    /// Where the releases of the libraries come from.
    pub versions: Versions,
    /// The Trainer's arguments by name. One that is absent or null is unknown.
    pub training_arguments: Option<Map>,
    /// Whether the script passes a plain torch optimizer of its own.
    pub client_optimizer: Option<bool>,
    pub model_kind: Option<ModelKind>,
    /// The folder that the job starts in.
    pub cwd: Option<PathBuf>,
    /// The variables that the caller of a script would set.
    pub env: Vec<(String, String)>,
    pub system: Arc<dyn System>,
}

impl Default for LaunchOptions {
    fn default() -> Self {
        Self {
            world_size: None,
            host: None,
            deepspeed: None,
            deepspeed_is_installed: false,
            versions: Versions::default(),
            training_arguments: None,
            client_optimizer: None,
            model_kind: None,
            cwd: None,
            env: Vec::new(),
            system: Arc::new(Disk),
        }
    }
}

impl LaunchOptions {
    /// These options, unless they contradict each other.
    pub fn validated(self) -> Result<Self> {
        self.world_size.map(|size| positive("world_size", size)).transpose()?;
        if self.training_arguments.is_some() && self.host.is_some_and(|host| host != Host::Transformers) {
            return Err(Error::config("training_arguments", "they belong to the host \"transformers\""));
        }
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !self.system.is_folder(cwd)) {
            return Err(Error::config("cwd", format!("{} is not a folder", cwd.display())));
        }
        Ok(self)
    }
}
