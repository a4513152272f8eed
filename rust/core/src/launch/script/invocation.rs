//! The command that starts a launch.

use std::path::PathBuf;

use super::{Placement, Start};
use crate::finding::{Known, Origin};
use crate::libraries::argparse::Parsed;
use crate::libraries::recipes::Framework;
use crate::shell::Command;
use crate::value::Map;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LauncherKind {
    Torchrun,
    DeepSpeed,
    Accelerate,
    Python,
    /// A training framework's own command.
    Framework(Framework),
    /// Python, started once for each task.
    Srun,
    Mpirun,
}

#[derive(Debug)]
pub struct Invocation {
    pub command: Command,
    pub launcher: LauncherKind,
    pub launcher_flags: Parsed,
    pub placement: Placement,
    pub start: Start,
    /// The words that the launcher puts before the program's own, as the first process gets them.
    pub added_words: Vec<&'static str>,
    pub program: Option<Program>,
    pub program_flags: Parsed,
    /// The folder that the command runs in, if known. It is empty for the current folder.
    pub folder: Option<PathBuf>,
    /// The folder is not a guess: the caller gave it, or the program is found from it.
    pub is_folder_certain: bool,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// Its path as written, or its dotted name if it is a module.
    pub name: Known<String>,
    pub is_module: bool,
    /// Whether its file is there. `None` if that cannot be told.
    pub is_found: Option<bool>,
}

impl LauncherKind {
    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Torchrun => "torchrun",
            Self::DeepSpeed => "deepspeed",
            Self::Accelerate => "accelerate",
            Self::Python => "python",
            Self::Framework(framework) => framework.command(),
            Self::Srun => "srun",
            Self::Mpirun => "mpirun",
        }
    }
}

impl Invocation {
    /// The launcher's name in the command.
    pub fn origin(&self) -> Origin {
        Origin::in_script(self.command.words[0].place.clone(), "")
    }

    /// The known values that reach the program, typed and without defaults.
    pub fn arguments(&self) -> Map {
        let flags = &self.program_flags;
        let last = flags.values.iter().filter_map(|flag| flags.get(&flag.name));
        last.filter_map(|flag| Some((flag.name.clone(), flag.value.value()?.clone()))).collect()
    }
}
