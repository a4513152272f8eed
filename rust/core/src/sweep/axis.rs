//! One dimension of a grid.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;
use crate::path::KeyPath;
use crate::text::{brief, counted};
use crate::value::{Map, Text, Value};

/// The most values on one axis. Axes are held in memory; only the grid is lazy.
pub const MOST_VALUES: usize = 10_000_000;

/// What a key of an axis sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Config(KeyPath),
    /// A path inside the run's `params`.
    Param(KeyPath),
    /// A path inside the run's arguments of the Trainer.
    Trainer(KeyPath),
    WorldSize,
}

impl Place {
    pub fn named(key: &str) -> Result<Self> {
        let path = KeyPath::dotted(key);
        match path.steps() {
            steps if steps.is_empty() || steps.iter().any(|step| step.is_empty() || step.trim() != step) => {
                Err(Error::config("axes", format!("\"{}\" is not a dotted key such as a.b", brief(key))))
            }
            [only] if only == "world_size" => Ok(Self::WorldSize),
            [first, rest @ ..] if first == "params" => Ok(Self::Param(rest.iter().cloned().collect())),
            [first, rest @ ..] if first == "trainer" => Ok(Self::Trainer(rest.iter().cloned().collect())),
            _ => Ok(Self::Config(path)),
        }
    }

    /// The place under a base. One that has a `trainer` section of its own keeps that name for it.
    pub fn under(self, base: &Map) -> Self {
        match self {
            Self::Trainer(path) if base.get("trainer").is_some() => {
                Self::Config(["trainer".into()].into_iter().chain(path.steps().iter().cloned()).collect())
            }
            other => other,
        }
    }

    /// The path among the hyperparameters, which are the `params` and the Trainer's arguments together.
    pub fn hyperparameter(&self) -> Option<&KeyPath> {
        if let Self::Param(path) | Self::Trainer(path) = self { Some(path) } else { None }
    }

    /// Whether one of the two is the other, or lies inside it.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Config(a), Self::Config(b))
            | (Self::Param(a), Self::Param(b))
            | (Self::Trainer(a), Self::Trainer(b)) => a.starts_with(b) || b.starts_with(a),
            _ => self == other,
        }
    }

    fn admit(&self, key: &str, value: &mut Value) -> Result<()> {
        let refuse = |need: &str| Err(Error::config(key, format!("must be {need}, not {value}")));
        match self {
            Self::WorldSize => match value.as_whole().filter(|size| *size > 0) {
                Some(size) => *value = Value::Int(size),
                None => return refuse("a whole number above 0"),
            },
            Self::Param(path) if path.steps().is_empty() && value.as_map().is_none() => {
                return refuse("a map of hyperparameters");
            }
            Self::Trainer(path) if path.steps().is_empty() && value.as_map().is_none() => {
                return refuse("a map of the Trainer's arguments");
            }
            Self::Config(path) | Self::Param(path) | Self::Trainer(path) => {
                if path.steps().len() + value.depth() > limits::DEPTH {
                    return Err(Error::config(key, limits::too_deep()));
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(path) => path.fmt(f),
            Self::Param(path) => write!(f, "params.{path}"),
            Self::Trainer(path) => write!(f, "trainer.{path}"),
            Self::WorldSize => f.write_str("world_size"),
        }
    }
}

/// Keys that vary together, and their values.
///
/// A key is `world_size`, `trainer.NAME` for an argument of the Trainer, `params.NAME` for a hyperparameter of the
/// user's own, or a dotted key of the config.
#[derive(Clone, Debug)]
pub struct Axis {
    keys: Vec<Text>,
    pub(super) places: Vec<Place>,
    /// Row after row, with one cell for each key.
    pub(super) cells: Arc<Vec<Value>>,
    /// The names in a W&B file, for which the keys are a guess until the host is known.
    pub(super) bare_names: Vec<Text>,
}

impl Axis {
    /// An axis of one key.
    pub fn new(key: &str, values: Vec<Value>) -> Result<Self> {
        Self::from_cells(vec![key.into()], values)
    }

    /// An axis whose every row is a list with a value for each key.
    pub fn zipped(keys: Vec<Text>, rows: Vec<Value>) -> Result<Self> {
        let mut cells = Vec::with_capacity(rows.len() * keys.len());
        for (index, row) in rows.iter().enumerate() {
            let Some(row) = row.as_list().filter(|row| row.len() == keys.len()) else {
                let need = counted(keys.len(), "value");
                let cause = format!("each row needs {need}, one for each key, but row {index} is {row}");
                return Err(Error::config(keys.join(", "), cause));
            };
            cells.extend_from_slice(row);
        }
        Self::from_cells(keys, cells)
    }

    /// An axis that gives all its keys the same value.
    pub fn shared(keys: Vec<Text>, values: Vec<Value>) -> Result<Self> {
        let cells = values.into_iter().flat_map(|value| std::iter::repeat_n(value, keys.len())).collect();
        Self::from_cells(keys, cells)
    }

    pub(super) fn from_cells(keys: Vec<Text>, mut cells: Vec<Value>) -> Result<Self> {
        if keys.is_empty() {
            return Err(Error::config("axes", "an axis needs at least one key"));
        }
        let places = keys.iter().map(|key| Place::named(key)).collect::<Result<Vec<_>>>()?;
        if cells.is_empty() {
            return Err(Error::config(keys.join(", "), "the axis is empty; give it at least one value"));
        }
        within_limit(&keys.join(", "), (cells.len() / keys.len()) as u128)?;
        for (cell, (place, key)) in cells.iter_mut().zip(places.iter().zip(&keys).cycle()) {
            place.admit(key, cell)?;
        }
        Ok(Self { keys, places, cells: Arc::new(cells), bare_names: Vec::new() })
    }

    pub(super) fn with_bare_names(self, bare_names: Vec<Text>) -> Self {
        Self { bare_names, ..self }
    }

    pub(super) fn rename(&mut self, column: usize, key: &str) -> Result<()> {
        (self.keys[column], self.places[column]) = (key.into(), Place::named(key)?);
        Ok(())
    }

    /// The keys, as written.
    pub fn keys(&self) -> &[Text] {
        &self.keys
    }

    /// The keys as one text.
    pub fn name(&self) -> String {
        self.keys.join(", ")
    }

    /// The number of rows, which is at least 1.
    pub fn size(&self) -> usize {
        self.cells.len() / self.keys.len()
    }

    /// The values of the keys at one position.
    #[inline]
    pub fn row(&self, at: usize) -> &[Value] {
        &self.cells[at * self.keys.len()..][..self.keys.len()]
    }

    /// The values of one key.
    pub(super) fn column(&self, key: usize) -> impl Iterator<Item = &Value> + Clone {
        self.cells.iter().skip(key).step_by(self.keys.len())
    }
}

/// Refuses a number of values past [`MOST_VALUES`].
pub fn within_limit(key: &str, count: u128) -> Result<usize> {
    let cause = || format!("an axis holds at most {MOST_VALUES} values; split it into several axes");
    usize::try_from(count)
        .ok()
        .filter(|count| *count <= MOST_VALUES)
        .ok_or_else(|| Error::config(key, cause()))
}
