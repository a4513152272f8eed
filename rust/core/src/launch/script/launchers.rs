//! Recognises the commands that start training, and reads each launcher's own flags.

use std::path::Path;

use super::{Invocation, LauncherKind, Program, Surroundings, frameworks};
use crate::finding::{Holder, Known, Origin, Unchecked};
use crate::launch::deepspeed_config::read_from;
use crate::launch::parsed_file::parse_as_meant;
use crate::launch::{FileKind, FileProblem, Launch, LaunchOptions, NamedFile, ParsedFile, Processes};
use crate::libraries::accelerate::{ACCELERATE, Launcher};
use crate::libraries::argparse::{FlagValue, Parsed, Parser};
use crate::libraries::deepspeed::{Host, runner};
use crate::libraries::torchrun::{self, TORCHRUN};
use crate::schema::{Schema, Settings};
use crate::shell::{Command, Word};
use crate::value::Map;

/// The launch that a command starts, if it starts one.
pub(super) fn launch_of(command: &Command, files: &Surroundings, options: &LaunchOptions) -> Option<Launch> {
    let folder = command.cwd.as_deref().map(|cwd| files.shown(cwd).to_owned());
    if let Some(launch) = frameworks::launch_of(command, folder.clone(), options) {
        return Some(launch);
    }
    let (kind, words) = recognise(&command.words)?;
    let mut launch = Launch::from_options(options);
    let schema = match kind {
        LauncherKind::Torchrun => Some(launch.releases.choose(&TORCHRUN, options).schema),
        LauncherKind::DeepSpeed => {
            Some(runner::RUNNER.nearest(launch.releases.deepspeed.release.asked).schema)
        }
        LauncherKind::Accelerate => Some(launch.releases.choose(&ACCELERATE, options).schema),
        LauncherKind::Python | LauncherKind::Framework(_) => None,
    };
    let flags = match schema {
        Some(schema) => Parser::of_launcher(schema, kind != LauncherKind::Accelerate).parse(words),
        None => Parsed { rest: words.to_vec(), ..Parsed::default() },
    };
    let is_module = flags.get("module").is_some()
        || command.words.iter().rev().nth(words.len()).and_then(Word::known) == Some("-m")
            && kind == LauncherKind::Python;
    let program = flags.rest.first().map(|word| program_named(word, is_module, folder.as_deref(), options));
    let found = program.as_ref().filter(|program| program.is_found == Some(true));
    let file = found.and_then(|program| Some(folder.as_ref()?.join(program.name.value()?)));
    // The releases are those of the program's project, which only the launcher's flags could lead to.
    if let Some(options) = file.and_then(|file| options.for_program(&file)) {
        return launch_of(command, files, &options);
    }
    let mut invocation = Invocation {
        command: command.clone(),
        launcher: kind,
        is_folder_certain: options.cwd.is_some()
            || program.as_ref().is_some_and(|program| program.is_found == Some(true)),
        launcher_flags: flags,
        program,
        program_flags: Parsed::default(),
        folder,
    };
    launch.read_program_flags(&mut invocation, options);
    if kind == LauncherKind::Python
        && launch.recipe.is_none()
        && !launch.program.as_ref().is_some_and(|program| program.is_training)
    {
        return None;
    }
    let accelerate = launch.start_processes(&invocation, schema, options);
    launch.follow_program_files(&invocation, options);
    if let Some(launcher) = accelerate {
        launch.start_by_accelerate(
            launcher,
            Vec::from_iter(invocation.folder.as_deref()).as_slice(),
            options,
        );
    }
    if let Some(reason) = launch.processes.world_size.reason() {
        launch
            .unchecked
            .push(Unchecked::new("the number of processes", reason.clone()).unless_given("--world-size"));
    }
    launch.invocation = Some(invocation);
    Some(launch)
}

/// The launcher that some words name, and the words that it gets.
fn recognise(words: &[Word]) -> Option<(LauncherKind, &[Word])> {
    let (first, rest) = words.split_first()?;
    let second = rest.first().and_then(Word::known);
    match first.text_with("").rsplit('/').next()? {
        "torchrun" => Some((LauncherKind::Torchrun, rest)),
        "deepspeed" | "ds" => Some((LauncherKind::DeepSpeed, rest)),
        "accelerate" if second == Some("launch") => Some((LauncherKind::Accelerate, &rest[1..])),
        "accelerate-launch" => Some((LauncherKind::Accelerate, rest)),
        name if name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python" => python(rest),
        _ => None,
    }
}

fn python(words: &[Word]) -> Option<(LauncherKind, &[Word])> {
    match (words.first()?.known(), words.get(1).and_then(Word::known)) {
        (Some("-m"), Some("torch.distributed.run" | "torch.distributed.launch")) => {
            Some((LauncherKind::Torchrun, &words[2..]))
        }
        (Some("-m"), Some("accelerate.commands.launch")) => Some((LauncherKind::Accelerate, &words[2..])),
        (Some("-m"), Some("deepspeed.launcher.runner")) => Some((LauncherKind::DeepSpeed, &words[2..])),
        (Some("-m"), _) => Some((LauncherKind::Python, &words[1..])),
        (Some("-c" | "-"), _) => None,
        (Some("-W" | "-X"), Some(_)) => python(&words[2..]),
        (Some(flag), _) if flag.starts_with('-') => python(&words[1..]),
        _ => Some((LauncherKind::Python, words)),
    }
}

fn program_named(word: &Word, is_module: bool, folder: Option<&Path>, options: &LaunchOptions) -> Program {
    let name = match &word.text {
        Ok(name) => Known::Is(name.clone(), Origin::in_script(word.place.clone(), "")),
        Err(unknown) => Known::unknown(unknown.reason.as_str()),
    };
    let file = word.known().zip(folder).filter(|_| !is_module).map(|(name, folder)| folder.join(name));
    Program { name, is_module, is_found: file.map(|file| options.system.is_file(&file)) }
}

impl Launch {
    /// Counts the processes. For `accelerate launch`, gives its arguments too.
    fn start_processes(
        &mut self,
        invocation: &Invocation,
        schema: Option<&'static Schema>,
        options: &LaunchOptions,
    ) -> Option<Launcher> {
        let flags = &invocation.launcher_flags;
        let bound = |schema| {
            let mut settings = Settings::empty(schema, (), invocation.origin().holder);
            flags.bind_into(&mut settings);
            settings
        };
        let (nodes, per_node) = match (invocation.launcher, schema) {
            (LauncherKind::Accelerate, _) => {
                let launcher = self.accelerate_launcher(invocation, options);
                self.count_accelerate_processes(&launcher, options);
                return Some(launcher);
            }
            (LauncherKind::Torchrun, Some(schema)) => {
                let settings = bound(schema);
                (torchrun::nodes(&settings), torchrun::processes_per_node(&settings))
            }
            (LauncherKind::DeepSpeed, Some(schema)) => {
                let settings = bound(schema);
                (runner::nodes(&settings), runner::processes_per_node(&settings))
            }
            _ => (Known::Is(1, invocation.origin()), Known::Is(1, invocation.origin())),
        };
        let counted = match &flags.may_have_more {
            Some(reason) if flags.values.iter().filter(|flag| is_count(flag)).count() < 2 => Processes {
                world_size: Known::Unknown(reason.clone()),
                nodes: Known::Unknown(reason.clone()),
            },
            _ => Processes::on_each_node(nodes, per_node),
        };
        self.processes.nodes = counted.nodes;
        if options.world_size.is_none() {
            self.processes.world_size = counted.world_size;
        }
        None
    }

    /// The file of `accelerate launch`, with its flags laid over it.
    fn accelerate_launcher(&mut self, invocation: &Invocation, options: &LaunchOptions) -> Launcher {
        let flags = &invocation.launcher_flags;
        let file =
            flags.get("config_file").and_then(|flag| self.read_launcher_file(flag, invocation, options));
        let mut launcher = match file.as_ref().and_then(|file| Some((file, file.config.as_ref()?))) {
            Some((file, config)) => self.bind_launcher(file.holder.clone(), config, Some(file), options),
            None => self.bind_launcher(Holder::Library(ACCELERATE.title), &Map::default(), None, options),
        };
        self.files.extend(file);
        for FlagValue { name, value, origin } in &flags.values {
            if let Some(key) = launcher.schema.find(name) {
                launcher.set_flag(key.id, value.clone(), origin.clone());
            }
        }
        launcher
    }

    fn read_launcher_file(
        &mut self,
        flag: &FlagValue,
        invocation: &Invocation,
        options: &LaunchOptions,
    ) -> Option<ParsedFile> {
        let (name, folder) = self.file_named_by(flag, invocation)?;
        let schema = self.releases.deepspeed.release.schema;
        let parsed = read_from(name, &[folder], options).and_then(|source| {
            let meant = parse_as_meant(&source);
            ParsedFile::new(source, meant, FileKind::Launcher, Host::Accelerate, schema)
                .map_err(|error| FileProblem::Unreadable(error.to_string()))
        });
        let unusable = |problem| NamedFile { named_at: flag.origin.clone(), name: name.to_owned(), problem };
        parsed.map_err(|problem| self.unusable_files.push(unusable(problem))).ok()
    }

    /// The file that a flag names, and the folder that its name counts from. If either is unknown, the launch says so.
    pub(super) fn file_named_by<'a>(
        &mut self,
        flag: &'a FlagValue,
        invocation: &'a Invocation,
    ) -> Option<(&'a str, &'a Path)> {
        let what = format!("the file of {}", flag.origin);
        let unchecked = match (&flag.value, invocation.folder.as_deref()) {
            (Known::Is(value, _), Some(folder)) => {
                let name = value.as_text().filter(|name| !name.is_empty())?;
                let path = invocation.command.cwd.as_ref()?.join(name);
                if invocation.command.written(&path).is_none() {
                    return Some((name, folder));
                }
                Unchecked::new(what, "the script writes that file itself")
            }
            (Known::Is(..), None) => Unchecked::new(what, "the script changes to a folder that is not known"),
            (Known::Unknown(reason), _) => Unchecked::new(what, reason.clone()).unless_given("--env"),
            (Known::Bad, _) => return None,
        };
        self.unchecked.push(unchecked);
        None
    }
}

fn is_count(flag: &FlagValue) -> bool {
    matches!(flag.name.as_str(), "nnodes" | "nproc_per_node" | "num_nodes" | "num_gpus")
}
