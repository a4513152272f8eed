//! The grid itself: its size, and the point at any index.

use std::sync::Arc;

use foldhash::HashSet;

use super::axis::{Axis, Place};
use super::constraint::Constraint;
use super::draw::Shuffle;
use crate::check::Rule;
use crate::error::{Error, Result};
use crate::launch::FileKind;
use crate::libraries::deepspeed::batch::{self, Batch};
use crate::libraries::deepspeed::{BatchState, Host, Settings, Target};
use crate::memory::Budget;
use crate::path::KeyPath;
use crate::schema::Release;
use crate::value::{Map, Value};

/// What holds for every point of a sweep.
#[derive(Clone, Debug)]
pub struct SweepOptions {
    /// The DeepSpeed release, which must be a known one.
    pub release: Release,
    /// The library that reads the configs.
    pub host: Host,
    /// The number of processes, unless an axis sets it.
    pub world_size: Option<i64>,
    /// The user's own hyperparameters, which axes add to.
    pub params: Map,
    /// Conditions that a point must meet. docs/sweep.md gives their syntax.
    pub constraints: Vec<String>,
    /// Rules whose errors drop no point.
    pub ignore: Vec<&'static Rule>,
    /// The GPU that a point must fit.
    pub budget: Option<Budget>,
}

impl SweepOptions {
    /// A script that reads the config itself, with nothing else settled.
    pub fn new(release: Release) -> Self {
        Self {
            release,
            host: Host::DeepSpeed,
            world_size: None,
            params: Map::default(),
            constraints: Vec::new(),
            ignore: Vec::new(),
            budget: None,
        }
    }
}

/// One point of a sweep, valid or not.
#[derive(Clone, Debug)]
pub struct Point {
    /// Where it stands in the sweep.
    pub index: u64,
    /// The base with the axes' values laid over it.
    pub config: Map,
    /// The number of processes, if the sweep has one.
    pub world_size: Option<i64>,
    /// The user's own hyperparameters.
    pub params: Map,
    /// What each key of each axis holds here.
    pub values: Map,
}

#[derive(Debug)]
struct Grid {
    base: Map,
    axes: Vec<Axis>,
    options: SweepOptions,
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
    pub fn new(base: Map, axes: Vec<Axis>, options: SweepOptions) -> Result<Self> {
        options.release.exactly()?;
        options.world_size.map(|size| batch::positive("world_size", size)).transpose()?;
        let (base, axes) = super::written::with_required_integers(base, axes, options.release.schema);
        let mut seen = HashSet::default();
        if let Some(key) = axes.iter().flat_map(Axis::keys).find(|key| !seen.insert(key.as_str())) {
            return Err(Error::config(key, "the key is swept twice; keep one"));
        }
        if options.world_size.is_some() && seen.contains("world_size") {
            return Err(Error::config(
                "world_size",
                "it is given both as an axis and as one number; keep one",
            ));
        }
        let size = axes.iter().try_fold(1_i64, |size, axis| size.checked_mul(axis.size() as i64));
        let size = size.ok_or_else(|| Error::config("axes", "the grid has 2^63 points or more"))? as u64;
        let compile = |text: &String| Constraint::new(text, &base, &axes, &options);
        let constraints = options.constraints.iter().map(compile).collect::<Result<_>>()?;
        let sweep =
            Self { grid: Arc::new(Grid { base, axes, options, constraints, size }), samples: Vec::new() };
        if FileKind::of(&sweep.point(0)?.config) == FileKind::Launcher {
            return Err(Error::config(
                "base",
                "this is an Accelerate launcher config; sweep its DeepSpeed config",
            ));
        }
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

    /// The point at an index.
    pub fn point(&self, index: u64) -> Result<Point> {
        self.point_at(index, &self.positions(index)?)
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

    /// The three batch numbers of a point, if DeepSpeed can derive them.
    pub fn batch(&self, point: &Point) -> Option<Batch> {
        solved(&self.settings(point))
    }

    pub(super) fn point_at(&self, index: u64, positions: &[usize]) -> Result<Point> {
        let (mut config, mut world_size) = (self.base().clone(), self.options().world_size);
        let mut values = Vec::new();
        for (axis, position) in self.axes().iter().zip(positions) {
            for ((key, place), value) in axis.keys().iter().zip(&axis.places).zip(axis.row(*position)) {
                values.push((key.clone(), value.clone()));
                match place {
                    Place::Config(path) => config = laid_over(&config, path, value)?,
                    Place::WorldSize => world_size = value.as_whole(),
                    Place::Param(_) => {}
                }
            }
        }
        let params = self.params_at(positions)?;
        Ok(Point { index, config, world_size, params, values: Map::from_distinct(values) })
    }

    pub(super) fn params_at(&self, positions: &[usize]) -> Result<Map> {
        let mut params = self.options().params.clone();
        for (axis, position) in self.axes().iter().zip(positions) {
            for (place, value) in axis.places.iter().zip(axis.row(*position)) {
                if let Place::Param(path) = place {
                    params = laid_over(&params, path, value)?;
                }
            }
        }
        Ok(params)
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

    pub(super) fn target(&self, point: &Point) -> Target {
        Target::new(self.options().release, self.options().host, point.world_size)
    }

    pub(super) fn settings(&self, point: &Point) -> Settings {
        Settings::new(&point.config, self.target(point))
    }

    pub(super) fn ignores(&self, rule: &str) -> bool {
        self.options().ignore.iter().any(|ignored| ignored.name == rule)
    }
}

pub(super) fn solved(settings: &Settings) -> Option<Batch> {
    if let BatchState::Solved(batch) = settings.batch() { Some(batch) } else { None }
}

/// As in an override, a map merges into the section that is there, and anything else replaces.
fn laid_over(map: &Map, path: &KeyPath, value: &Value) -> Result<Map> {
    match value {
        Value::Map(above) if path.steps().is_empty() => Ok(map.merge(above)),
        Value::Map(_) => map.set(path, map.find(path.steps()).unwrap_or(&Value::Null).merge(value)),
        _ => map.set(path, value.clone()),
    }
}
