//! A sweep whose base is a launcher file, a recipe or a script.
//!
//! A point is the base's files with its values written into their text. Those files are read and checked as any
//! others, so the verdict holds for the very text that is written out.

mod copy;
mod files;
mod flag;
mod id;
mod named;
mod slot;
mod spot;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::copy::RunFile;
use self::files::with_edits;
pub(super) use self::files::{Files, Reading};
use self::named::{config_files, file_of, keys_naming};
use self::slot::{Finder, Role, Slot};
use super::axis::Place;
use super::{Axis, Point, SweepOptions, trainer};
use crate::edit::Edit;
use crate::error::{Error, Result};
use crate::finding::TextEdit;
use crate::launch::{FileKind, Input, Launch, LaunchOptions};
use crate::path::KeyPath;
use crate::source::Source;
use crate::system::{self, InMemory};
use crate::text::listing;
use crate::value::{Map, Text, Value};

/// The base's files, and the place in them of each key that is given or swept.
#[derive(Debug)]
pub(super) struct Template {
    files: Files,
    pub kind: FileKind,
    /// The folder that a run starts in.
    pub folder: PathBuf,
    /// The entry, then the configs that it names.
    pub inputs: Vec<Arc<Source>>,
    /// The text and content of each kind of config.
    configs: Vec<(Role, Arc<Source>, Map)>,
    slots: Vec<(Place, Slot)>,
    /// Some value may change which files the launch names.
    names_files: bool,
    /// The arguments that the launch states itself.
    pub arguments: Vec<Text>,
    /// Whether any point can have a DeepSpeed config.
    pub may_use_deepspeed: bool,
}

impl Template {
    /// Reads the base. Where it settles the folder that the launch starts in, `options` is given that.
    pub fn new(
        entry: Arc<Source>,
        held: &[Arc<Source>],
        options: &mut LaunchOptions,
    ) -> Result<(Self, Reading)> {
        let mut system = InMemory::above(Arc::clone(&options.system));
        held.iter().for_each(|source| system.put(Source::clone(source)));
        options.system = Arc::new(system::Remembered::above(Arc::new(system)));
        let as_written = LaunchOptions { world_size: None, training_arguments: None, ..options.clone() };
        let mut files = Files { entry, edited: Vec::new(), launch: 0, options: as_written };
        let mut reading = files.read_any()?;
        reading.launch =
            only_training(&reading.input).map_err(|error| error.in_file(&files.entry.path, None))?;
        files.launch = reading.launch;
        let (launch, kind) = (reading.launch(), reading.input.kind);
        let (folder, is_certain) = starting_folder(launch, options)?;
        if is_certain {
            (options.cwd, files.options.cwd) = (Some(folder.clone()), Some(folder.clone()));
        }
        let mut inputs = vec![Arc::clone(&files.entry)];
        for source in config_files(launch, &files.entry) {
            let mut source = Source::clone(source);
            source.path = system::absolute(&source.path)?;
            inputs.push(Arc::new(source));
        }
        let config = |role| file_of(launch, role).map(|(source, content)| (role, source, content));
        let flags = launch.invocation.iter().flat_map(|invocation| &invocation.program_flags.values);
        let keys = launch.recipe.iter().flat_map(|recipe| &recipe.given);
        let defaults = launch.trainer.iter().flat_map(|trainer| trainer.entries());
        let arguments = (flags.map(|flag| flag.name.clone()).chain(keys.map(|given| given.name.clone())))
            .chain(defaults.map(|entry| entry.key.name.into()));
        let template = Self {
            files,
            kind,
            folder,
            inputs,
            configs: Role::IN_ORDER.into_iter().filter_map(config).collect(),
            slots: Vec::new(),
            names_files: false,
            arguments: arguments.collect(),
            may_use_deepspeed: launch.deepspeed.is_some(),
        };
        Ok((template, reading))
    }

    /// Finds the place of each key in the base, which `reading` is of.
    pub fn find_slots(&mut self, reading: &Reading, axes: &[Axis], options: &SweepOptions) -> Result<()> {
        let arguments = trainer::names(axes, options, true);
        let places = || axes.iter().flat_map(|axis| &axis.places);
        let paths =
            places().filter_map(|place| if let Place::Config(path) = place { Some(path) } else { None });
        let names: Vec<_> =
            arguments.iter().map(Text::as_str).chain(paths.clone().map(KeyPath::name)).collect();
        let has_word = |words: &[&str]| names.iter().any(|name| words.iter().any(|word| name.contains(word)));
        self.names_files = has_word(&["config", "deepspeed", "distributed_type"]);
        let picks_deepspeed = has_word(&["deepspeed", "distributed_type"]);
        self.may_use_deepspeed |= picks_deepspeed;

        let finder = Finder::new(&self.files, reading, picks_deepspeed);
        let mut slots = Vec::new();
        for name in &arguments {
            slots.push((Place::Trainer(KeyPath::root().child(name.clone())), finder.argument(name)?));
        }
        for path in paths {
            slots.push((Place::Config(path.clone()), finder.key(path)?));
        }
        let given = options.check.launch.world_size;
        if places().any(|place| *place == Place::WorldSize) {
            slots.push((Place::WorldSize, finder.world_size()?));
        } else if given.is_some() {
            // Where the launch leaves the number open, the caller's says what it will be, as in `check`.
            let stated = reading.launch().world_size().or(given.filter(|_| self.kind == FileKind::Script));
            let slot = if stated == given { Slot::Assumed } else { finder.world_size()? };
            slots.push((Place::WorldSize, slot));
        }
        for (at, (place, slot)) in slots.iter().enumerate() {
            if let Some((other, _)) = slots[..at].iter().find(|(_, other)| other.is_same_as(slot)) {
                return Err(Error::config(
                    place,
                    format!("this axis sets the same value as {other}; keep one"),
                ));
            }
        }
        self.slots = slots;
        Ok(())
    }

    pub fn entry(&self) -> &Path {
        &self.files.entry.path
    }

    /// Whether a key of an axis is one of the DeepSpeed config.
    pub fn is_deepspeeds(&self, place: &Place) -> bool {
        self.slots.iter().any(|(own, slot)| own == place && matches!(slot, Slot::Key(Role::DeepSpeed, _)))
    }

    /// The files with a point's values. `keys` are those of its axes that are no arguments or params.
    pub fn filled(&self, point: &Point, keys: &[(&Place, &Value)]) -> Result<Files> {
        let world_size = Value::from(point.world_size);
        let value_of = |place: &Place| match place {
            Place::Trainer(path) => point.training_arguments.get(path.name()),
            Place::WorldSize => Some(&world_size),
            _ => keys.iter().find(|(own, _)| *own == place).map(|(_, value)| *value),
        };
        let (mut files, mut flags, mut changes) = (self.files.clone(), Vec::new(), Vec::new());
        for (place, slot) in &self.slots {
            let Some(value) = value_of(place) else { continue };
            let named = |mut error| {
                if let Error::Config(fault) = &mut error {
                    fault.key = place.to_string();
                }
                error
            };
            match slot {
                Slot::Flag(flag) => flags.push(flag.edit(value).map_err(named)?),
                Slot::ProcessesOnEach(nodes, flag) => {
                    flags.push(flag.edit(&share(value, *nodes)?).map_err(named)?)
                }
                Slot::Variable(nodes, span) => {
                    flags.push(TextEdit {
                        span: span.clone(),
                        replacement: share(value, *nodes)?.to_string(),
                    });
                }
                Slot::Key(role, path) => {
                    changes.push((*role, path, value, matches!(place, Place::Trainer(_))))
                }
                Slot::Assumed if *place == Place::WorldSize => files.options.world_size = point.world_size,
                Slot::Assumed => files.options.training_arguments = Some(point.training_arguments.clone()),
            }
        }
        files.edit_script(flags);
        for role in Role::IN_ORDER.into_iter().filter(|role| changes.iter().any(|(own, ..)| own == role)) {
            let of_base = || self.configs.iter().find(|(own, ..)| *own == role).cloned();
            let file = match self.names_files {
                true => file_of(files.read()?.launch(), role),
                false => of_base().map(|(_, source, content)| (source, content)),
            };
            // At this point the launch has no such file, so these keys make no difference to it.
            let Some((source, content)) = file else { continue };
            let mut edits = Vec::new();
            for (_, path, value, is_argument) in changes.iter().filter(|(own, ..)| *own == role) {
                let old = content.find(path.steps());
                if *is_argument && value.is_null() {
                    edits.extend(old.map(|_| Edit::Remove((*path).clone())));
                } else {
                    lay_over(old, path, value, &mut edits);
                }
            }
            files.put(with_edits(&source, &edits)?);
        }
        Ok(files)
    }
}

/// A map merges into the section that is there, key by key, so that the section keeps its comments.
fn lay_over(old: Option<&Value>, path: &KeyPath, value: &Value, edits: &mut Vec<Edit>) {
    match (old, value) {
        (Some(Value::Map(section)), Value::Map(above)) => {
            above
                .iter()
                .for_each(|(key, value)| lay_over(section.get(key), &path.child(key.clone()), value, edits));
        }
        _ => edits.push(Edit::Set(path.clone(), value.clone())),
    }
}

fn share(world_size: &Value, nodes: i64) -> Result<Value> {
    let size = world_size.as_whole().filter(|size| size.checked_rem(nodes) == Some(0));
    let refusal = || {
        Error::config("world_size", format!("the launch's {nodes} nodes cannot share {world_size} processes"))
    };
    Ok((size.ok_or_else(refusal)? / nodes).into())
}

/// The one launch that trains. Others, such as an evaluation after it, are left as they are.
fn only_training(input: &Input) -> Result<usize> {
    let trains = |launch: &Launch| {
        launch.recipe.is_some() || launch.program.as_ref().is_none_or(|program| program.is_training)
    };
    let all = 0..input.launches.len();
    let found: Vec<_> = all.filter(|at| input.launches.len() == 1 || trains(&input.launches[*at])).collect();
    let command = |at: &usize| Some(&input.launches[*at].invocation.as_ref()?.command);
    let cause = match found.as_slice() {
        [] => "no command in it is seen to start a training; `trainconf check` says how far it is read"
            .to_owned(),
        [only] if input.launches[*only].invocation.as_ref().is_some_and(|each| each.placement.is_broken) => {
            "the shell breaks its training command; `trainconf check` says where".to_owned()
        }
        [only] => return Ok(*only),
        several => {
            let mut lines: Vec<_> =
                several.iter().filter_map(command).map(|command| command.place.line()).collect();
            lines.dedup();
            let noun = if lines.len() == 1 { "line" } else { "lines" };
            format!(
                "the script starts {} trainings, on {noun} {}; a sweep needs just one",
                several.len(),
                listing(lines, "and")
            )
        }
    };
    Err(Error::config("", cause))
}

/// The folder from which the launch's files are found, and whether any was.
fn starting_folder(launch: &Launch, options: &LaunchOptions) -> Result<(PathBuf, bool)> {
    if let Some(invocation) = &launch.invocation {
        return Ok((invocation.placement.first_folder.clone(), invocation.is_folder_certain));
    }
    let entry = launch.files.first().and_then(|file| file.config.as_ref());
    let found = launch.files.iter().skip(1).find_map(|file| {
        let (_, name) = keys_naming(entry?, &file.source).pop().filter(|(_, name)| name.is_relative())?;
        file.source.path.ancestors().nth(name.components().count())
    });
    let folder = found.or(options.cwd.as_deref());
    Ok((system::absolute(folder.unwrap_or(Path::new("")))?, folder.is_some()))
}
