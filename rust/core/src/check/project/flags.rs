//! Lays a command's flags over a project's table.

use std::path::Path;
use std::sync::Arc;

use super::Project;
use crate::check::CheckOptions;
use crate::error::{Error, Result};
use crate::launch::{ConfigOrFile, FileKind, Input, LaunchOptions};
use crate::libraries::deepspeed::Host;
use crate::memory::{Gpu, LaunchBudget, Sizing};
use crate::source::Source;
use crate::system::{InMemory, System};
use crate::value::Map;

/// What a command line says of the run.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// These name a DeepSpeed release only if the user did.
    pub options: CheckOptions,
    pub names_versions: bool,
    /// Those of a budget's keywords that are given, with `model` as the path of a file.
    pub budget: Map,
    /// The command estimates memory, for which it needs no GPU.
    pub estimates: bool,
}

/// What the files of one project are checked against.
#[derive(Debug)]
pub struct Target {
    /// For a config, which says little of its run.
    for_config: CheckOptions,
    /// Without what the table says of the run's processes and host, since a launch says that itself.
    for_launch: CheckOptions,
    /// What is said of the model, and the GPU.
    pub sizing: Sizing,
    pub gpu: Option<Gpu>,
}

impl Flags {
    /// These flags, with texts that are then found as files of the current folder.
    pub fn with_pasted(mut self, texts: &[Source]) -> Self {
        if !texts.is_empty() {
            let mut files = InMemory::above(Arc::clone(&self.options.launch.system));
            texts.iter().for_each(|source| files.put(source.clone()));
            self.options.launch.system = Arc::new(files);
        }
        self
    }

    pub(super) fn over(&self, project: &Project) -> Result<Target> {
        let (flags, table) = (&self.options.launch, &project.options.launch);
        let of_release = if flags.deepspeed.is_some() || self.names_versions { flags } else { table };
        let of_project = project.versions.clone().filter(|_| !self.names_versions);
        let launch = LaunchOptions {
            deepspeed: of_release.deepspeed,
            deepspeed_is_installed: of_release.deepspeed_is_installed,
            versions: of_project.map_or_else(|| flags.versions.clone(), |own| own.in_run_of(&flags.versions)),
            client_optimizer: flags.client_optimizer.or(table.client_optimizer),
            model_kind: flags.model_kind.or(table.model_kind),
            cwd: flags.cwd.clone().or_else(|| table.cwd.clone()),
            env: table.env.iter().chain(&flags.env).cloned().collect(),
            ..flags.clone()
        };
        let (sizing, gpu) = self.sizing_over(project)?;
        let for_launch = CheckOptions {
            launch: launch.with_installed_deepspeed(),
            upgrade_from: self.options.upgrade_from.clone().or_else(|| project.options.upgrade_from.clone()),
            budget: self.budget(&sizing, gpu, project)?,
            ignore: [&project.options.ignore[..], &self.options.ignore].concat(),
            per_file_ignores: project.options.per_file_ignores.clone(),
        };
        let mut for_config = for_launch.clone();
        let launch = &mut for_config.launch;
        launch.world_size = flags.world_size.or(table.world_size);
        launch.host = flags.host.or(table.host.filter(|_| flags.training_arguments.is_none()));
        if let Some(arguments) = &table.training_arguments
            && flags.host.is_none_or(|host| host == Host::Transformers)
        {
            launch.training_arguments =
                Some(arguments.merge(&flags.training_arguments.clone().unwrap_or_default()));
        }
        Ok(Target { for_config, for_launch, sizing, gpu })
    }

    /// The flags' keywords of a budget, over the table's.
    fn sizing_over(&self, project: &Project) -> Result<(Sizing, Option<Gpu>)> {
        let is_model = |name: &str| matches!(name, "model" | "parameters");
        let names_model = self.budget.iter().any(|(name, _)| is_model(name));
        let of_table = project.budget.iter().filter(|(name, _)| !(names_model && is_model(name)));
        let keywords: Map = of_table.chain(&self.budget).cloned().collect();
        sizing(&keywords, &*self.options.launch.system).map_err(|error| blame_table(error, project))
    }

    fn budget(&self, sizing: &Sizing, gpu: Option<Gpu>, project: &Project) -> Result<Option<LaunchBudget>> {
        let is_asked = sizing.model.is_some() || !sizing.options.is_empty();
        let budget = match gpu {
            Some(gpu) => LaunchBudget::new(sizing.clone(), gpu.bytes).map(Some),
            None if is_asked && !self.estimates => Err(incomplete_budget()),
            None => Ok(None),
        };
        budget.map_err(|error| blame_table(error, project))
    }
}

/// The error for a budget that neither the caller nor a launch completes.
pub fn incomplete_budget() -> Error {
    Error::config("", "a memory check needs --model, --gpu-memory and --seq-len")
}

fn blame_table(error: Error, project: &Project) -> Error {
    match error {
        Error::Config(fault) if !project.budget.is_empty() && fault.file.is_none() => {
            let key = format!("tool.trainconf.budget.{}", fault.key.replace('_', "-"));
            Error::config(key.trim_end_matches('.'), fault.cause).in_file(&project.file, None)
        }
        other => other,
    }
}

fn sizing(keywords: &Map, system: &dyn System) -> Result<(Sizing, Option<Gpu>)> {
    let gpu = keywords.get("gpu_memory").map(|gpu| Gpu::parse("gpu_memory", gpu)).transpose()?;
    let model = match keywords.get("model").map(|model| model.as_text().map(Path::new)) {
        None => None,
        Some(None) => {
            return Err(Error::config("model", "must be the path of a config.json or of its folder"));
        }
        Some(Some(path)) if system.is_folder(path) => Some(path.join("config.json")),
        Some(Some(path)) => Some(path.to_owned()),
    };
    let options = keywords.with("model", None).with("gpu_memory", None);
    Ok((Sizing::new(model.map(ConfigOrFile::File), &options)?, gpu))
}

impl Target {
    /// Reads a file, and gives the options that suit what it has turned out to be.
    pub fn read(&self, file: &Path) -> Result<(Input, CheckOptions)> {
        let mut options = self.for_launch.clone();
        let mut input = Input::of_file(file, &options.launch)?;
        let (given, of_table) = (&self.for_launch.launch, &self.for_config.launch);
        let adds_size = given.world_size != of_table.world_size
            && input.launches.iter().any(|launch| launch.world_size().is_none());
        let adds_host = matches!(input.kind, FileKind::DeepSpeed | FileKind::Launcher | FileKind::Other)
            && (given.host != of_table.host || given.training_arguments != of_table.training_arguments);
        if adds_size || adds_host {
            options = if adds_host { self.for_config.clone() } else { options };
            options.launch.world_size = if adds_size { of_table.world_size } else { given.world_size };
            input = Input::of_file(file, &options.launch)?;
        }
        let in_file = options.per_file_ignores.iter().flat_map(|ignores| ignores.rules_for(file));
        options.ignore.extend(in_file.collect::<Vec<_>>());
        Ok((input, options))
    }
}
