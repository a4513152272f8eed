//! The digest of a point's params and arguments of the Trainer, without building their map.

use crate::error::Result;
use crate::identity::fingerprint::{Digest, digest, digest_of, encode, encode_map_start, encode_text};
use crate::sweep::cursor::{AxisSet, Cursor};
use crate::sweep::{Axis, Sweep};

/// A value that an axis sets, with the bytes that stand before it.
struct Piece {
    before: Vec<u8>,
    bit: usize,
    axis: Axis,
    column: usize,
}

pub(super) struct Hyperparameters {
    /// The axes that set any of them.
    pub axes: AxisSet,
    /// The canonical bytes as pieces and an end. `None` if an axis sets a part of a value, or merges into one.
    template: Option<(Vec<Piece>, Vec<u8>)>,
    scratch: Vec<u8>,
}

impl Hyperparameters {
    pub fn new(sweep: &Sweep, cursor: &Cursor) -> Self {
        let axes =
            cursor.axes_where(sweep, |axis| axis.places.iter().any(|place| place.hyperparameter().is_some()));
        Self { axes, template: template(sweep, cursor), scratch: Vec::new() }
    }

    #[inline]
    pub fn digest(&mut self, sweep: &Sweep, cursor: &Cursor) -> Result<Digest> {
        let Some((pieces, end)) = &self.template else {
            let (params, arguments) = sweep.hyperparameters_at(&cursor.positions())?;
            return Ok(digest_of(&params.merge(&arguments)));
        };
        self.scratch.clear();
        for piece in pieces {
            self.scratch.extend_from_slice(&piece.before);
            encode(&piece.axis.row(cursor.at(piece.bit))[piece.column], &mut self.scratch);
        }
        self.scratch.extend_from_slice(end);
        Ok(digest(&self.scratch))
    }
}

fn template(sweep: &Sweep, cursor: &Cursor) -> Option<(Vec<Piece>, Vec<u8>)> {
    let mut swept = Vec::new();
    for (bit, axis) in cursor.varying_axes(sweep) {
        for (column, place) in axis.places.iter().enumerate() {
            let Some(path) = place.hyperparameter() else { continue };
            let [name] = path.steps() else { return None };
            if sweep.overlaps_another(place) || axis.column(column).any(|value| value.as_map().is_some()) {
                return None;
            }
            swept.push((name, bit, axis, column));
        }
    }
    let (params, arguments) = sweep.hyperparameters_at(&cursor.positions()).ok()?;
    let mut entries = params.merge(&arguments).entries().to_vec();
    entries.sort_by(|(a, _), (b, _)| a.cmp(b));
    let (mut pieces, mut bytes) = (Vec::new(), Vec::new());
    encode_map_start(entries.len(), &mut bytes);
    for (name, value) in &entries {
        encode_text(name, &mut bytes);
        match swept.iter().find(|(own, ..)| *own == name) {
            Some(&(_, bit, axis, column)) => {
                pieces.push(Piece { before: std::mem::take(&mut bytes), bit, axis: axis.clone(), column });
            }
            None => encode(value, &mut bytes),
        }
    }
    Some((pieces, bytes))
}
