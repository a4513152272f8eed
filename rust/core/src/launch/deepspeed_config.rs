//! The DeepSpeed config of a launch: its own file, one that something names, or the one that Accelerate builds.

use std::path::Path;
use std::sync::Arc;

use super::parsed_file::parse_as_meant;
use super::{FileKind, Launch, LaunchOptions, ParsedFile};
use crate::error::Error;
use crate::finding::{Holder, Origin};
use crate::libraries::accelerate::built_config::BuiltConfig;
use crate::libraries::accelerate::{Launcher, changes, keys, when};
use crate::libraries::deepspeed::{Host, Settings, Target};
use crate::libraries::transformers::changes::JSON_IN_ARGUMENTS;
use crate::read::{Format, Reader, parse};
use crate::source::Source;
use crate::system;
use crate::text::brief;
use crate::value::Map;

#[derive(Debug)]
pub struct DeepSpeedConfig {
    pub config: Map,
    /// The config as each possible host reads it, the likeliest first. There are one or two.
    pub under_hosts: Vec<Settings>,
    /// If Accelerate builds the config, the part of the launcher that stands for it.
    pub built_from: Option<Origin>,
}

/// A file that a launch names and cannot use.
#[derive(Clone, Debug)]
pub struct NamedFile {
    pub named_at: Origin,
    pub name: String,
    pub problem: FileProblem,
}

#[derive(Clone, Debug)]
pub enum FileProblem {
    Missing,
    /// It is not text, for this cause.
    Undecodable(String),
    /// trainconf cannot look at it, for this cause, although the launch may be able to.
    Unreadable(String),
    /// It is YAML, and its reader takes only JSON.
    NotJson,
    /// It is a DeepSpeed config, where a launcher file belongs.
    IsDeepSpeed,
    /// It is a launcher file. DeepSpeed is sure to refuse it unless it has a ZeRO section as well.
    IsLauncher {
        has_zero_section: bool,
    },
}

impl NamedFile {
    /// The error for work that cannot go on without the file.
    pub fn refusal(&self) -> Error {
        let cause = match &self.problem {
            FileProblem::Missing => "there is no such file",
            FileProblem::Undecodable(cause) | FileProblem::Unreadable(cause) => cause,
            FileProblem::NotJson => "the file is not JSON",
            FileProblem::IsDeepSpeed => "the file is a DeepSpeed config, not a launcher config",
            FileProblem::IsLauncher { .. } => "the file is a launcher config, not a DeepSpeed config",
        };
        let error = Error::config(&self.named_at, format!("{}: {cause}", brief(&self.name)));
        match self.named_at.place(true) {
            Some(place) => error.in_file(&place.source.path, Some(place.source.position(place.span.start))),
            None => error,
        }
    }
}

impl DeepSpeedConfig {
    pub(super) fn bound(holder: Holder, config: &Map, targets: impl Iterator<Item = Target>) -> Self {
        let under_hosts = targets.map(|target| Settings::held_by(holder.clone(), config, target)).collect();
        Self { config: config.clone(), under_hosts, built_from: None }
    }
}

impl Launch {
    /// Takes the DeepSpeed config that the launcher names or builds, if it runs DeepSpeed.
    pub(super) fn take_deepspeed_from(
        &mut self,
        launcher: &Launcher,
        folders: &[&Path],
        options: &LaunchOptions,
    ) {
        if !launcher.holds(when::DEEPSPEED) {
            return;
        }
        let stated = launcher.run().host;
        let mut target = self.target(stated.unwrap_or(Host::Accelerate), options);
        target.script.config_comes_from_launcher = true;
        if let Some(built) = BuiltConfig::of(launcher, &target) {
            let section = launcher.place_for(keys::DEEPSPEED_CONFIG);
            let built_from = Some(if launcher.config.is_empty() {
                launcher.origin(keys::DISTRIBUTED_TYPE)
            } else {
                section
            });
            self.deepspeed = Some(DeepSpeedConfig {
                under_hosts: vec![built.bind(target)],
                config: built.config,
                built_from,
            });
        } else if let Some((argument, name)) =
            launcher.deepspeed_file().and_then(|file| Some((file.origin, file.written.as_text()?)))
        {
            // With sequence parallelism the script's own groups, not the processes, set the batch equation.
            target.world_size = target.world_size.filter(|_| !launcher.holds(when::SEQUENCE_PARALLEL));
            let schema = target.release.schema;
            let hosts = |config: &Map| match (stated, Host::inferred(config, schema)) {
                (Some(host), _) => host.alone(),
                (None, [Host::Transformers]) => Host::Transformers.alone(),
                (None, _) => &[Host::Accelerate, Host::Transformers],
            };
            self.follow_deepspeed_file(argument, name, folders, target, hosts, options);
        }
    }

    /// Tells the DeepSpeed config which torch it runs on, if that matters to it.
    pub(super) fn choose_torch(&mut self, options: &LaunchOptions) {
        if let Some(config) =
            self.deepspeed.as_mut().filter(|config| config.under_hosts[0].depends_on_torch())
            && let Some(torch) = self.releases.of_torch(options)
        {
            config.under_hosts.iter_mut().for_each(|settings| settings.set_torch(torch));
        }
    }

    /// Reads the DeepSpeed config that a value names, from the first of `folders` that has it.
    pub(super) fn follow_deepspeed_file(
        &mut self,
        named_at: Origin,
        name: &str,
        folders: &[&Path],
        target: Target,
        hosts: impl FnOnce(&Map) -> &'static [Host],
        options: &LaunchOptions,
    ) {
        match read_named(&named_at, name, folders, &target, hosts, options) {
            Ok((file, hosts)) => {
                let is_by_path = |host| host == Host::DeepSpeed && matches!(file.holder, Holder::File(_));
                let releases = &mut self.releases;
                let targets = hosts.iter().map(|&host| Target {
                    by_path: is_by_path(host),
                    ..releases.under_host(host, &target, options)
                });
                self.deepspeed = file
                    .config
                    .as_ref()
                    .map(|config| DeepSpeedConfig::bound(file.holder.clone(), config, targets));
                self.files.push(file);
                self.choose_torch(options);
            }
            Err(problem) => self.unusable_files.push(NamedFile { named_at, name: name.to_owned(), problem }),
        }
    }
}

/// Reads a file that a launch names, from the first of `folders` that has it.
pub(super) fn read_from(
    name: &str,
    folders: &[&Path],
    options: &LaunchOptions,
) -> Result<Arc<Source>, FileProblem> {
    let mut paths = folders.iter().map(|folder| folder.join(name));
    let path = paths.find(|path| options.system.is_file(path)).ok_or(FileProblem::Missing)?;
    // A caller who gives the folder in full gets full names back.
    let is_from_here = folders.iter().all(|folder| folder.is_relative());
    let path = if is_from_here { system::direct_name(&path) } else { system::tidy(&path) };
    options.system.read(&path).map_err(FileProblem::from)
}

impl From<Error> for FileProblem {
    fn from(error: Error) -> Self {
        match error {
            // A fault without a position is the size limit, which says nothing about the run.
            Error::Config(fault) if fault.position.is_some() => Self::Undecodable(fault.cause),
            other => Self::Unreadable(other.to_string()),
        }
    }
}

/// The Trainer parses its own argument, and what it leaves as text goes to Accelerate.
fn takes_json_as_path(target: &Target) -> bool {
    let script = &target.script;
    let is_trainers = target.host == Host::Transformers && !script.config_comes_from_launcher;
    target.host == Host::DeepSpeed
        || is_trainers && script.trainer_is_since(JSON_IN_ARGUMENTS)
        || target.is_under_accelerate() && script.accelerate_is_since(changes::JSON_IN_PLACE_OF_PATH)
}

fn read_named(
    named_at: &Origin,
    name: &str,
    folders: &[&Path],
    target: &Target,
    hosts: impl FnOnce(&Map) -> &'static [Host],
    options: &LaunchOptions,
) -> Result<(ParsedFile, &'static [Host]), FileProblem> {
    // The hosts also take the JSON itself in place of a path.
    let is_inline = name.trim_start().starts_with('{');
    if is_inline && !takes_json_as_path(target) {
        let cause = "this release takes only a path here, and not the JSON itself";
        return Err(FileProblem::Undecodable(cause.to_owned()));
    }
    let mut source = match is_inline {
        true => Arc::new(Source::decode(Path::new(named_at.path.name()), name.as_bytes())?),
        false => read_from(name, folders, options)?,
    };
    if source.format == Format::Yaml {
        parse(&source.text, Reader::StrictJson).map_err(|_| FileProblem::NotJson)?;
        Arc::make_mut(&mut source).format = Format::Json;
    }
    let meant = parse_as_meant(&source);
    let config = meant.as_ref().map(|meant| meant.config.clone()).unwrap_or_default();
    if FileKind::of(&config) == FileKind::Launcher {
        return Err(FileProblem::IsLauncher { has_zero_section: config.get("zero_optimization").is_some() });
    }
    let hosts = hosts(&config);
    let mut file = ParsedFile::new(source, meant, FileKind::DeepSpeed, hosts[0], target.release.schema)
        .map_err(|error| FileProblem::Unreadable(error.to_string()))?;
    if is_inline {
        file.holder = Holder::Inline(Arc::new(named_at.clone()));
    }
    Ok((file, hosts))
}
