//! A launch that follows the cursor: the values that the axes set are swapped in place, without binding again.

use crate::check::CheckOptions;
use crate::error::Result;
use crate::finding::Known;
use crate::identity::IdSettings;
use crate::launch::Launch;
use crate::libraries::deepspeed::Settings;
use crate::libraries::transformers::Arguments;
use crate::libraries::transformers::fill::Fill;
use crate::path::KeyPath;
use crate::schema::{self, KeyId, State, ValueType};
use crate::sweep::axis::Place;
use crate::sweep::cursor::{AxisSet, Cursor};
use crate::sweep::{Axis, Point, Sweep};
use crate::value::Value;

/// What one key of an axis replaces.
#[derive(Clone, Copy)]
enum Slot {
    WorldSize,
    /// The index of its entry in the settings for the rules, and in those for the id.
    Entry {
        for_rules: usize,
        for_id: usize,
    },
    /// An argument of the Trainer, with the index of its entry.
    Argument(KeyId, usize),
    /// The index of a name that only a subclass of the Trainer's arguments can have.
    UnknownArgument(usize),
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
    /// The point that was bound. Only the values that are swapped are out of date in it.
    pub bound: Point,
    /// The axes that a rule for the whole launch may read without a record of it.
    pub unrecorded: AxisSet,
    /// The options for such a rule.
    pub without_budget: CheckOptions,
    launch: Launch,
    id_settings: IdSettings,
    swaps: Vec<Swap>,
    /// The entries that the Trainer can fill, each with the axes that its value has followed from.
    fills: Vec<(usize, AxisSet)>,
    /// The axes that have moved since `launch` was last asked for.
    stale: AxisSet,
    /// The same for `id_settings`.
    stale_for_id: AxisSet,
}

impl PointSettings {
    /// Binds the point at the cursor. Also returns the further axes that turn out to be structural.
    pub fn new(sweep: &Sweep, point: Point, cursor: &Cursor, structural: AxisSet) -> Result<(Self, AxisSet)> {
        let mut bound = Self {
            unrecorded: 0,
            without_budget: CheckOptions { budget: None, ..sweep.options().check.clone() },
            launch: sweep.launch(&point)?,
            id_settings: IdSettings::new(&point.config, &sweep.target(&point))?,
            bound: point,
            swaps: Vec::new(),
            fills: Vec::new(),
            stale: 0,
            stale_for_id: 0,
        };
        let mut unswappable = 0;
        for (bit, axis) in cursor.varying_axes(sweep).filter(|(bit, _)| structural & 1 << bit == 0) {
            for (column, place) in axis.places.iter().enumerate() {
                let slot = match place {
                    Place::Param(_) => continue,
                    Place::WorldSize => Some(Slot::WorldSize),
                    Place::Trainer(path) => (bound.launch.trainer.as_deref())
                        .and_then(|arguments| swappable_argument(arguments, path, axis.column(column))),
                    Place::Config(path) => swappable_entry(bound.settings(), path, axis.column(column))
                        .filter(|entry| bound.settings().is_replaceable(*entry))
                        .zip(swappable_entry(bound.id_settings.bound(), path, axis.column(column)))
                        .map(|(for_rules, for_id)| Slot::Entry { for_rules, for_id }),
                };
                match slot {
                    Some(slot) => bound.swaps.push(Swap { bit, axis: axis.clone(), column, slot }),
                    None => unswappable |= 1 << bit,
                }
            }
        }
        bound.swaps.retain(|swap| unswappable & 1 << swap.bit == 0);
        bound.mark_swaps();
        Ok((bound, unswappable))
    }

    fn mark_swaps(&mut self) {
        let has_trl = self.launch.trl.is_some();
        let (mut marked, mut with_bad_values) = (Vec::new(), 0);
        for Swap { bit, axis, column, slot } in &self.swaps {
            let mark = 1 << bit;
            match (*slot, &mut self.launch.trainer) {
                (Slot::Entry { for_rules, for_id }, _) => {
                    settings_mut(&mut self.launch).mark(for_rules, mark);
                    self.id_settings.bound_mut().mark(for_id, mark);
                }
                (Slot::WorldSize, _) => {
                    settings_mut(&mut self.launch).mark_context(mark);
                    self.id_settings.bound_mut().mark_context(mark);
                    self.unrecorded |= mark;
                }
                (Slot::Argument(id, index), Some(arguments)) => {
                    arguments.mark(index, mark);
                    marked.push((id, mark));
                    if axis.column(*column).any(|value| arguments.schema.key(id).read(value).is_err()) {
                        with_bad_values |= mark;
                    }
                    self.unrecorded |= if has_trl { mark } else { 0 };
                }
                _ => self.unrecorded |= mark,
            }
        }
        let Some(arguments) = &mut self.launch.trainer else { return };
        arguments.mark_context(with_bad_values);
        let settings = settings_mut(&mut self.launch);
        settings.trainer_mut().into_iter().for_each(|values| values.mark(&marked));
        let fillable =
            settings.entries().iter().enumerate().filter(|(_, entry)| Fill::of(entry.key.id).is_some());
        self.fills = fillable.map(|(index, _)| (index, 0)).collect();
        (0..self.fills.len()).for_each(|at| self.fill_again(at));
    }

    /// The launch as [`PointSettings::for_rules`] last left it.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Its DeepSpeed config.
    #[inline]
    pub fn settings(&self) -> &Settings {
        self.launch.deepspeed_settings().expect(HAS_CONFIG)
    }

    /// The axes whose values have been read from the launch since the last call.
    #[inline]
    pub fn take_reads(&self) -> AxisSet {
        let settings = self.settings();
        settings.take_marks_read()
            | settings.script().trainer.as_ref().map_or(0, |values| values.take_marks_read())
            | self.launch.trainer.as_deref().map_or(0, Arguments::take_marks_read)
    }

    #[inline]
    pub fn note_moved(&mut self, moved: AxisSet) {
        self.stale |= moved;
        self.stale_for_id |= moved;
    }

    /// Brings the launch up to date.
    #[inline]
    pub fn for_rules(&mut self, cursor: &Cursor) -> &Settings {
        let stale = std::mem::take(&mut self.stale);
        for (slot, value) in due(&self.swaps, stale, cursor) {
            match slot {
                Slot::Entry { for_rules, .. } => settings_mut(&mut self.launch).replace(for_rules, value),
                Slot::WorldSize => {
                    settings_mut(&mut self.launch).set_world_size(value.as_whole());
                    if let Known::Is(size, _) = &mut self.launch.processes.world_size {
                        *size = value.as_whole().unwrap_or(*size);
                    }
                }
                Slot::Argument(..) | Slot::UnknownArgument(_) => swap_argument(&mut self.launch, slot, value),
            }
        }
        if stale != 0 && self.launch.trainer.is_some() {
            self.take_reads();
            for at in 0..self.fills.len() {
                if self.fills[at].1 & stale != 0 {
                    self.fill_again(at);
                }
            }
        }
        self.settings()
    }

    fn fill_again(&mut self, at: usize) {
        let index = self.fills[at].0;
        self.take_reads();
        settings_mut(&mut self.launch).fill_again(index);
        self.fills[at].1 |= self.take_reads();
        settings_mut(&mut self.launch).mark_filled(index, self.fills[at].1);
    }

    #[inline]
    pub fn for_id(&mut self, cursor: &Cursor) -> &IdSettings {
        for (slot, value) in due(&self.swaps, std::mem::take(&mut self.stale_for_id), cursor) {
            match slot {
                Slot::Entry { for_id, .. } => self.id_settings.bound_mut().replace(for_id, value),
                Slot::WorldSize => self.id_settings.set_world_size(value.as_whole()),
                Slot::Argument(..) | Slot::UnknownArgument(_) => {}
            }
        }
        &self.id_settings
    }
}

const HAS_CONFIG: &str = "only a DeepSpeed config is swept in place";

#[inline]
fn settings_mut(launch: &mut Launch) -> &mut Settings {
    &mut launch.deepspeed.as_mut().expect(HAS_CONFIG).under_hosts[0]
}

/// Replaces an argument in each part of the launch that holds a copy of it.
fn swap_argument(launch: &mut Launch, slot: Slot, value: &Value) {
    let Launch { trainer: Some(arguments), deepspeed: Some(config), trl, .. } = launch else { return };
    let name = match slot {
        Slot::Argument(id, index) => {
            arguments.replace(index, value);
            config.under_hosts[0].trainer_mut().into_iter().for_each(|values| values.follow(arguments, id));
            arguments.schema.key(id).name
        }
        Slot::UnknownArgument(index) => {
            arguments.replace_unknown(index, value);
            &arguments.unknown_keys()[index].name
        }
        _ => return,
    };
    for field in trl.iter_mut().flat_map(|trl| &mut trl.values).filter(|field| field.name == name) {
        field.value = Known::Is(value.clone(), field.origin.clone());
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

/// The slot of a whole argument. A null leaves an argument out, which no swap can do.
fn swappable_argument<'a>(
    arguments: &Arguments,
    path: &KeyPath,
    mut values: impl Iterator<Item = &'a Value>,
) -> Option<Slot> {
    let [name] = path.steps() else { return None };
    match arguments.schema.key(KeyId::ROOT).child(name) {
        Some(_) if values.any(Value::is_null) => None,
        Some((id, _)) => Some(Slot::Argument(id, arguments.index_of(id)?)),
        None => arguments
            .unknown_keys()
            .iter()
            .position(|unknown| unknown.name == *name)
            .map(Slot::UnknownArgument),
    }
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
