//! Which file or flag of a launch a key of a sweep stands for.

use std::ops::Range;

use super::flag::{FlagSlot, uses_of};
use super::named::file_of;
use super::spot::Script;
use super::{Files, Reading};
use crate::error::{Error, Result};
use crate::finding::Holder;
use crate::launch::{FileKind, Launch, LauncherKind, Supplier};
use crate::libraries::accelerate::built_config::CARRIED;
use crate::libraries::accelerate::{Launcher, keys};
use crate::libraries::argparse::Flag;
use crate::libraries::deepspeed::DEEPSPEED;
use crate::libraries::recipes::Framework;
use crate::path::KeyPath;
use crate::read::Span;
use crate::schema::{Key, KeyId};
use crate::sweep::trainer::is_argument;
use crate::text::closest;
use crate::value::Value;

/// What a config file is to its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Recipe,
    Launcher,
    DeepSpeed,
}

impl Role {
    /// A file comes before those that it may name.
    pub const IN_ORDER: [Self; 3] = [Self::Recipe, Self::Launcher, Self::DeepSpeed];
}

/// Where a point's value goes.
#[derive(Clone, Debug)]
pub(super) enum Slot {
    Flag(FlagSlot),
    /// A flag that takes the share of each of so many nodes.
    ProcessesOnEach(i64, FlagSlot),
    /// The value in the assignment of a variable that takes such a share.
    Variable(i64, Span),
    Key(Role, KeyPath),
    /// No file has a place for it, so it is checked as the caller's word.
    Assumed,
}

impl Slot {
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Flag(a) | Self::ProcessesOnEach(_, a), Self::Flag(b) | Self::ProcessesOnEach(_, b)) => {
                a.is_same_as(b)
            }
            (Self::Key(role, a), Self::Key(other, b)) => role == other && a == b,
            _ => false,
        }
    }
}

/// Where an argument is set, or would be.
pub(super) enum Home {
    /// The flag at this index of the command's words.
    Flag(usize),
    NewFlag,
    Recipe(KeyPath),
    Nowhere,
}

pub(super) struct Finder<'a> {
    launch: &'a Launch,
    kind: FileKind,
    pub script: Option<Script<'a>>,
    /// The sweep may give the launch another DeepSpeed file, or its first.
    picks_deepspeed: bool,
}

impl<'a> Finder<'a> {
    pub fn new(files: &'a Files, reading: &'a Reading, picks_deepspeed: bool) -> Self {
        Self {
            launch: reading.launch(),
            kind: reading.input.kind,
            script: Script::of(files, reading),
            picks_deepspeed,
        }
    }

    /// The indexes of the launcher's own words, and of the program's.
    fn word_ranges(&self) -> (Range<usize>, Range<usize>) {
        let Some(invocation) = &self.launch.invocation else { return (0..0, 0..0) };
        let words = &invocation.command.words;
        let program = words.len() - invocation.launcher_flags.rest.len();
        // After `--`, Axolotl's words are for its launcher.
        let end = (program..words.len()).find(|at| words[*at].known() == Some("--"));
        (1..program, (program + 1).min(words.len())..end.unwrap_or(words.len()))
    }

    fn last_use(&self, name: &str, among: Range<usize>) -> Option<usize> {
        uses_of(name, &self.script.as_ref()?.command().words, among).pop()
    }

    /// The name that the launch has for an argument of the Trainer. Axolotl has its own for some.
    fn own_name<'n>(&self, name: &'n str) -> &'n str {
        let recipe = self.launch.recipe.as_ref().filter(|recipe| recipe.key(name).is_none());
        let renamed =
            recipe.and_then(|recipe| recipe.keys().find(|key| key.facts.text("trainer") == Some(name)));
        renamed.map_or(name, |key| key.name)
    }

    pub fn home(&self, name: &str) -> Home {
        let name = self.own_name(name);
        let has_file = file_of(self.launch, Role::Recipe).is_some();
        // In some releases of ms-swift the recipe wins over the flags.
        let file_wins = self.launch.recipe.as_ref().is_some_and(|recipe| {
            recipe.framework == Framework::Swift
                && recipe.get(name).is_some_and(|given| !given.origin.is_in_script())
        });
        match self.last_use(name, self.word_ranges().1).filter(|_| !file_wins) {
            Some(at) => Home::Flag(at),
            None if has_file => Home::Recipe(KeyPath::root().child(name)),
            None if self.script.is_some() => Home::NewFlag,
            None => Home::Nowhere,
        }
    }

    /// The program's flag of a name, as far as it is known.
    pub fn declared(&self, name: &str) -> Option<(&'a Flag, Supplier)> {
        let of_program = self.launch.program.as_ref().and_then(|program| program.flags.stored_as(name));
        let of_framework =
            || Some((Flag::of_key(self.launch.recipe.as_ref()?.key(name)?)?, Supplier::Program));
        of_program.or_else(of_framework)
    }

    /// The slot of `trainer.NAME`.
    pub fn argument(&self, name: &str) -> Result<Slot> {
        let key = format!("trainer.{name}");
        match (self.home(name), &self.script) {
            (Home::Recipe(path), _) => Ok(Slot::Key(Role::Recipe, path)),
            (Home::NewFlag, Some(_))
                if self.launch.recipe.as_ref().is_some_and(|own| own.may_have_more.is_some()) =>
            {
                Err(Error::config(key, "this key belongs in the script's recipe, which cannot be read"))
            }
            (Home::Flag(_) | Home::NewFlag, Some(script)) => {
                let name = self.own_name(name);
                let declared = self.declared(name).filter(|(flag, supplier)| {
                    // A program that is not seen may well have a plain switch under a name of the Trainer's.
                    *supplier != Supplier::Guess || self.launch.trainer.is_some() || flag.constant.is_null()
                });
                let flag = FlagSlot::find(script, name, self.word_ranges().1, declared.map(|(flag, _)| flag));
                flag.map(Slot::Flag).ok_or_else(|| script.refusal(key))
            }
            _ if self.kind == FileKind::Launcher => Ok(Slot::Assumed),
            _ => Err(Error::config(key, "the recipe cannot be read")),
        }
    }

    /// The slot of a key without a prefix: that of the file which has it, or else of the one that could.
    pub fn key(&self, path: &KeyPath) -> Result<Slot> {
        let (dotted, first) = (path.to_string(), path.steps()[0].as_str());
        let content = |role| file_of(self.launch, role).map(|(_, content)| content);
        let (recipe, launcher) = (content(Role::Recipe), self.launch.accelerate.as_ref());
        let in_recipe =
            || if dotted == first { self.argument(first) } else { Ok(Slot::Key(Role::Recipe, path.clone())) };
        let recipe_takes =
            |name| self.launch.recipe.as_ref().is_some_and(|recipe| recipe.key(name).is_some());
        let is_deepspeeds = DEEPSPEED.lifetime(first).is_some();

        if recipe.as_ref().is_some_and(|recipe| {
            recipe.find(path.steps()).is_some() || dotted == first && recipe_takes(first)
        }) {
            return in_recipe();
        }
        let in_section =
            recipe.as_ref().and_then(|recipe| recipe.get(first)).and_then(Value::as_map).is_some();
        if in_section && !is_deepspeeds {
            return in_recipe();
        }
        if is_deepspeeds && (self.launch.deepspeed.is_some() || self.picks_deepspeed) {
            return self.deepspeed_key(path);
        }
        if let Some((launcher, key)) =
            launcher.and_then(|launcher| Some((launcher, launcher.schema.find(first)?)))
        {
            return match path.steps() {
                [_] => self.launcher_argument(launcher, key),
                [_, name] => match launcher.schema.find(&Launcher::argument_name(key, name)) {
                    Some(inner) if launcher.has(inner.id) => self.launcher_argument(launcher, inner),
                    _ => self.launcher_key(path.clone()),
                },
                _ => self.launcher_key(path.clone()),
            };
        }
        let is_flag = self.last_use(first, self.word_ranges().1).is_some() || self.declared(first).is_some();
        let cause = match self.kind {
            _ if is_deepspeeds => {
                "this is a key of DeepSpeed, and the launch has no DeepSpeed config that can be read".into()
            }
            FileKind::Recipe(_) => return in_recipe(),
            _ if is_flag || is_argument(first) => {
                format!("sweep an argument of the program as trainer.{dotted}")
            }
            FileKind::Launcher => return self.launcher_key(path.clone()),
            _ => match closest(
                &dotted,
                DEEPSPEED.newest().schema.keys().map(|key| key.path).chain(["world_size"]),
            ) {
                Some(near) => format!("none of the script's configs has such a key; did you mean {near}?"),
                None => {
                    format!("none of the script's configs has such a key; sweep a flag as trainer.{dotted}")
                }
            },
        };
        Err(Error::config(path, cause))
    }

    fn deepspeed_key(&self, path: &KeyPath) -> Result<Slot> {
        if file_of(self.launch, Role::DeepSpeed).is_some()
            || self.picks_deepspeed && self.launch.deepspeed.is_none()
        {
            return Ok(Slot::Key(Role::DeepSpeed, path.clone()));
        }
        let section =
            file_of(self.launch, Role::Recipe).and_then(|(_, recipe)| recipe.get("deepspeed").cloned());
        let settings = self.launch.deepspeed_settings();
        let is_inline =
            settings.is_some_and(|settings| matches!(settings.origin(KeyId::ROOT).holder, Holder::Inline(_)));
        if is_inline && section.is_some_and(|section| section.as_map().is_some()) {
            return Ok(Slot::Key(
                Role::Recipe,
                ["deepspeed".into()].into_iter().chain(path.steps().iter().cloned()).collect(),
            ));
        }
        let key = settings.and_then(|settings| settings.schema.find(&path.to_string()));
        let carried = key.and_then(|key| CARRIED.iter().find(|(_, becomes)| *becomes == key.id));
        let cause = match (self.launch.accelerate.as_ref().filter(|_| !is_inline), carried) {
            (Some(launcher), Some((argument, _))) => {
                return self.launcher_argument(launcher, launcher.schema.key(*argument));
            }
            (Some(_), None) => {
                "Accelerate builds this DeepSpeed config and has no such setting; give it a deepspeed_config_file"
            }
            (None, _) => {
                "the launch's DeepSpeed config is no file; put it in one, or sweep whole configs as trainer.deepspeed"
            }
        };
        Err(Error::config(path, cause))
    }

    /// An argument of `accelerate launch`, where a flag wins over the file.
    fn launcher_argument(&self, launcher: &Launcher, key: &Key) -> Result<Slot> {
        let is_flag = self.last_use(key.name, self.word_ranges().0).is_some();
        if is_flag || file_of(self.launch, Role::Launcher).is_none() && key.facts.get("flags").is_some() {
            return self.launcher_flag(key.name).map(Slot::Flag);
        }
        let origin = launcher.place_for(key.id);
        if origin.is_in_script() {
            return Err(Error::config(
                key.name,
                format!("the script's {origin} overrides it; take that flag out"),
            ));
        }
        self.launcher_key(origin.path)
    }

    fn launcher_key(&self, path: KeyPath) -> Result<Slot> {
        match file_of(self.launch, Role::Launcher) {
            Some(_) => Ok(Slot::Key(Role::Launcher, path)),
            None => Err(Error::config(path, "the launch has no launcher file that can be read")),
        }
    }

    fn launcher_flag(&self, name: &str) -> Result<FlagSlot> {
        let script =
            self.script.as_ref().ok_or_else(|| Error::config(name, "the launcher file cannot be read"))?;
        let schema = self.launch.invocation.as_ref().and_then(|invocation| invocation.start.schema);
        let declared = schema.and_then(|schema| Flag::of_key(schema.find(name)?));
        FlagSlot::find(script, name, self.word_ranges().0, declared).ok_or_else(|| script.refusal(name))
    }

    /// The slot of the number of processes.
    pub fn world_size(&self) -> Result<Slot> {
        if let Some(launcher) = &self.launch.accelerate {
            return self.launcher_argument(launcher, launcher.schema.key(keys::NUM_PROCESSES));
        }
        let Some(invocation) = &self.launch.invocation else { return Ok(Slot::Assumed) };
        let (own, program) = self.word_ranges();
        if let LauncherKind::Framework(Framework::Swift | Framework::LlamaFactory) = invocation.launcher
            && let Some(span) =
                self.script.as_ref().and_then(|script| script.assigned_value("NPROC_PER_NODE"))
            && let Some(nodes) = self.launch.processes.nodes.value()
        {
            return Ok(Slot::Variable(*nodes, span));
        }
        let name = match invocation.launcher {
            LauncherKind::Torchrun => Some("nproc_per_node"),
            LauncherKind::DeepSpeed => self.last_use("num_gpus", own).and(Some("num_gpus")),
            LauncherKind::Framework(_) if self.last_use("num_processes", program).is_some() => {
                return self.argument("num_processes");
            }
            _ => None,
        };
        let cause = match (name, self.launch.processes.nodes.value()) {
            (Some(name), Some(nodes)) => return Ok(Slot::ProcessesOnEach(*nodes, self.launcher_flag(name)?)),
            (Some(_), None) => {
                "the script leaves its number of nodes open; give the variable for it with --env"
            }
            (None, _) => {
                "no flag of the script's launcher sets the number of processes, so a sweep cannot change it"
            }
        };
        Err(Error::config("world_size", cause))
    }
}
