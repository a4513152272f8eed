//! A config being edited. Each entry remembers where it came from, so that its text can follow it.

use foldhash::HashMap;

use super::Edit;
use crate::error::{Error, Result};
use crate::limits;
use crate::path::KeyPath;
use crate::value::{Map, Text, Value};

/// A value, opened only as far down as edits have reached.
pub(super) enum Draft {
    /// As it was read.
    Kept(Value),
    /// Given by an edit.
    New(Value),
    Open(Box<Section>),
    Removed,
    MovedAway,
}

pub(super) struct Slot {
    /// Empty for an item of a list.
    pub key: Text,
    /// The path that the entry had before any edit.
    pub origin: Option<KeyPath>,
    pub draft: Draft,
}

/// A map or a list. Slots are never taken out, so those that were read keep their indexes.
pub(super) struct Section {
    pub slots: Vec<Slot>,
    /// How many of the slots were read, or `None` if an edit made the section.
    pub read: Option<usize>,
    live: Live,
}

/// The slots that hold a value.
enum Live {
    Keys(HashMap<Text, usize>),
    Items(Vec<usize>),
}

impl Draft {
    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Removed | Self::MovedAway)
    }

    fn to_value(&self) -> Option<Value> {
        match self {
            Self::Kept(value) | Self::New(value) => Some(value.clone()),
            Self::Open(section) if section.is_list() => {
                Some(Value::List(section.slots.iter().filter_map(|slot| slot.draft.to_value()).collect()))
            }
            Self::Open(section) => Some(section.to_map().into()),
            Self::Removed | Self::MovedAway => None,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Kept(value) | Self::New(value) => value.depth(),
            Self::Open(section) => 1 + section.slots.iter().map(|slot| slot.draft.depth()).max().unwrap_or(0),
            Self::Removed | Self::MovedAway => 0,
        }
    }
}

impl Slot {
    /// The value's parts as slots, if it is a map or a list that is not open yet.
    pub fn unpacked(&self) -> Option<Section> {
        match &self.draft {
            Draft::Kept(value) => Section::of(value, self.origin.as_ref()),
            Draft::New(value) => Section::of(value, None),
            _ => None,
        }
    }

    fn open(&mut self) -> Option<&mut Section> {
        if let Some(section) = self.unpacked() {
            self.draft = Draft::Open(Box::new(section));
        }
        if let Draft::Open(section) = &mut self.draft { Some(section) } else { None }
    }
}

impl Section {
    /// The config with the edits made.
    pub fn edited(config: &Map, edits: &[Edit]) -> Result<Self> {
        let mut root = Self::of_map(config, Some(&KeyPath::root()));
        for edit in edits {
            match edit {
                Edit::Set(path, value) => root.put(path, None, Draft::New(value.clone()), true)?,
                Edit::Remove(path) => drop(root.take(path, Draft::Removed)?),
                Edit::Move(from, to) => root.relocate(from, to)?,
            }
        }
        Ok(root)
    }

    fn of(value: &Value, origin: Option<&KeyPath>) -> Option<Self> {
        let Value::List(items) = value else { return Some(Self::of_map(value.as_map()?, origin)) };
        let slots = items.iter().enumerate().map(|(at, item)| slot("", &at.to_string(), item, origin));
        let live = Live::Items((0..items.len()).collect());
        Some(Self { slots: slots.collect(), read: origin.map(|_| items.len()), live })
    }

    fn of_map(map: &Map, origin: Option<&KeyPath>) -> Self {
        Self {
            slots: map.iter().map(|(key, value)| slot(key, key, value, origin)).collect(),
            read: origin.map(|_| map.len()),
            live: Live::Keys(map.iter().enumerate().map(|(at, (key, _))| (key.clone(), at)).collect()),
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.live, Live::Items(_))
    }

    pub fn is_empty(&self) -> bool {
        match &self.live {
            Live::Keys(keys) => keys.is_empty(),
            Live::Items(items) => items.is_empty(),
        }
    }

    pub fn to_map(&self) -> Map {
        let entries = self.slots.iter().filter_map(|slot| Some((slot.key.clone(), slot.draft.to_value()?)));
        Map::from_distinct(entries.collect())
    }

    fn position(&self, step: &str) -> Option<usize> {
        match &self.live {
            Live::Keys(keys) => keys.get(step).copied(),
            Live::Items(items) => items.get(step.parse::<usize>().ok()?).copied(),
        }
    }

    /// Opens the section at a path, if there is one.
    pub fn existing(&mut self, steps: &[Text]) -> Option<&mut Self> {
        steps.iter().try_fold(self, |section, step| {
            let at = section.position(step)?;
            section.slots[at].open()
        })
    }

    /// The section that holds a path, and the slot there.
    fn locate(&mut self, path: &KeyPath) -> Result<(&mut Self, usize)> {
        let found = path.steps().split_last().and_then(|(name, above)| {
            let section = self.existing(above)?;
            section.position(name).map(|at| (section, at))
        });
        found.ok_or_else(|| Error::config(path, "there is no such key"))
    }

    fn take(&mut self, path: &KeyPath, mark: Draft) -> Result<(Option<KeyPath>, Draft)> {
        let (section, at) = self.locate(path)?;
        match &mut section.live {
            Live::Keys(keys) => drop(keys.remove(path.name())),
            Live::Items(items) => drop(items.remove(items.partition_point(|item| *item < at))),
        }
        let slot = &mut section.slots[at];
        Ok((slot.origin.clone(), std::mem::replace(&mut slot.draft, mark)))
    }

    fn relocate(&mut self, from: &KeyPath, to: &KeyPath) -> Result<()> {
        let (section, at) = self.locate(from)?;
        if let Live::Keys(keys) = &mut section.live
            && to.steps().split_last().is_some_and(|(_, above)| above == from.parent().steps())
        {
            keys.remove(from.name());
            section.slots[at].key = to.name().into();
            return keys.insert(to.name().into(), at).map_or(Ok(()), |_| Err(taken(to)));
        }
        let (origin, draft) = self.take(from, Draft::MovedAway)?;
        self.put(to, origin, draft, false)
    }

    /// Puts a value at a path, making sections on the way. Without `replaces`, no value may be lost.
    fn put(&mut self, path: &KeyPath, origin: Option<KeyPath>, draft: Draft, replaces: bool) -> Result<()> {
        let steps = path.steps();
        if steps.len() + draft.depth() > limits::DEPTH {
            return Err(Error::config(path, limits::too_deep()));
        }
        let Some(name) = steps.last() else { return Err(Error::config(path, "an edit needs a key")) };
        let mut section = self;
        for [step, next] in steps.windows(2).map(|pair| [&pair[0], &pair[1]]) {
            let at = section.position_or_add(step, path)?;
            let slot = &mut section.slots[at];
            if slot.open().is_none_or(|inner| inner.is_list() && next.parse::<usize>().is_err()) {
                if !replaces && !matches!(slot.draft, Draft::Kept(Value::Null) | Draft::New(Value::Null)) {
                    return Err(taken(path));
                }
                slot.draft = Draft::New(Map::default().into());
            }
            section = slot.open().ok_or_else(|| taken(path))?;
        }
        if !replaces && section.position(name).is_some() {
            return Err(taken(path));
        }
        let at = section.position_or_add(name, path)?;
        let slot = &mut section.slots[at];
        slot.origin = origin.or(slot.origin.take());
        slot.draft = draft;
        Ok(())
    }

    fn position_or_add(&mut self, step: &Text, path: &KeyPath) -> Result<usize> {
        match (self.position(step), &mut self.live) {
            (Some(at), _) => Ok(at),
            (None, Live::Items(items)) => {
                Err(Error::config(path, format!("index {step} is past the end of a list of {}", items.len())))
            }
            (None, Live::Keys(keys)) => {
                keys.insert(step.clone(), self.slots.len());
                self.slots.push(Slot { key: step.clone(), origin: None, draft: Draft::New(Value::Null) });
                Ok(self.slots.len() - 1)
            }
        }
    }
}

fn slot(key: &str, step: &str, value: &Value, section: Option<&KeyPath>) -> Slot {
    let origin = section.map(|section| section.child(step));
    let draft = if origin.is_some() { Draft::Kept(value.clone()) } else { Draft::New(value.clone()) };
    Slot { key: key.into(), origin, draft }
}

fn taken(path: &KeyPath) -> Error {
    Error::config(path, "a key cannot be moved here, because another value is in the way")
}
