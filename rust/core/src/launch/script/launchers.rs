//! Recognises the commands that start training, and puts each one's launch together.

use std::path::Path;

use super::wrappers::program_name;
use super::{Invocation, LauncherKind, Placement, Program, Start, Surroundings, frameworks, launcher_flags};
use crate::finding::{Known, Origin, Unchecked};
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::accelerate::ACCELERATE;
use crate::libraries::argparse::Parsed;
use crate::libraries::deepspeed::runner;
use crate::libraries::torchrun::TORCHRUN;
use crate::shell::{Command, Word};
use crate::value::Value;

/// The launch that a command starts, if it starts one.
pub(super) fn launch_of(
    command: &Command,
    placement: &Placement,
    files: &Surroundings,
    options: &LaunchOptions,
) -> Option<Launch> {
    let folder = command.cwd.as_deref().map(|cwd| files.shown(cwd).to_owned());
    if let Some(launch) = frameworks::launch_of(command, placement, folder.clone(), options) {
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
        _ => None,
    };
    let flags = match schema {
        Some(schema) => launcher_flags::read(kind, schema, command, words),
        None => Parsed { rest: words.to_vec(), ..Parsed::default() },
    };
    if words.is_empty() || flags.get("help").is_some() {
        return None;
    }
    let is_module = flags.get("module").is_some_and(|flag| flag.value.value().is_none_or(Value::is_truthy))
        || command.words.iter().rev().nth(words.len()).and_then(Word::known) == Some("-m")
            && kind == LauncherKind::Python;
    let program = flags.rest.first().map(|word| program_named(word, is_module, folder.as_deref(), options));
    let found = program.as_ref().filter(|program| program.is_found == Some(true));
    let file = found.and_then(|program| Some(folder.as_ref()?.join(program.name.value()?)));
    // The releases are those of the program's project, which only the launcher's flags could lead to.
    if let Some(options) = file.and_then(|file| options.for_program(&file)) {
        return launch_of(command, placement, files, &options);
    }
    let old_module = launcher_flags::is_old_torch_module(command, words);
    let old_module = old_module.then(|| launch.releases.choose(&TORCHRUN, options));
    let mut invocation = Invocation {
        added_words: launcher_flags::added_words(kind, &flags, old_module),
        placement: placement.clone(),
        start: Start::default(),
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
    let accelerate = launch.start_processes(&mut invocation, schema, options);
    launch.follow_program_files(&invocation, options);
    if let Some(launcher) = accelerate {
        launch.start_by_accelerate(
            launcher,
            Vec::from_iter(invocation.folder.as_deref()).as_slice(),
            options,
        );
    }
    Some(launch.started_by(invocation))
}

impl Launch {
    /// The last step of reading a command.
    pub(super) fn started_by(mut self, invocation: Invocation) -> Self {
        if let Some(reason) = self.processes.world_size.reason() {
            self.unchecked
                .push(Unchecked::new("the number of processes", reason.clone()).unless_given("--world-size"));
        }
        Self { invocation: Some(Box::new(invocation)), ..self }
    }
}

/// Whether a launcher's command starts a Python file that is not there, going by the first that it names.
pub(super) fn lacks_program(command: &Command, files: &Surroundings, options: &LaunchOptions) -> bool {
    let words =
        recognise(&command.words).filter(|(kind, _)| *kind != LauncherKind::Python).map(|(_, words)| words);
    let name =
        words.and_then(|words| words.iter().filter_map(Word::known).find(|word| word.ends_with(".py")));
    name.zip(command.cwd.as_deref())
        .is_some_and(|(name, cwd)| !options.system.is_file(&files.shown(cwd).join(name)))
}

/// Whether these words are a launcher's command, whatever it starts.
pub(super) fn is_launcher(words: &[Word]) -> bool {
    let second = words.get(1).and_then(Word::known);
    recognise(words).is_some() || frameworks::Entry::of_command(&program_name(words), second).is_some()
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
