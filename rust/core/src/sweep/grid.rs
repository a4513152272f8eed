//! The grid itself: its size, and where any index stands on its axes.

use std::sync::Arc;

use foldhash::HashSet;

use super::axis::{Axis, Place};
use super::constraint::{Constraint, Names};
use super::draw::Shuffle;
use super::{host, trainer};
use crate::check::CheckOptions;
use crate::error::{Error, Result};
use crate::launch::{FileKind, LaunchOptions};
use crate::libraries::deepspeed::Host;
use crate::schema::{Key, Release};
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

impl Sweep {
    /// The grid that the axes span over a base config.
    pub fn new(base: Map, mut axes: Vec<Axis>, mut options: SweepOptions) -> Result<Self> {
        if options.check.budget.as_ref().is_some_and(|budget| budget.alone().is_none()) {
            return Err(Error::config(
                "budget",
                "a config states no model and no length, so the budget must",
            ));
        }
        let launch = &mut options.check.launch;
        *launch = LaunchOptions {
            system: Arc::new(Remembered::above(Arc::clone(&launch.system))),
            versions: launch.versions.clone().for_one_run(),
            training_arguments: launch.training_arguments.take().filter(|given| !given.is_empty()),
            ..launch.clone()
        }
        .validated()?;
        let unnamed = || Error::config("deepspeed", "run ids need the release, which is never guessed");
        let release = launch.deepspeed.ok_or_else(unnamed)?.exactly()?;
        for place in axes.iter_mut().flat_map(|axis| &mut axis.places) {
            *place = place.clone().under(&base);
        }
        let has_trainer = |axes: &[Axis], launch: &LaunchOptions| {
            launch.training_arguments.is_some()
                || axes.iter().flat_map(|axis| &axis.places).any(|place| matches!(place, Place::Trainer(_)))
        };
        let host = match (launch.host, has_trainer(&axes, launch)) {
            (None | Some(Host::Transformers), true) => Host::Transformers,
            (Some(host), true) => {
                let cause =
                    format!("a trainer. axis needs the host \"transformers\", not \"{}\"", host.name());
                return Err(Error::config("host", cause));
            }
            (Some(host), false) => host,
            (None, false) => host::inferred(&base, &axes, release)?,
        };
        launch.host = Some(host);
        if host == Host::Transformers {
            trainer::take_bare_names(&mut axes, &base, &options.params)?;
        }
        let has_trainer = has_trainer(&axes, launch);
        let (base, axes) = super::written::with_required_integers(base, axes, release.schema);
        let size = size_of(&axes, &options)?;
        let names = Names { base: &base, axes: &axes, options: &options, release };
        let constraints =
            options.constraints.iter().map(|text| Constraint::new(text, &names)).collect::<Result<_>>()?;
        let grid = Grid { base, axes, options, release, host, has_trainer, constraints, size };
        let sweep = Self { grid: Arc::new(grid), samples: Vec::new() };
        let first = sweep.point(0)?;
        if FileKind::of(&first.config) == FileKind::Launcher {
            return Err(Error::config(
                "base",
                "this is an Accelerate launcher config; sweep its DeepSpeed config",
            ));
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

    /// The base config.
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
        Names { base: self.base(), axes: self.axes(), options: self.options(), release: self.release() }
    }

    /// The key of DeepSpeed's schema that a place names.
    pub(super) fn key_of(&self, place: &Place) -> Option<&'static Key> {
        let Place::Config(path) = place else { return None };
        self.release().schema.find(&path.to_string())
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
        return Err(Error::config("world_size", "it is given both as an axis and as one number; keep one"));
    }
    trainer::refuse_shared_names(axes, options)?;
    let size = axes.iter().try_fold(1_i64, |size, axis| size.checked_mul(axis.size() as i64));
    Ok(size.ok_or_else(|| Error::config("axes", "the grid has 2^63 points or more"))? as u64)
}
