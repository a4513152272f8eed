//! The commands of LLaMA-Factory, ms-swift, Axolotl and TRL.

use std::path::{Path, PathBuf};

use super::{Invocation, LauncherKind, Placement, Program, Start};
use crate::finding::{Known, Origin, Unchecked};
use crate::launch::deepspeed_config::read_from;
use crate::launch::{Launch, LaunchOptions, Processes};
use crate::libraries::accelerate::ACCELERATE;
use crate::libraries::argparse::{FlagProblem, FlagValue, Parsed, Parser, ProblemKind};
use crate::libraries::recipes::{Framework, Given, Recipe, scalar};
use crate::libraries::torchrun::TORCHRUN;
use crate::libraries::transformers::TRANSFORMERS;
use crate::shell::{Command, Word};
use crate::value::Value;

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
const YAML_OR_JSON: [&str; 3] = [".yaml", ".yml", ".json"];

fn given(name: &str, value: Known<Value>, origin: Origin) -> Given {
    Given { name: name.into(), value, origin }
}

fn flags_handed_on(framework: Framework) -> Unchecked {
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
    if let Some(reason) = launch.processes.world_size.reason() {
        launch
            .unchecked
            .push(Unchecked::new("the number of processes", reason.clone()).unless_given("--world-size"));
    }
    launch.invocation = Some(invocation);
    Some(launch)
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

/// Turns the words of one command into a recipe.
struct WordReader<'a> {
    launch: &'a mut Launch,
    recipe: Recipe,
    invocation: &'a Invocation,
    options: &'a LaunchOptions,
}

impl WordReader<'_> {
    fn read_file(&mut self, word: &Word) {
        self.launch.read_named_recipe(&mut self.recipe, word, self.invocation, self.options);
    }

    fn read_flags(&mut self, words: &[Word]) {
        let Parsed { values, problems, may_have_more, .. } = self.recipe.parser().parse(words);
        for FlagValue { name, value, origin } in values {
            self.recipe.set(Given { name, value, origin });
        }
        for FlagProblem { origin, kind } in problems {
            match kind {
                ProblemKind::Unknown { value } => {
                    let name = origin.path.name().strip_prefix("--").unwrap_or(origin.path.name()).to_owned();
                    // A known name is spelt in a way that the parser does not take, so it must not bind.
                    let name = if self.recipe.key(&name).is_some() { origin.path.name() } else { &name };
                    self.recipe.set(given(name, value, origin.clone()));
                }
                kind => self.recipe.problems.push(FlagProblem { origin, kind }),
            }
        }
        self.recipe.may_have_more = self.recipe.may_have_more.take().or(may_have_more);
    }

    fn refuse(&mut self, word: &Word, expected: &str) {
        let kind = ProblemKind::BadValue { text: word.text_with(""), expected: expected.to_owned() };
        self.recipe
            .problems
            .push(FlagProblem { origin: Origin::in_script(word.place.clone(), "recipe"), kind });
        self.recipe.may_have_more = Some("its command is refused".into());
    }

    /// Upstream: `read_args` in hparams/parser.py.
    fn llamafactory(&mut self, words: &[Word]) {
        let may_be_file = |word: &Word| {
            has_ending(word, &YAML_OR_JSON) || word.known().is_none() && !word.text_with("").starts_with('-')
        };
        let Some((file, overrides)) = words.split_first().filter(|(first, _)| may_be_file(first)) else {
            return self.read_flags(words);
        };
        if has_ending(file, &[".json"]) && self.recipe.release_has("fails_on_json") {
            return self.refuse(file, "a YAML file, since this release cannot load JSON");
        }
        if has_ending(file, &[".yml"]) && !self.recipe.release_has("takes_yml") {
            return self.refuse(file, "a name that ends in .yaml in this release");
        }
        if overrides.iter().any(|word| word.known().is_some())
            && file.known().is_some()
            && !self.recipe.release_has("takes_overrides")
        {
            return self.refuse(&overrides[0], "nothing after the recipe in this release");
        }
        self.read_file(file);
        if file.known().is_none() && !has_ending(file, &YAML_OR_JSON) {
            return;
        }
        let mut follows_flag = false;
        for word in overrides {
            let start = word.text.as_ref().map_or_else(|unknown| unknown.prefix.as_str(), String::as_str);
            let (name, text) = start.split_once('=').map_or((start, None), |(name, text)| (name, Some(text)));
            let origin = Origin::in_script(word.place.clone(), name);
            // The value of a flag is one more stranger, which the finding about the flag stands for.
            if std::mem::replace(&mut follows_flag, name.starts_with("--") && text.is_none())
                && text.is_none()
                && !follows_flag
            {
                continue;
            }
            match (&word.text, text, name.split_once('.').filter(|_| text.is_some())) {
                (Err(unknown), None, _) => self.recipe.may_have_more = Some(unknown.reason.as_str().into()),
                (Err(unknown), ..) => {
                    self.recipe.set(given(name, Known::unknown(unknown.reason.as_str()), origin))
                }
                (_, _, Some((section, _))) => {
                    self.recipe.set(given(section, Known::unknown("a part of it is overridden"), origin))
                }
                (_, text, _) => self.recipe.set(given(
                    name,
                    Known::Is(text.map_or(Value::Null, scalar), origin.clone()),
                    origin,
                )),
            }
        }
    }

    /// Upstream: cli/main.py.
    fn swift(&mut self, words: &[Word], is_launcher: bool) {
        let config_at = words.iter().position(|word| word.known() == Some("--config"));
        match (words.first(), config_at) {
            (Some(first), _)
                if has_ending(first, &YAML_OR_JSON)
                    && is_launcher
                    && self.recipe.release_has("takes_recipe_first") =>
            {
                self.read_file(first);
                self.read_flags(&words[1..]);
            }
            (Some(first), _) if has_ending(first, &[".json"]) => {
                self.recipe.may_have_more =
                    Some("this release reads a JSON file in a way that is not followed".into());
            }
            (_, Some(at))
                if at + 1 < words.len() && is_launcher && self.recipe.release_has("takes_config_flag") =>
            {
                // The file's settings are put after the flags, so they win.
                self.read_flags(&[&words[..at], &words[at + 2..]].concat());
                let flags = self.recipe.given.clone();
                self.read_file(&words[at + 1]);
                for flag in flags {
                    let winner = self
                        .recipe
                        .get(&flag.name)
                        .filter(|key| !key.origin.is_in_script() && key.value.value() != flag.value.value());
                    let winner = winner.map(|key| key.origin.clone());
                    self.recipe.overridden.extend(winner.map(|key| (flag.origin, key)));
                }
            }
            _ => {
                self.read_flags(words);
                // The command is refused for this one word, and what the file holds would only be missed besides.
                if config_at.is_some() || words.first().is_some_and(|first| has_ending(first, &YAML)) {
                    self.recipe.may_have_more = Some("its recipe is not read".into());
                }
            }
        }
    }

    /// Upstream: `train` in cli/main.py, and `load_cfg` in cli/config.py.
    fn axolotl(&mut self, words: &[Word]) {
        let own = words.split(|word| word.known() == Some("--")).next().unwrap_or_default();
        if own.len() + 1 < words.len() {
            self.launch.unchecked.push(flags_handed_on(Framework::Axolotl));
        }
        let is_value = |at: usize| {
            at > 0 && matches!(own[at - 1].known(), Some("--sweep" | "--cloud" | "--config_file"))
        };
        let file_at = (0..own.len()).find(|at| has_ending(&own[*at], &YAML) && !is_value(*at));
        let Some(at) = file_at.filter(|at| !own[*at].text_with("").starts_with("https://")) else {
            self.recipe.may_have_more = Some("its recipe is not known".into());
            return;
        };
        self.read_file(&own[at]);
        let untyped = Parser { flags: Vec::new(), allows_abbreviation: false, stops_at_program: false };
        for parsed in [untyped.parse(&own[..at]), untyped.parse(&own[at + 1..])] {
            self.recipe.may_have_more = self.recipe.may_have_more.take().or(parsed.may_have_more);
            for FlagProblem { origin, kind } in parsed.problems {
                let ProblemKind::Unknown { value } = kind else { continue };
                let name = origin.path.name().trim_start_matches('-').replace('-', "_");
                let negated = name.strip_prefix("no_").filter(|name| self.recipe.key(name).is_some());
                let value = value.convert(|value| {
                    Some(if negated.is_some() {
                        false.into()
                    } else {
                        value.as_text().map_or_else(|| value.clone(), scalar)
                    })
                });
                match (negated.unwrap_or(&name), name.split_once('.').or(name.split_once("__"))) {
                    (name, _) if self.recipe.key(name).is_some() => {
                        self.recipe.set(given(name, value, origin.clone()))
                    }
                    (_, Some((section, _))) => self.recipe.set(given(
                        section,
                        Known::unknown("a part of it is overridden"),
                        origin.clone(),
                    )),
                    ("sweep", _) => self.recipe.may_have_more = Some("a sweep adds settings".into()),
                    _ => {}
                }
            }
        }
    }
}
