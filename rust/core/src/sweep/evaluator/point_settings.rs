//! Settings that follow the cursor: the values that the axes set are swapped in place, without binding again.

use crate::error::Result;
use crate::identity::IdSettings;
use crate::libraries::deepspeed::Settings;
use crate::path::KeyPath;
use crate::schema::{self, Key, KeyId, State, ValueType};
use crate::sweep::axis::Place;
use crate::sweep::cursor::{AxisSet, Cursor};
use crate::sweep::{Axis, Point, Sweep};
use crate::value::{Map, Value};

/// What one key of an axis replaces.
#[derive(Clone, Copy)]
enum Slot {
    WorldSize,
    /// The index of its entry in the settings for the rules, and in those for the id.
    Entry {
        for_rules: usize,
        for_id: usize,
    },
}

struct Swap {
    bit: usize,
    axis: Axis,
    /// Which of the axis's keys it is.
    column: usize,
    slot: Slot,
}

/// One config, bound twice: to the live facts for the rules, and to the frozen facts for the id.
///
/// Most points are answered from caches, so each of the two is brought up to date only when it is asked for.
pub(super) struct PointSettings {
    /// The config that was bound. Only the values that are swapped are out of date in it.
    pub config: Map,
    settings: Settings,
    id_settings: IdSettings,
    swaps: Vec<Swap>,
    /// The axes that have moved since `settings` was last asked for.
    stale: AxisSet,
    /// The same for `id_settings`.
    stale_for_id: AxisSet,
}

impl PointSettings {
    /// Binds the point at the cursor. Also returns the further axes that turn out to be structural.
    pub fn new(sweep: &Sweep, point: Point, cursor: &Cursor, structural: AxisSet) -> Result<(Self, AxisSet)> {
        let mut settings = sweep.settings(&point);
        let mut id_settings = IdSettings::new(&point.config, &sweep.target(&point))?;
        let (mut swaps, mut unswappable) = (Vec::new(), 0);
        for (bit, axis) in cursor.varying_axes(sweep).filter(|(bit, _)| structural & 1 << bit == 0) {
            for (column, place) in axis.places.iter().enumerate() {
                let slot = match place {
                    Place::Param(_) => continue,
                    Place::WorldSize => Some(Slot::WorldSize),
                    Place::Config(path) => swappable_entry(&settings, path, axis.column(column))
                        .filter(|entry| settings.is_replaceable(*entry))
                        .zip(swappable_entry(id_settings.bound(), path, axis.column(column)))
                        .map(|(for_rules, for_id)| Slot::Entry { for_rules, for_id }),
                };
                match slot {
                    Some(slot) => swaps.push(Swap { bit, axis: axis.clone(), column, slot }),
                    None => unswappable |= 1 << bit,
                }
            }
        }
        swaps.retain(|swap| unswappable & 1 << swap.bit == 0);
        for swap in &swaps {
            let mark = 1 << swap.bit;
            match swap.slot {
                Slot::Entry { for_rules, for_id } => {
                    settings.mark(for_rules, mark);
                    id_settings.bound_mut().mark(for_id, mark);
                }
                Slot::WorldSize => {
                    settings.mark_context(mark);
                    id_settings.bound_mut().mark_context(mark);
                }
            }
        }
        Ok((
            Self { config: point.config, settings, id_settings, swaps, stale: 0, stale_for_id: 0 },
            unswappable,
        ))
    }

    #[inline]
    pub fn note_moved(&mut self, moved: AxisSet) {
        self.stale |= moved;
        self.stale_for_id |= moved;
    }

    #[inline]
    pub fn for_rules(&mut self, cursor: &Cursor) -> &Settings {
        for (slot, value) in due(&self.swaps, std::mem::take(&mut self.stale), cursor) {
            match slot {
                Slot::Entry { for_rules, .. } => self.settings.replace(for_rules, value),
                Slot::WorldSize => self.settings.set_world_size(value.as_whole()),
            }
        }
        &self.settings
    }

    #[inline]
    pub fn for_id(&mut self, cursor: &Cursor) -> &IdSettings {
        for (slot, value) in due(&self.swaps, std::mem::take(&mut self.stale_for_id), cursor) {
            match slot {
                Slot::Entry { for_id, .. } => self.id_settings.bound_mut().replace(for_id, value),
                Slot::WorldSize => self.id_settings.set_world_size(value.as_whole()),
            }
        }
        &self.id_settings
    }
}

/// The values that the stale axes have at the cursor, and where each goes.
#[inline]
fn due<'a>(swaps: &'a [Swap], stale: AxisSet, cursor: &'a Cursor) -> impl Iterator<Item = (Slot, &'a Value)> {
    (if stale == 0 { &[] } else { swaps })
        .iter()
        .filter(move |swap| stale & 1 << swap.bit != 0)
        .map(|swap| (swap.slot, &swap.axis.row(cursor.at(swap.bit))[swap.column]))
}

/// The key of the schema that a place names.
pub(in crate::sweep) fn key_of(sweep: &Sweep, place: &Place) -> Option<&'static Key> {
    let Place::Config(path) = place else { return None };
    sweep.options().release.schema.find(&path.to_string())
}

/// The entry that is written at a path, if swapping in any of these values does all that binding again would.
fn swappable_entry<'a, C>(
    settings: &schema::Settings<C>,
    path: &KeyPath,
    mut values: impl Iterator<Item = &'a Value>,
) -> Option<usize> {
    let key = settings.schema.find(&path.to_string())?;
    // Other entries follow from a section or a deprecated key, and a null can make a key yield to its alias.
    if key.kind == ValueType::Section
        || key.sets.is_some()
        || key.alias.is_some() && values.any(Value::is_null)
    {
        return None;
    }
    // A section that is itself faulty is read whole.
    let mut above = key.parent;
    while above != KeyId::ROOT {
        let section = settings.entry(above)?;
        if !matches!(settings.read(section).1, State::Value(Value::Map(_))) {
            return None;
        }
        above = section.key.parent;
    }
    let is_written_there = settings.entry(key.id)?.implied_by.is_none() && settings.path(key.id) == *path;
    settings.index_of(key.id).filter(|_| is_written_there)
}
