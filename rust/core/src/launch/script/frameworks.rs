//! The commands of LLaMA-Factory, ms-swift, Axolotl and TRL.

use std::path::{Path, PathBuf};

use super::framework_words::WordReader;
use super::{Invocation, LauncherKind, Placement, Program, Start};
use crate::finding::{Known, Origin, Unchecked};
use crate::launch::deepspeed_config::read_from;
use crate::launch::{Launch, LaunchOptions, Processes};
use crate::libraries::accelerate::ACCELERATE;
use crate::libraries::argparse::{FlagValue, Parsed};
use crate::libraries::recipes::{Framework, Given, Recipe};
use crate::libraries::torchrun::TORCHRUN;
use crate::libraries::transformers::TRANSFORMERS;
use crate::shell::{Command, Word};

/// A framework's program that trains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub framework: Framework,
    pub command: &'static str,
    /// It is the framework's own command, which starts the processes too.
    pub is_launcher: bool,
}

const TRL_COMMANDS: [&str; 6] = ["sft", "dpo", "grpo", "kto", "rloo", "reward"];
const SWIFT_COMMANDS: [&str; 3] = ["sft", "pt", "rlhf"];

impl Entry {
    /// The entry that a command's first two words name.
    pub(super) fn of_command(name: &str, second: Option<&str>) -> Option<Self> {
        let (framework, command) = match (name, second?) {
            ("llamafactory-cli" | "lmf" | "llamafactory.cli", "train") => (Framework::LlamaFactory, "train"),
            ("axolotl" | "axolotl.cli.main", "train") => (Framework::Axolotl, "train"),
            ("trl", second) => (Framework::Trl, TRL_COMMANDS.into_iter().find(|each| *each == second)?),
            ("swift" | "swift.cli.main", second) => {
                (Framework::Swift, SWIFT_COMMANDS.into_iter().find(|each| *each == second)?)
            }
            _ => return None,
        };
        Some(Self { framework, command, is_launcher: true })
    }

    /// The entry that a Python file or module is, when something else starts it.
    fn of_program(program: &str) -> Option<Self> {
        let dotted = format!(".{}", program.trim_end_matches(".py").replace('/', "."));
        let swift =
            SWIFT_COMMANDS.into_iter().find(|command| dotted.ends_with(&format!(".swift.cli.{command}")));
        let (framework, command) = match swift {
            Some(command) => (Framework::Swift, command),
            None if dotted.ends_with(".axolotl.cli.train") => (Framework::Axolotl, "train"),
            None if dotted.ends_with(".llamafactory.launcher") => (Framework::LlamaFactory, "train"),
            None => return None,
        };
        Some(Self { framework, command, is_launcher: false })
    }
}

pub(super) fn has_ending(word: &Word, endings: &[&str]) -> bool {
    let text = word.text_with("?");
    !text.starts_with('-') && endings.iter().any(|ending| text.ends_with(ending))
}

pub(super) const YAML: [&str; 2] = [".yaml", ".yml"];

pub(super) fn flags_handed_on(framework: Framework) -> Unchecked {
    let what = format!("the flags that {} hands to its launcher", framework.command());
    Unchecked::new(what, "only the counts among them are read")
}

/// The framework whose training a launcher's program is, if it is one's.
pub(super) fn entry_of(invocation: &Invocation, options: &LaunchOptions) -> Option<Entry> {
    let program = invocation.program.as_ref()?.name.value()?;
    Entry::of_program(program).or_else(|| {
        // LLaMA-Factory's repository has a src/train.py that does nothing but call it.
        let folder = invocation.folder.as_deref().filter(|_| program.ends_with("train.py"))?;
        let text = &read_from(program, &[folder], options).ok()?.text;
        let only_calls =
            text.contains("from llamafactory.train.tuner import run_exp") && text.contains(" run_exp()");
        only_calls.then_some(Entry {
            framework: Framework::LlamaFactory,
            command: "train",
            is_launcher: false,
        })
    })
}

/// The name and folder of a file that is there and that the script only edits or adds to, with the script's text.
fn edited_in_place<'a>(
    word: &'a Word,
    invocation: &'a Invocation,
    options: &LaunchOptions,
) -> Option<((&'a str, &'a Path), &'a str)> {
    let (name, folder) = word.known().zip(invocation.folder.as_deref())?;
    let written = invocation.command.written(&invocation.command.cwd.as_ref()?.join(name))?;
    let last_write = written.place.text();
    let is_edit = last_write.starts_with("sed ") || last_write.contains(">>");
    let script = &invocation.command.place.source;
    let is_in_script = std::sync::Arc::ptr_eq(script, &written.place.source);
    (is_edit && is_in_script && options.system.is_file(&folder.join(name)))
        .then_some(((name, folder), script.text.as_str()))
}

/// The launch of a framework's own command, if the command is one.
pub(super) fn launch_of(
    command: &Command,
    placement: &Placement,
    folder: Option<PathBuf>,
    options: &LaunchOptions,
) -> Option<Launch> {
    let words = match command.words.as_slice() {
        [python, flag, rest @ ..]
            if python.text_with("").contains("python") && flag.known() == Some("-m") =>
        {
            rest
        }
        all => all,
    };
    let (first, rest) = words.split_first()?;
    let entry = Entry::of_command(first.text_with("").rsplit('/').next()?, rest.first()?.known())?;
    if rest.iter().any(|word| matches!(word.known(), Some("-h" | "--help"))) {
        return None;
    }
    let name = format!("{} {}", entry.framework.command(), entry.command);
    let mut invocation = Invocation {
        command: command.clone(),
        placement: placement.clone(),
        start: Start::default(),
        added_words: Vec::new(),
        launcher: LauncherKind::Framework(entry.framework),
        launcher_flags: Parsed { rest: rest.to_vec(), ..Parsed::default() },
        program: Some(Program {
            name: Known::Is(name, Origin::in_script(rest[0].place.clone(), "")),
            is_module: true,
            is_found: None,
        }),
        program_flags: Parsed::default(),
        folder,
        is_folder_certain: options.cwd.is_some(),
    };
    let mut launch = Launch::from_options(options);
    let (nodes, per_node) = invocation.framework_counts(entry.framework);
    let counted = Processes::on_each_node(nodes, per_node);
    launch.processes.nodes = counted.nodes;
    if options.world_size.is_none() {
        launch.processes.world_size = counted.world_size;
    }
    match entry.framework {
        Framework::Trl => launch.read_trl_words(entry, &mut invocation, options),
        _ => launch.read_framework_words(entry, &invocation, options),
    }
    invocation.start =
        launch.recipe.as_ref().and_then(|recipe| invocation.framework_start(recipe)).unwrap_or_default();
    invocation.is_folder_certain |= !launch.files.is_empty();
    launch.follow_program_files(&invocation, options);
    Some(launch.started_by(invocation))
}

impl Launch {
    /// TRL's command runs one of its programs, and hands the flags that this does not know to a launcher.
    fn read_trl_words(&mut self, entry: Entry, invocation: &mut Invocation, options: &LaunchOptions) {
        let is_launchers = |word: &Word| {
            let text = word.text_with("?").replace('-', "_");
            let name = text.strip_prefix("__").and_then(|flag| flag.split('=').next());
            name.is_some_and(|name| {
                let is_known = name == "accelerate_config"
                    || [&ACCELERATE, &TORCHRUN].iter().any(|library| library.lifetime(name).is_some());
                is_known && TRANSFORMERS.lifetime(name).is_none()
            })
        };
        let mut is_passed_on = false;
        let (all_words, typed) = (invocation.launcher_flags.rest.clone(), invocation.program.clone());
        invocation.launcher_flags.rest.retain(|word| {
            if word.text_with("?").starts_with("--") {
                is_passed_on = is_launchers(word);
            }
            !is_passed_on
        });
        if let Some(Program { name: Known::Is(name, _), .. }) = &mut invocation.program {
            *name = format!("trl.scripts.{}", entry.command);
        }
        self.read_program_flags(invocation, options);
        if invocation.launcher_flags.rest.len() < all_words.len() {
            self.unchecked.push(flags_handed_on(entry.framework));
        }
        (invocation.launcher_flags.rest, invocation.program) = (all_words, typed);
    }

    /// Reads the words that a framework's program gets.
    pub(super) fn read_framework_words(
        &mut self,
        entry: Entry,
        invocation: &Invocation,
        options: &LaunchOptions,
    ) {
        let words = invocation.launcher_flags.rest.get(1..).unwrap_or_default().to_vec();
        let is_on = |name| super::framework_processes::switch(&invocation.command, name) != Some(false);
        if entry.framework == Framework::LlamaFactory
            && (is_on("USE_MCA") || is_on("USE_V1"))
            && !invocation.command.may_have_more_variables()
        {
            let reason = "USE_MCA or USE_V1 gives LLaMA-Factory arguments that are not known";
            return self.unchecked.push(Unchecked::new("the recipe and the flags", reason));
        }
        let mut recipe = self.new_recipe(entry.framework, invocation.origin(), options);
        recipe.command = entry.command;
        recipe.allows_strangers = recipe.release_has("has_switch_for_strangers") && is_on("ALLOW_EXTRA_ARGS");
        let mut reader = WordReader { launch: self, recipe, invocation, options };
        match entry.framework {
            Framework::LlamaFactory => reader.llamafactory(&words),
            Framework::Swift => reader.swift(&words, entry.is_launcher),
            Framework::Axolotl | Framework::Trl => reader.axolotl(&words),
        }
        let recipe = reader.recipe;
        if let Some(reason) = &recipe.may_have_more {
            self.unchecked.push(Unchecked::new(
                format!("all that {} is given", entry.framework.title()),
                reason.clone(),
            ));
        }
        self.take_recipe(recipe);
    }

    /// Reads the file that a word names into a recipe.
    pub(super) fn read_named_recipe(
        &mut self,
        recipe: &mut Recipe,
        word: &Word,
        invocation: &Invocation,
        options: &LaunchOptions,
    ) {
        let origin = Origin::in_script(word.place.clone(), "recipe");
        let value = match &word.text {
            Ok(name) => Known::Is(name.as_str().into(), origin.clone()),
            Err(unknown) => Known::unknown(unknown.reason.as_str()),
        };
        if let Some((file, script)) = edited_in_place(word, invocation, options) {
            self.read_recipe_file(recipe, &origin, file, options);
            return recipe.doubt_what_is_in(script);
        }
        let flag = FlagValue { name: "recipe".into(), value, origin };
        match self.file_named_by(&flag, invocation) {
            Some(file) => self.read_recipe_file(recipe, &flag.origin, file, options),
            None => recipe.may_have_more = Some("its recipe is not known".into()),
        }
    }

    /// Reads the files that a framework's recipe or flags name.
    pub(super) fn follow_framework_files(
        &mut self,
        invocation: &Invocation,
        options: &LaunchOptions,
    ) -> Option<()> {
        let named = self.recipe.as_ref().filter(|_| self.deepspeed.is_none())?.get("deepspeed").cloned();
        let is_frameworks = self.recipe.as_ref()?.framework != Framework::Trl;
        if let Some(Given { name, value, origin }) = named {
            let is_section = value.value().is_some_and(|value| value.as_map().is_some());
            let is_overridden =
                invocation.program_flags.get("deepspeed").is_some_and(|flag| flag.origin.is_in_script());
            if is_section && !is_overridden && self.trainer.is_some()
                || is_frameworks
                    && self.file_named_by(&FlagValue { name, value, origin }, invocation).is_some()
            {
                self.follow_recipe_deepspeed(
                    Vec::from_iter(invocation.folder.as_deref()).as_slice(),
                    options,
                );
            }
        }
        self.follow_trainer_files(invocation.folder.as_deref().filter(|_| is_frameworks)?, options);
        Some(())
    }
}
