//! Keeps the verdict on a point true of the file that is written for it.

use std::sync::Arc;

use super::axis::Place;
use super::{Axis, Point, Sweep};
use crate::error::{Error, Result};
use crate::finding::Severity;
use crate::identity::saved::saved_text;
use crate::libraries::deepspeed::{Host, keys};
use crate::libraries::integers::{holds_whole_float, where_required};
use crate::path::KeyPath;
use crate::read::{Format, Reader, parse};
use crate::schema::Schema;
use crate::value::{Map, Value};

/// The base and the axes with an integer for each whole float that the release would refuse.
pub(super) fn with_required_integers(base: Map, mut axes: Vec<Axis>, schema: &Schema) -> (Map, Vec<Axis>) {
    for axis in &mut axes {
        for (column, place) in axis.places.iter().enumerate() {
            let Place::Config(path) = place else { continue };
            for at in (column..axis.cells.len()).step_by(axis.places.len()) {
                if let Some(value) = where_required(&axis.cells[at], path, schema) {
                    Arc::make_mut(&mut axis.cells)[at] = value;
                }
            }
        }
    }
    match where_required(&base.clone().into(), &KeyPath::root(), schema) {
        Some(Value::Map(base)) => (base, axes),
        _ => (base, axes),
    }
}

impl Sweep {
    /// The text of a run's config file. It is refused if DeepSpeed would read a failing config from it.
    pub(super) fn file_text(&self, point: Point) -> Result<String> {
        let text = saved_text(&point.config, Format::Json)?;
        // DeepSpeed's reader turns whole floats into integers, and only `betas` can fail for that.
        let betas = self.release().schema.key(keys::BETAS).path;
        if self.host() != Host::DeepSpeed || !point.config.at(betas).is_some_and(holds_whole_float) {
            return Ok(text);
        }
        let read = parse(&text, Reader::Hjson).map_err(|error| Error::config(error.path, error.cause))?;
        let point = Point { config: read.config, ..point };
        match self.report(&point)?.findings.into_iter().find(|finding| finding.severity == Severity::Error) {
            Some(finding) => Err(Error::config(
                betas,
                format!("point {} works as a dict, but not from a file: {}", point.index, finding.message),
            )),
            None => Ok(text),
        }
    }
}
