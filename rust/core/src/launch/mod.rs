//! One launch of a training job, put together from whatever files and flags describe it.
//!
//! A lone config file is the simplest case: a launch of which the rest is unknown.

mod deepspeed_config;
pub mod discover;
mod input;
mod kind;
mod options;
mod parsed_file;
pub mod pasted;
mod recipe;
mod releases;
mod resolve;
mod script;
mod secrets;
mod summary;
pub mod template;

pub use deepspeed_config::{DeepSpeedConfig, FileProblem, NamedFile};
pub use input::{ConfigOrFile, Input};
pub use kind::FileKind;
pub(crate) use kind::is_script;
pub use options::LaunchOptions;
pub use parsed_file::ParsedFile;
pub use releases::{Basis, Chosen, Releases, Versions, installed_on};
pub use resolve::resolve;
pub use script::{
    Invocation, LauncherKind, Placement, Program, ProgramArguments, Start, Supplier, TrainerFiles,
    VISIBLE_DEVICES,
};

use crate::error::Result;
use crate::finding::{Known, Origin, Reason, Unchecked};
use crate::libraries::deepspeed::{self, Host, Script, Target};
use crate::libraries::recipes::Recipe;
use crate::libraries::{accelerate, transformers, trl};

/// Its parts are large, and most launches have few of them, so each lies in a box.
#[derive(Debug)]
pub struct Launch {
    pub releases: Releases,
    pub processes: Processes,
    /// The command, for a launch that a script starts.
    pub invocation: Option<Box<Invocation>>,
    /// The file and flags of `accelerate launch`, if that starts the job.
    pub accelerate: Option<Box<accelerate::Launcher>>,
    /// What a training framework is given, from a file or by flags.
    pub recipe: Option<Box<Recipe>>,
    /// The Trainer's arguments, if the program is known to use it.
    pub trainer: Option<Box<transformers::Arguments>>,
    /// What is known of the program that a command starts.
    pub program: Option<Box<ProgramArguments>>,
    /// The fields that TRL adds to the Trainer's arguments, if the program uses one of its configs.
    pub trl: Option<Box<trl::Arguments>>,
    /// The files that the Trainer's arguments name, beside the DeepSpeed config.
    pub trainer_files: TrainerFiles,
    /// The DeepSpeed config, if the launch has one that could be read.
    pub deepspeed: Option<DeepSpeedConfig>,
    /// Every config file that was read.
    pub files: Vec<ParsedFile>,
    /// The files that are named but could not be used.
    pub unusable_files: Vec<NamedFile>,
    pub unchecked: Vec<Unchecked>,
}

#[derive(Clone, Debug)]
pub struct Processes {
    /// The processes on all nodes together.
    pub world_size: Known<i64>,
    pub nodes: Known<i64>,
}

impl Processes {
    fn on_each_node(nodes: Known<i64>, per_node: Known<i64>) -> Self {
        let world_size = match &nodes {
            Known::Is(nodes, _) => {
                per_node.convert(|count| count.checked_mul(*nodes).filter(|size| count > 0 && *size > 0))
            }
            other => other.clone(),
        };
        Self { world_size, nodes }
    }
}

impl Launch {
    /// A launch of which only what the caller says is known.
    fn from_options(options: &LaunchOptions) -> Self {
        let mut releases = Releases::new(options);
        let trainer = options.training_arguments.as_ref().map(|given| {
            let schema = releases.choose(&transformers::TRANSFORMERS, options).schema;
            transformers::Arguments::of_caller(schema, given)
        });
        let trl = (options.training_arguments.as_ref()).and_then(|given| {
            trl::Arguments::of_caller(given, || releases.choose(&trl::TRL, options).schema)
        });
        let world_size = match options.world_size {
            Some(size) => Known::Is(size, Origin::caller("world_size")),
            None => Known::Unknown(Reason::fixed("no world size is given")),
        };
        Self {
            releases,
            processes: Processes {
                world_size,
                nodes: Known::Unknown(Reason::fixed("no number of nodes is given")),
            },
            invocation: None,
            accelerate: None,
            recipe: None,
            trainer: trainer.map(Box::new),
            program: None,
            trl: trl.map(Box::new),
            trainer_files: TrainerFiles::default(),
            deepspeed: None,
            files: Vec::new(),
            unusable_files: Vec::new(),
            unchecked: Vec::new(),
        }
    }

    /// Refuses a launch that names a file which cannot be used.
    pub fn require_named_files(&self) -> Result<()> {
        self.unusable_files.first().map_or(Ok(()), |file| Err(file.refusal()))
    }

    /// The releases of the libraries that the launch runs.
    pub fn releases_in_use(&self) -> impl Iterator<Item = &Chosen> {
        let runs_deepspeed = self.deepspeed.is_some()
            || self
                .invocation
                .as_ref()
                .is_some_and(|invocation| invocation.launcher == LauncherKind::DeepSpeed);
        self.releases.all().skip(usize::from(!runs_deepspeed))
    }

    /// Whether the launch is at most a DeepSpeed config that no file holds.
    pub fn is_config_in_memory(&self) -> bool {
        let is_started = self.invocation.is_some() || self.accelerate.is_some() || self.recipe.is_some();
        !is_started && self.trainer.is_none() && self.trl.is_none() && self.files.is_empty()
    }

    pub fn world_size(&self) -> Option<i64> {
        self.processes.world_size.value().copied()
    }

    /// The DeepSpeed config under its likeliest host.
    pub fn deepspeed_settings(&self) -> Option<&deepspeed::Settings> {
        self.deepspeed.as_ref().map(|config| &config.under_hosts[0])
    }

    /// The host, if the caller has named it or the launch has Trainer arguments.
    fn stated_host(&self, options: &LaunchOptions) -> Option<Host> {
        options
            .host
            .or(self.trainer.as_ref().map(|_| Host::Transformers))
            .or(self.program.as_ref().and_then(|program| program.host))
    }

    /// The run that this launch's DeepSpeed config is for.
    fn target(&mut self, host: Host, options: &LaunchOptions) -> Target {
        let script = Script {
            trainer: self.trainer.as_ref().map(|arguments| arguments.values().into()),
            client_optimizer: options.client_optimizer,
            model_kind: options.model_kind,
            ..Script::default()
        };
        let target =
            Target { script, ..Target::new(self.releases.deepspeed.release, host, self.world_size()) };
        self.releases.under_host(host, &target, options)
    }
}
