//! The grid itself: its size, and where any index stands on its axes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::axis::{Axis, Place};
use super::constraint::{Constraint, Names};
use super::draw::Shuffle;
use super::launch::Template;
use super::written::with_required_integers;
use super::{Base, host, trainer};
use crate::check::CheckOptions;
use crate::error::{Error, Result};
use crate::launch::{FileKind, LaunchOptions};
use crate::libraries::deepspeed::{Host, Settings};
use crate::schema::{Key, Release};
use crate::source::Source;
use crate::system::Remembered;
use crate::value::Map;

/// What holds for every point of a sweep.
#[derive(Clone, Debug, Default)]
pub struct SweepOptions {
    /// How each point is checked. Axes add to the Trainer's arguments, and a point over the budget is dropped.
    pub check: CheckOptions,
    /// The user's own hyperparameters, which axes add to.
    pub params: Map,
    /// Conditions that a point must meet. docs/sweep.md gives their syntax.
    pub constraints: Vec<String>,
}

#[derive(Debug)]
struct Grid {
    base: Map,
    /// The file of a base that is a DeepSpeed config.
    base_file: Option<PathBuf>,
    /// The files of a base that is a launch.
    template: Option<Template>,
    axes: Vec<Axis>,
    options: SweepOptions,
    release: Release,
    host: Host,
    has_trainer: bool,
    constraints: Vec<Constraint>,
    size: u64,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    count: u64,
    seed: i64,
    shuffle: Shuffle,
}

/// A lazy grid of configs, or a sample of one. The last axis varies fastest. Clones share everything.
#[derive(Clone, Debug)]
pub struct Sweep {
    grid: Arc<Grid>,
    samples: Vec<Sample>,
}

impl Grid {
    fn over_config(base: Map, mut axes: Vec<Axis>, mut options: SweepOptions) -> Result<Self> {
        let launch = &mut options.check.launch;
        launch.system = Arc::new(Remembered::above(Arc::clone(&launch.system)));
        let unnamed = || Error::config("deepspeed", "run ids need the release, which is never guessed");
        let release = launch.deepspeed.ok_or_else(unnamed)?.exactly()?;
        for place in axes.iter_mut().flat_map(|axis| &mut axis.places) {
            *place = place.clone().under(&base);
        }
        let host = match (launch.host, has_trainer(&axes, launch)?) {
            (_, true) => Host::Transformers,
            (Some(host), false) => host,
            (None, false) => host::inferred(&base, &axes, release)?,
        };
        launch.host = Some(host);
        if host == Host::Transformers {
            trainer::take_bare_names(&mut axes, &base, &options.params, false)?;
        }
        let has_trainer = has_trainer(&axes, launch)?;
        let (base, axes) = with_required_integers(base, axes, release.schema);
        let size = size_of(&axes, &options)?;
        Ok(Self {
            base,
            base_file: None,
            template: None,
            axes,
            options,
            release,
            host,
            has_trainer,
            constraints: Vec::new(),
            size,
        })
    }

    fn over_launch(
        entry: Arc<Source>,
        held: &[Arc<Source>],
        mut axes: Vec<Axis>,
        mut options: SweepOptions,
    ) -> Result<Self> {
        let (mut template, reading) = Template::new(entry, held, &mut options.check.launch)?;
        let (launch, base, given) = (reading.launch(), reading.config(), &options.check.launch);
        let (release, is_launcher) = (launch.releases.deepspeed.release, template.kind == FileKind::Launcher);
        if !is_launcher || given.host.is_none_or(|host| host == Host::Transformers) {
            trainer::take_bare_names(&mut axes, &Map::default(), &options.params, !is_launcher)?;
        }
        // A script's program may take such an argument without using the Trainer.
        let has_trainer =
            has_trainer(&axes, given).or_else(|error| if is_launcher { Err(error) } else { Ok(true) })?;
        let by_trainer =
            (launch.trainer.is_some() || is_launcher && has_trainer).then_some(Host::Transformers);
        let host = given.host.or(by_trainer).or(launch.deepspeed_settings().map(Settings::host));
        let host =
            host.or(launch.program.as_ref().and_then(|program| program.host)).unwrap_or(Host::Accelerate);
        let (_, axes) = with_required_integers(Map::default(), axes, release.schema);
        let size = size_of(&axes, &options)?;
        template.find_slots(&reading, &axes, &options)?;
        let template = Some(template);
        Ok(Self {
            base,
            base_file: None,
            template,
            axes,
            options,
            release,
            host,
            has_trainer,
            constraints: Vec::new(),
            size,
        })
    }

    fn names(&self) -> Names<'_> {
        let Self { base, axes, options, template, .. } = self;
        Names { base, axes, options, release: self.release, template: template.as_ref() }
    }
}

/// Whether the Trainer is given anything, which no other host can take.
fn has_trainer(axes: &[Axis], options: &LaunchOptions) -> Result<bool> {
    let is_swept = axes.iter().flat_map(|axis| &axis.places).any(|place| matches!(place, Place::Trainer(_)));
    match options.host {
        Some(host) if is_swept && host != Host::Transformers => {
            let cause = format!("a trainer. axis needs the host \"transformers\", not \"{}\"", host.name());
            Err(Error::config("host", cause))
        }
        _ => Ok(is_swept || options.training_arguments.is_some()),
    }
}

impl Sweep {
    /// The grid that the axes span over a base.
    pub fn new(base: impl Into<Base>, axes: Vec<Axis>, mut options: SweepOptions) -> Result<Self> {
        let launch = &mut options.check.launch;
        *launch = LaunchOptions {
            versions: launch.versions.clone().for_one_run(),
            training_arguments: launch.training_arguments.take().filter(|given| !given.is_empty()),
            ..launch.clone()
        }
        .validated()?;
        let mut grid = match base.into() {
            Base::Config(base, file) => Grid { base_file: file, ..Grid::over_config(base, axes, options)? },
            Base::Launch(entry, held) => Grid::over_launch(entry, &held, axes, options)?,
        };
        let states_model = grid.template.as_ref().is_some_and(|template| template.kind != FileKind::Launcher);
        if !states_model && grid.options.check.budget.as_ref().is_some_and(|budget| budget.alone().is_none())
        {
            return Err(Error::config(
                "budget",
                "a config states no model and no length, so the budget must",
            ));
        }
        let names = grid.names();
        let constraints = grid.options.constraints.iter().map(|text| Constraint::new(text, &names));
        grid.constraints = constraints.collect::<Result<_>>()?;
        let sweep = Self { grid: Arc::new(grid), samples: Vec::new() };
        let first = sweep.point(0)?;
        if sweep.template().is_none() && FileKind::of(&first.config) == FileKind::Launcher {
            return Err(Error::config("base", "the axes make a launcher config of it; start from one"));
        }
        // This asks for the installed releases once, so that no other thread has to.
        sweep.launch(&first)?;
        Ok(sweep)
    }

    /// `count` of the points, each at most once, in an order that the seed fixes. A larger count adds to the end.
    pub fn sample(&self, count: i64, seed: i64) -> Result<Self> {
        let size = self.size();
        let Some(count) = u64::try_from(count).ok().filter(|count| (1..=size).contains(count)) else {
            let cause = format!("the count must be from 1 to the {size} points of the sweep, not {count}");
            return Err(Error::config("sample", cause));
        };
        let mut sweep = self.clone();
        sweep.samples.push(Sample { count, seed, shuffle: Shuffle::new(size, seed) });
        Ok(sweep)
    }

    /// The count and the seed of each call of [`Sweep::sample`] that led to this sweep.
    pub fn samples(&self) -> Vec<(u64, i64)> {
        self.samples.iter().map(|sample| (sample.count, sample.seed)).collect()
    }

    /// The number of points, which is at least 1.
    pub fn size(&self) -> u64 {
        self.samples.last().map_or(self.grid.size, |sample| sample.count)
    }

    pub(super) fn base_file(&self) -> Option<&Path> {
        self.grid.base_file.as_deref()
    }

    pub(super) fn template(&self) -> Option<&Template> {
        self.grid.template.as_ref()
    }

    /// The files of a base that is a launch: its entry, then the configs that it names.
    pub fn inputs(&self) -> &[Arc<Source>] {
        self.template().map_or(&[], |template| &template.inputs)
    }

    /// The first scheme that can describe its runs.
    pub(super) fn id_scheme(&self) -> u32 {
        if self.template().is_some() { 2 } else { 1 }
    }

    /// The kind of the base.
    pub fn kind(&self) -> FileKind {
        self.template().map_or(FileKind::DeepSpeed, |template| template.kind)
    }

    /// The folder that the runs of a launch start in.
    pub fn starting_folder(&self) -> Option<&Path> {
        self.template().map(|template| template.folder.as_path())
    }

    /// Whether the DeepSpeed release can matter to any run.
    pub fn may_use_deepspeed(&self) -> bool {
        self.template().is_none_or(|template| template.may_use_deepspeed)
    }

    /// The base config. That of a script is its DeepSpeed config.
    pub fn base(&self) -> &Map {
        &self.grid.base
    }

    /// The axes.
    pub fn axes(&self) -> &[Axis] {
        &self.grid.axes
    }

    /// What holds for every point.
    pub fn options(&self) -> &SweepOptions {
        &self.grid.options
    }

    /// The DeepSpeed release.
    pub fn release(&self) -> Release {
        self.grid.release
    }

    /// The library that reads the configs, as given or as inferred.
    pub fn host(&self) -> Host {
        self.grid.host
    }

    /// Whether any of the Trainer's arguments is given or swept.
    pub fn has_trainer(&self) -> bool {
        self.grid.has_trainer
    }

    /// Where a point stands on each axis.
    pub fn positions(&self, index: u64) -> Result<Vec<usize>> {
        if index >= self.size() {
            return Err(Error::config(
                "index",
                format!("{index} is past the sweep's {} points", self.size()),
            ));
        }
        let mut rest = self.grid_index(index);
        let mut positions = vec![0; self.axes().len()];
        for (position, axis) in positions.iter_mut().zip(self.axes()).rev() {
            let size = axis.size() as u64;
            (*position, rest) = ((rest % size) as usize, rest / size);
        }
        Ok(positions)
    }

    /// Where a point stands in the whole grid.
    #[inline]
    pub(super) fn grid_index(&self, index: u64) -> u64 {
        self.samples.iter().rev().fold(index, |index, sample| sample.shuffle.at(index))
    }

    pub(super) fn constraints(&self) -> &[Constraint] {
        &self.grid.constraints
    }

    pub(super) fn places(&self) -> impl Iterator<Item = &Place> {
        self.axes().iter().flat_map(|axis| &axis.places)
    }

    /// Whether another key of the sweep sets the same value, or a part of it.
    pub(super) fn overlaps_another(&self, place: &Place) -> bool {
        self.places().filter(|other| other.overlaps(place)).count() > 1
    }

    /// The names that a constraint or a command can use.
    pub(super) fn names(&self) -> Names<'_> {
        self.grid.names()
    }

    /// The key of DeepSpeed's schema that a place names, in a sweep of a config.
    pub(super) fn key_of(&self, place: &Place) -> Option<&'static Key> {
        let Place::Config(path) = place else { return None };
        self.release().schema.find(&path.to_string()).filter(|_| self.template().is_none())
    }

    pub(super) fn ignores(&self, rule: &str) -> bool {
        self.options().check.ignore.iter().any(|ignored| ignored.name == rule)
    }
}

/// The number of points, unless the axes contradict each other or the options.
fn size_of(axes: &[Axis], options: &SweepOptions) -> Result<u64> {
    let mut seen = HashSet::default();
    if let Some(key) = axes.iter().flat_map(Axis::keys).find(|key| !seen.insert(key.as_str())) {
        return Err(Error::config(key, "the key is swept twice; keep one"));
    }
    if options.check.launch.world_size.is_some() && seen.contains("world_size") {
        return Err(Error::config(
            "world_size",
            "the number of processes is given both as an axis and as one number; keep one",
        ));
    }
    trainer::refuse_shared_names(axes, options)?;
    let size = axes.iter().try_fold(1_i64, |size, axis| size.checked_mul(axis.size() as i64));
    Ok(size.ok_or_else(|| Error::config("axes", "the grid has 2^63 points or more"))? as u64)
}
