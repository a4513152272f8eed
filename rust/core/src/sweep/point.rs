//! One point of a sweep, and the launch that it stands for.

use super::Sweep;
use super::axis::Place;
use crate::check::{CheckOptions, Report, check_input};
use crate::error::Result;
use crate::identity::{RunId, run_id};
use crate::launch::{FileKind, Input, Launch, LaunchOptions};
use crate::libraries::deepspeed::batch::Batch;
use crate::libraries::deepspeed::{BatchState, Settings, Target};
use crate::path::KeyPath;
use crate::value::{Map, Value};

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
    /// The Trainer's arguments that are given or swept.
    pub training_arguments: Map,
    /// What each key of each axis holds here.
    pub values: Map,
}

impl Point {
    /// What counts in the id beside the config. An argument counts as a param of its name would, so a run keeps its
    /// id when a `params.` axis becomes a `trainer.` axis.
    pub(super) fn hyperparameters(&self) -> Map {
        self.params.merge(&self.training_arguments)
    }
}

impl Sweep {
    /// The point at an index.
    pub fn point(&self, index: u64) -> Result<Point> {
        self.point_at(index, &self.positions(index)?)
    }

    /// The three batch numbers of a point, if they can be derived.
    pub fn batch(&self, point: &Point) -> Option<Batch> {
        batch_of(&self.launch(point).ok()?)
    }

    pub(super) fn point_at(&self, index: u64, positions: &[usize]) -> Result<Point> {
        let (mut config, mut world_size) = (self.base().clone(), self.options().check.launch.world_size);
        let mut values = Vec::new();
        for (axis, position) in self.axes().iter().zip(positions) {
            for ((key, place), value) in axis.keys().iter().zip(&axis.places).zip(axis.row(*position)) {
                values.push((key.clone(), value.clone()));
                match place {
                    Place::Config(path) => config = laid_over(&config, path, value)?,
                    Place::WorldSize => world_size = value.as_whole(),
                    Place::Param(_) | Place::Trainer(_) => {}
                }
            }
        }
        let (params, training_arguments) = self.hyperparameters_at(positions)?;
        Ok(Point {
            index,
            config,
            world_size,
            params,
            training_arguments,
            values: Map::from_distinct(values),
        })
    }

    /// The params, and the Trainer's arguments.
    pub(super) fn hyperparameters_at(&self, positions: &[usize]) -> Result<(Map, Map)> {
        let mut params = self.options().params.clone();
        let mut arguments = self.options().check.launch.training_arguments.clone().unwrap_or_default();
        for (axis, position) in self.axes().iter().zip(positions) {
            for (place, value) in axis.places.iter().zip(axis.row(*position)) {
                match place {
                    Place::Param(path) => params = laid_over(&params, path, value)?,
                    Place::Trainer(path) => arguments = laid_over(&arguments, path, value)?,
                    _ => {}
                }
            }
        }
        Ok((params, arguments))
    }

    /// The point as `check` reads it, and the options that it is read with.
    fn input(&self, point: &Point) -> Result<(Input, CheckOptions)> {
        let given = &self.options().check;
        let launch = LaunchOptions {
            world_size: point.world_size,
            training_arguments: self.has_trainer().then(|| point.training_arguments.clone()),
            ..given.launch.clone()
        };
        let input = Input::of_config_as(FileKind::DeepSpeed, &point.config, &launch);
        Ok((input, CheckOptions { launch, ..given.clone() }))
    }

    pub(super) fn launch(&self, point: &Point) -> Result<Launch> {
        Ok(self.input(point)?.0.only_launch(0)?.launches.swap_remove(0))
    }

    /// What `check` says of a point.
    pub(super) fn report(&self, point: &Point) -> Result<Report> {
        let (input, options) = self.input(point)?;
        Ok(check_input(&input, &options))
    }

    pub(super) fn id_of(&self, point: &Point) -> Result<RunId> {
        run_id(&point.config, self.target(point), &point.hyperparameters())
    }

    /// The run that an id is for. The Trainer's arguments are no part of it.
    pub(super) fn target(&self, point: &Point) -> Target {
        Target::new(self.release(), self.host(), point.world_size)
    }
}

pub(super) fn batch_of(launch: &Launch) -> Option<Batch> {
    launch.deepspeed_settings().and_then(solved)
}

pub(super) fn solved(settings: &Settings) -> Option<Batch> {
    if let BatchState::Solved(batch) = settings.batch() { Some(batch) } else { None }
}

/// As in an override, a map merges into the section that is there, and anything else replaces.
pub(super) fn laid_over(map: &Map, path: &KeyPath, value: &Value) -> Result<Map> {
    match value {
        Value::Map(above) if path.steps().is_empty() => Ok(map.merge(above)),
        Value::Map(_) => map.set(path, map.find(path.steps()).unwrap_or(&Value::Null).merge(value)),
        _ => map.set(path, value.clone()),
    }
}
