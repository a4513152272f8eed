//! What the caller hands over, a mapping or a file, read as the launches that it describes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kind::{CONFIG_ENDINGS, has_ending, is_script};
use super::parsed_file::parse_as_meant;
use super::script::{self, FollowedScript};
use super::{DeepSpeedConfig, FileKind, Launch, LaunchOptions, ParsedFile};
use crate::error::{Error, Fault, Result};
use crate::finding::{Holder, KeyedFile, Known, Origin};
use crate::libraries::accelerate::{self, ACCELERATE, Launcher, LauncherRun};
use crate::libraries::deepspeed::{Host, Settings};
use crate::libraries::recipes::Framework;
use crate::libraries::transformers::changes::DEEPSPEED_THROUGH_ACCELERATE;
use crate::read::{Format, Reader, parse};
use crate::shell::Trace;
use crate::source::Source;
use crate::value::Map;

#[derive(Clone, Debug)]
pub enum ConfigOrFile {
    Config(Map),
    File(PathBuf),
}

#[derive(Debug)]
pub struct Input {
    pub file: Option<PathBuf>,
    pub kind: FileKind,
    /// The whole file or mapping.
    pub origin: Origin,
    /// One for a config. None for a file of no known kind, or one that is not text.
    pub launches: Vec<Launch>,
    /// Why the file is not text.
    pub undecodable: Option<Fault>,
    /// What a script does.
    pub trace: Option<Trace>,
}

impl Input {
    /// A config that the script passes as a dict, or a launcher config.
    pub fn of_config(config: &Map, options: &LaunchOptions) -> Self {
        Self::of_config_as(FileKind::of(config), config, options)
    }

    /// As [`Input::of_config`], for a config whose kind is settled.
    pub fn of_config_as(kind: FileKind, config: &Map, options: &LaunchOptions) -> Self {
        let launch = Launch::of_config(kind, Holder::Mapping, Some(config), None, options);
        Self::in_memory(kind, Vec::from_iter(launch))
    }

    /// As [`Input::of_config`], for a DeepSpeed config that is already bound for its only possible host.
    pub fn of_bound(config: Map, settings: Settings, options: &LaunchOptions) -> Self {
        let mut launches = vec![Launch::from_options(options)];
        launches[0].deepspeed =
            Some(DeepSpeedConfig { config, under_hosts: vec![settings], built_from: None });
        Self::in_memory(FileKind::DeepSpeed, launches)
    }

    fn in_memory(kind: FileKind, launches: Vec<Launch>) -> Self {
        Self { file: None, kind, origin: Origin::default(), launches, undecodable: None, trace: None }
    }

    /// A running program, of which only what the options say is known.
    pub fn of_options(options: &LaunchOptions) -> Self {
        Self::in_memory(FileKind::Script, vec![Launch::from_options(options)])
    }

    /// A file, read as whatever reads it in the launch. Only one that cannot be looked at is an `Err`.
    pub fn of_file(path: &Path, options: &LaunchOptions) -> Result<Self> {
        match options.system.read(path) {
            Ok(source) => Self::of_source(source, options),
            // A fault without a position is the size limit, which says nothing about the run.
            Err(Error::Config(fault)) if fault.position.is_some() => {
                let empty = Arc::new(Source::decode(path, b"")?);
                Ok(Self { undecodable: Some(*fault), ..Self::without_launches(empty, FileKind::DeepSpeed) })
            }
            Err(other) => Err(other),
        }
    }

    pub fn of_source(source: Arc<Source>, options: &LaunchOptions) -> Result<Self> {
        let options = &options.for_entry(&source.path);
        if is_script(&source) {
            let FollowedScript { trace, launches } = script::follow(&source, options)?;
            return Ok(Self {
                launches,
                trace: Some(trace),
                ..Self::without_launches(source, FileKind::Script)
            });
        }
        Self::of_config_file(source, options, |config| FileKind::of_file(config, options.host.is_some()))
    }

    fn of_config_file(
        source: Arc<Source>,
        options: &LaunchOptions,
        kind_of: impl Fn(&Map) -> FileKind,
    ) -> Result<Self> {
        let meant = parse_as_meant(&source);
        // PyYAML accepts a few files whose meaning is refused, and those still have a kind.
        let by_pyyaml = || parse(&source.text, Reader::PyYaml).ok().filter(|_| source.format == Format::Yaml);
        let content =
            meant.as_ref().map(|meant| meant.config.clone()).ok().or_else(|| Some(by_pyyaml()?.config));
        let kind = match &content {
            Some(config) => kind_of(config),
            None if source.format == Format::Json || has_ending(&source.path, &CONFIG_ENDINGS) => {
                Framework::of_broken(&source.text).map_or(FileKind::DeepSpeed, FileKind::Recipe)
            }
            None => FileKind::Other,
        };
        if let FileKind::Recipe(framework) = kind {
            let launch = Launch::of_recipe_file(framework, Arc::clone(&source), meant, options)?;
            return Ok(Self { launches: vec![launch], ..Self::without_launches(source, kind) });
        }
        let options = &options.for_lone_config(&source.path);
        let host = match kind {
            FileKind::DeepSpeed => options.hosts(&content.unwrap_or_default())[0],
            FileKind::Launcher => Host::Accelerate,
            _ => return Ok(Self::without_launches(source, kind)),
        };
        let file = ParsedFile::new(source, meant, kind, host, options.deepspeed_release().schema)?;
        let (path, origin) = (file.source.path.clone(), Origin::top(file.holder.clone()));
        let mut launch =
            Launch::of_config(kind, file.holder.clone(), file.config.as_ref(), Some(&file), options);
        if let Some(launch) = &mut launch {
            launch.files.insert(0, file);
        }
        Ok(Self {
            file: Some(path),
            kind,
            origin,
            launches: Vec::from_iter(launch),
            undecodable: None,
            trace: None,
        })
    }

    /// A file's text as it reads under other options.
    pub fn read_again(&self, options: &LaunchOptions) -> Option<Self> {
        Self::of_source(Arc::clone(self.origin.source()?), options).ok()
    }

    /// The launch that the same command starts, in another reading of its file.
    pub fn counterpart_of(&self, launch: &Launch) -> Option<&Launch> {
        let words = |launch: &Launch| -> Vec<_> {
            let words = launch.invocation.iter().flat_map(|invocation| &invocation.command.words);
            words.map(|word| (word.place.span.start, word.text_with(""))).collect()
        };
        let sought = words(launch);
        self.launches.iter().find(|each| words(each) == sought)
    }

    /// The input with just one of its launches.
    pub fn only_launch(mut self, index: usize) -> Result<Self> {
        if index >= self.launches.len() {
            return Err(Error::config("", "the file has changed, and no longer holds this launch"));
        }
        self.launches = vec![self.launches.swap_remove(index)];
        Ok(self)
    }

    fn without_launches(source: Arc<Source>, kind: FileKind) -> Self {
        let file = Some(source.path.clone());
        let origin = Origin::top(Holder::File(Arc::new(KeyedFile { source, document: None })));
        Self { file, kind, origin, launches: Vec::new(), undecodable: None, trace: None }
    }
}

impl LaunchOptions {
    /// The hosts that may read a lone DeepSpeed config, the likeliest first.
    pub fn hosts(&self, config: &Map) -> &'static [Host] {
        match self.host.or(self.training_arguments.as_ref().map(|_| Host::Transformers)) {
            Some(host) => host.alone(),
            None => Host::inferred(config, self.deepspeed_release().schema),
        }
    }
}

impl Launch {
    /// The launch of a config that is to be resolved, compared or identified. Its files must have one clear meaning.
    pub fn of_lone_config(
        config: &ConfigOrFile,
        options: &LaunchOptions,
        kind_of: impl Fn(&Map) -> FileKind,
    ) -> Result<Self> {
        let mut input = match config {
            ConfigOrFile::Config(config) => Input::of_config_as(kind_of(config), config, options),
            ConfigOrFile::File(path) => {
                let source = options.system.read(path)?;
                source.load()?;
                Input::of_config_file(source, options, kind_of)?
            }
        };
        let Some(launch) = input.launches.pop().filter(|launch| launch.recipe.is_none()) else {
            let error = Error::config(
                "",
                format!("this looks like {}, not a DeepSpeed or launcher config", input.kind.in_words()),
            );
            return Err(if let Some(file) = &input.file { error.in_file(file, None) } else { error });
        };
        let release = launch.releases.deepspeed.release;
        if launch.deepspeed.is_some() && release.is_older_than_known() {
            // Only a report can say which parts of its answer are in doubt.
            release.schema.library.release(&release.asked.to_string())?;
        }
        launch.files.iter().skip(1).try_for_each(|named| named.source.load().map(drop))?;
        Ok(launch)
    }

    /// The launch of a lone config. `config` is absent for a file that cannot be parsed.
    fn of_config(
        kind: FileKind,
        holder: Holder,
        config: Option<&Map>,
        file: Option<&ParsedFile>,
        options: &LaunchOptions,
    ) -> Option<Self> {
        let mut launch = Self::from_options(options);
        match (kind, config) {
            (FileKind::DeepSpeed, Some(config)) => {
                let targets = options.hosts(config).iter().map(|host| {
                    let mut target = launch.target(*host, options);
                    target.by_path = *host == Host::DeepSpeed && file.is_some_and(ParsedFile::is_json);
                    target
                });
                let bound = DeepSpeedConfig::bound(holder, config, targets);
                launch.deepspeed = Some(bound);
                launch.choose_torch(options);
            }
            (FileKind::Launcher, Some(config)) => {
                let launcher = launch.bind_launcher(holder, config, file, options);
                let folder = file.and_then(|file| file.source.path.parent());
                let folders: Vec<&Path> = [Some(options.cwd.as_deref().unwrap_or(Path::new(""))), folder]
                    .into_iter()
                    .flatten()
                    .collect();
                launch.count_accelerate_processes(&launcher, options);
                launch.start_by_accelerate(launcher, &folders, options);
            }
            (FileKind::Recipe(framework), Some(config)) => {
                launch = Self::of_recipe(framework, config, options)
            }
            (FileKind::DeepSpeed | FileKind::Launcher, None) => {}
            _ => return None,
        }
        Some(launch)
    }

    pub(super) fn bind_launcher(
        &mut self,
        holder: Holder,
        config: &Map,
        file: Option<&ParsedFile>,
        options: &LaunchOptions,
    ) -> Launcher {
        let host = self.stated_host(options).filter(|host| *host != Host::DeepSpeed);
        let meant = file.and_then(|file| Some(file.meant.as_ref().ok()?.config.clone()));
        let schema = self.releases.choose(&ACCELERATE, options).schema;
        Launcher::new(schema, holder, config, meant, LauncherRun { world_size: options.world_size, host })
    }

    pub(super) fn count_accelerate_processes(&mut self, launcher: &Launcher, options: &LaunchOptions) {
        let counted = |count: Option<i64>, id| match (count, launcher.known(id)) {
            (Some(count), _) => Known::Is(count, launcher.place_for(id)),
            (None, Known::Unknown(reason)) => Known::Unknown(reason),
            (None, _) => {
                Known::unknown(format!("the launcher does not settle {}", launcher.schema.key(id).name))
            }
        };
        if options.world_size.is_none() {
            self.processes.world_size = counted(launcher.world_size(), accelerate::keys::NUM_PROCESSES);
        }
        self.processes.nodes = counted(launcher.machines(), accelerate::keys::NUM_MACHINES);
    }

    /// Keeps the launcher, and takes its DeepSpeed config unless the program has its own. Files that it names are sought in `folders`.
    pub(super) fn start_by_accelerate(
        &mut self,
        mut launcher: Launcher,
        folders: &[&Path],
        options: &LaunchOptions,
    ) {
        launcher.is_bypassed =
            self.trainer.as_ref().is_some_and(|trainer| !trainer.since(DEEPSPEED_THROUGH_ACCELERATE));
        if self.deepspeed.is_none() && !launcher.is_bypassed {
            self.take_deepspeed_from(&launcher, folders, options);
        }
        self.accelerate = Some(Box::new(launcher));
    }
}
