//! Makes one point after another, keeping whatever the last one shares with the next.

use super::axis::Place;
use super::evaluator::Evaluator;
use super::point::{batch_of, laid_over};
use super::{Point, Sweep};
use crate::error::Result;
use crate::libraries::deepspeed::batch::Batch;
use crate::value::Map;

/// The config, the params and the Trainer's arguments.
type Layer = [Map; 3];

/// Gives what [`Sweep::point`] and [`Sweep::batch`] do, much faster for points that lie close together.
pub struct Walker {
    sweep: Sweep,
    evaluator: Evaluator,
    positions: Vec<usize>,
    /// The base, and then what each axis makes of the layer before it.
    layers: Vec<Layer>,
}

impl Walker {
    pub fn new(sweep: &Sweep) -> Self {
        let options = sweep.options();
        let arguments = options.check.launch.training_arguments.clone().unwrap_or_default();
        Self {
            sweep: sweep.clone(),
            evaluator: Evaluator::new(sweep),
            positions: Vec::new(),
            layers: vec![[sweep.base().clone(), options.params.clone(), arguments]],
        }
    }

    /// The point at an index, and its batch numbers if they can be derived.
    pub fn point(&mut self, index: u64) -> Result<(Point, Option<Batch>)> {
        let (sweep, positions) = (&self.sweep, self.sweep.positions(index)?);
        if sweep.template().is_some() {
            let (point, reading) = sweep.point_with_reading(index, &positions)?;
            return Ok((point, reading.and_then(|reading| batch_of(reading.launch()))));
        }
        let unmoved = self.positions.iter().zip(&positions).take_while(|(old, new)| old == new).count();
        self.layers.truncate(1 + unmoved);
        self.positions = positions;
        for (axis, position) in sweep.axes().iter().zip(&self.positions).skip(self.layers.len() - 1) {
            let [mut config, mut params, mut arguments] = self.layers[self.layers.len() - 1].clone();
            for (place, value) in axis.places.iter().zip(axis.row(*position)) {
                match place {
                    Place::Config(path) => config = laid_over(&config, path, value)?,
                    Place::Param(path) => params = laid_over(&params, path, value)?,
                    Place::Trainer(path) => arguments = laid_over(&arguments, path, value)?,
                    Place::WorldSize => {}
                }
            }
            self.layers.push([config, params, arguments]);
        }
        let (world_size, batch) = self.evaluator.sizes(index)?;
        let [config, params, training_arguments] = self.layers[self.layers.len() - 1].clone();
        let values = sweep.values_at(&self.positions);
        Ok((Point { index, config, world_size, params, training_arguments, values, files: None }, batch))
    }
}
