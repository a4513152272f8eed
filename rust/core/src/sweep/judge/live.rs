//! Settings that follow the cursor, by swapping the values that its dials set.

use crate::libraries::deepspeed::{Settings, keys};
use crate::path::KeyPath;
use crate::schema::{Key, State};
use crate::sweep::axis::Place;
use crate::sweep::cursor::{Cursor, Dials};
use crate::sweep::{Axis, Point, Sweep};
use crate::value::{Map, Value};

/// One key of a dial, and the given entry that it sets. The world size has no entry.
struct Swap {
    dial: usize,
    axis: Axis,
    column: usize,
    entry: Option<usize>,
}

pub(super) struct Live {
    /// The config that was bound. What no dial swaps is still up to date in it.
    pub config: Map,
    settings: Settings,
    swaps: Vec<Swap>,
    /// The dials whose values in `settings` are old. Most points are judged from memory, so swaps can wait.
    behind: Dials,
}

impl Live {
    /// Binds the point at the cursor. Also returns the further dials that turn out to be structural.
    pub fn new(sweep: &Sweep, point: Point, cursor: &Cursor, structural: Dials) -> (Self, Dials) {
        let mut settings = sweep.settings(&point);
        let (mut swaps, mut unfit) = (Vec::new(), 0);
        for (dial, axis) in cursor.dials(sweep).filter(|(dial, _)| structural & 1 << dial == 0) {
            for (column, place) in axis.places.iter().enumerate() {
                let entry = match place {
                    Place::Param(_) => continue,
                    Place::WorldSize => None,
                    Place::Config(path) => {
                        let key = key_of(sweep, place);
                        // Whether a key yields to its alias depends on its being null.
                        let key =
                            key.filter(|key| key.alias.is_none() || !axis.column(column).any(Value::is_null));
                        let entry = key.and_then(|key| swappable(&settings, key, path));
                        unfit |= u64::from(entry.is_none()) << dial;
                        entry
                    }
                };
                swaps.push(Swap { dial, axis: axis.clone(), column, entry });
            }
        }
        swaps.retain(|swap| unfit & 1 << swap.dial == 0);
        for swap in &swaps {
            match swap.entry {
                Some(entry) => settings.mark(entry, 1 << swap.dial),
                None => settings.mark_context(1 << swap.dial),
            }
        }
        (Self { config: point.config, settings, swaps, behind: 0 }, unfit)
    }

    #[inline]
    pub fn note_moved(&mut self, moved: Dials) {
        self.behind |= moved;
    }

    /// The settings at the cursor.
    #[inline]
    pub fn settings(&mut self, cursor: &Cursor) -> &Settings {
        let due = std::mem::take(&mut self.behind);
        if due != 0 {
            for swap in self.swaps.iter().filter(|swap| due & 1 << swap.dial != 0) {
                let value = &swap.axis.row(cursor.at(swap.dial))[swap.column];
                match swap.entry {
                    Some(entry) => self.settings.replace(entry, value),
                    None => self.settings.set_world_size(value.as_whole()),
                }
            }
        }
        &self.settings
    }
}

/// The key of the schema that a place names.
pub(in crate::sweep) fn key_of(sweep: &Sweep, place: &Place) -> Option<&'static Key> {
    let Place::Config(path) = place else { return None };
    sweep.options().release.schema.find(&path.to_string())
}

/// The given entry that is written at a path, if swapping its value does all that binding again would.
fn swappable(settings: &Settings, key: &Key, path: &KeyPath) -> Option<usize> {
    let entry = settings.index_of(key.id).filter(|entry| settings.is_replaceable(*entry))?;
    // A section that is itself faulty is read whole.
    let mut above = key.parent;
    while above != keys::ROOT {
        let section = settings.entry(above)?;
        if !matches!(settings.read(section).1, State::Value(Value::Map(_))) {
            return None;
        }
        above = section.key.parent;
    }
    (settings.path(key.id) == *path).then_some(entry)
}
