//! One point of a sweep, and the launch that it stands for.

use super::Sweep;
use std::sync::Arc;

use super::axis::Place;
use super::launch::{Files, Reading};
use crate::check::{CheckOptions, Report, check_input};
use crate::error::Result;
use crate::identity::{RunId, run_id};
use crate::launch::{FileKind, Input, Launch, LaunchOptions};
use crate::libraries::accelerate::{keys, when};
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
    /// The files of a launch, with these values in them.
    pub(super) files: Option<Arc<Files>>,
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
        Ok(self.point_with_reading(index, positions)?.0)
    }

    /// A point, and for a launch its files as they were read to make it.
    pub(super) fn point_with_reading(
        &self,
        index: u64,
        positions: &[usize],
    ) -> Result<(Point, Option<Reading>)> {
        let (mut config, mut world_size) = (self.base().clone(), self.options().check.launch.world_size);
        let mut keys = Vec::new();
        for (axis, position) in self.axes().iter().zip(positions) {
            for (place, value) in axis.places.iter().zip(axis.row(*position)) {
                match place {
                    Place::Config(_) if self.template().is_some() => keys.push((place, value)),
                    Place::Config(path) => config = laid_over(&config, path, value)?,
                    Place::WorldSize => world_size = value.as_whole(),
                    Place::Param(_) | Place::Trainer(_) => {}
                }
            }
        }
        let (params, training_arguments) = self.hyperparameters_at(positions)?;
        let values = self.values_at(positions);
        let point = Point { index, config, world_size, params, training_arguments, values, files: None };
        let Some(template) = self.template() else { return Ok((point, None)) };
        let files = template.filled(&point, &keys)?;
        let reading = files.read()?;
        let (config, world_size) = (reading.config(), reading.launch().world_size());
        Ok((Point { config, world_size, files: Some(Arc::new(files)), ..point }, Some(reading)))
    }

    /// What each key of each axis holds.
    pub(super) fn values_at(&self, positions: &[usize]) -> Map {
        let mut values = Vec::with_capacity(self.axes().iter().map(|axis| axis.keys().len()).sum());
        for (axis, position) in self.axes().iter().zip(positions) {
            values.extend(axis.keys().iter().cloned().zip(axis.row(*position).iter().cloned()));
        }
        Map::from_distinct(values)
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

    /// The point as `check` reads it.
    fn read(&self, point: &Point) -> Result<Reading> {
        if let Some(files) = &point.files {
            return files.read();
        }
        let options = LaunchOptions {
            world_size: point.world_size,
            training_arguments: self.has_trainer().then(|| point.training_arguments.clone()),
            ..self.options().check.launch.clone()
        };
        Ok(Reading {
            input: Input::of_config_as(FileKind::DeepSpeed, &point.config, &options),
            options,
            launch: 0,
        })
    }

    pub(super) fn launch(&self, point: &Point) -> Result<Launch> {
        let Reading { input, launch, .. } = self.read(point)?;
        Ok(input.only_launch(launch)?.launches.swap_remove(0))
    }

    /// What `check` says of a point.
    pub(super) fn report(&self, point: &Point) -> Result<Report> {
        Ok(self.report_on(&self.read(point)?))
    }

    pub(super) fn report_on(&self, reading: &Reading) -> Report {
        check_input(
            &reading.input,
            &CheckOptions { launch: reading.options.clone(), ..self.options().check.clone() },
        )
    }

    pub(super) fn id_of(&self, point: &Point) -> Result<RunId> {
        match &point.files {
            Some(files) => files.read()?.id(point),
            None => run_id(&point.config, self.target(point), &point.hyperparameters()),
        }
    }

    /// The run that an id is for. The Trainer's arguments are no part of it.
    pub(super) fn target(&self, point: &Point) -> Target {
        Target::new(self.release(), self.host(), point.world_size)
    }
}

pub(super) fn batch_of(launch: &Launch) -> Option<Batch> {
    if let Some(settings) = launch.deepspeed_settings() {
        return solved(settings);
    }
    let mesh = launch.accelerate.as_ref().filter(|launcher| launcher.holds(when::DEVICE_MESH));
    let size = |id| mesh.map_or(Some(1), |launcher| launcher.int_or(id, 1));
    let for_each_sample = [keys::TP_SIZE, keys::CP_SIZE, keys::SP_SIZE]
        .into_iter()
        .try_fold(1_i64, |all, id| all.checked_mul(size(id)?))?;
    let count = |name| launch.trainer.as_ref()?.value(name)?.as_whole().filter(|count| *count > 0);
    let (micro_batch, accumulation) =
        (count("per_device_train_batch_size")?, count("gradient_accumulation_steps")?);
    let data_parallel = launch.world_size()?.checked_div(for_each_sample).filter(|size| *size > 0)?;
    let global_batch = micro_batch.checked_mul(accumulation)?.checked_mul(data_parallel)?;
    Some(Batch { global_batch, micro_batch, accumulation, data_parallel })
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
