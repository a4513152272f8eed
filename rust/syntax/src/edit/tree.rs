//! A config being edited. Each entry remembers where it came from, so that its text can follow it.

use foldhash::HashMap;

use super::Edit;
use crate::error::{Error, Result};
use crate::merge::{edited, refuse_too_deep};
use crate::path::KeyPath;
use crate::value::{Map, Text, Value};

/// What a slot holds. A map or a list is split into slots of its own only when an edit reaches inside it.
pub(super) enum Content {
    /// Unchanged, so its text can be copied.
    Kept(Value),
    /// Given by an edit, so it has no text yet.
    New(Value),
    Open(Box<Section>),
    /// Deleted. The comments above it stay.
    Removed,
    /// Now in another slot, and the comments above it with it.
    MovedAway,
}

/// One entry of a map, or one item of a list.
pub(super) struct Slot {
    /// Empty for an item of a list.
    pub key: Text,
    /// The path that the entry had before any edit.
    pub origin: Option<KeyPath>,
    pub content: Content,
}

/// A map or a list. Slots are never taken out, so those that were read keep their indexes.
pub(super) struct Section {
    pub slots: Vec<Slot>,
    /// How many of the slots were read, or `None` if an edit made the section.
    pub read: Option<usize>,
    live: Live,
}

/// The indexes of the slots that still hold a value.
enum Live {
    Keys(HashMap<Text, usize>),
    Items(Vec<usize>),
}

impl Content {
    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Removed | Self::MovedAway)
    }

    fn to_value(&self) -> Option<Value> {
        match self {
            Self::Kept(value) | Self::New(value) => Some(value.clone()),
            Self::Open(section) if section.is_list() => {
                Some(Value::List(section.slots.iter().filter_map(|slot| slot.content.to_value()).collect()))
            }
            Self::Open(section) => Some(section.to_map().into()),
            Self::Removed | Self::MovedAway => None,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Kept(value) | Self::New(value) => value.depth(),
            Self::Open(section) => {
                1 + section.slots.iter().map(|slot| slot.content.depth()).max().unwrap_or(0)
            }
            Self::Removed | Self::MovedAway => 0,
        }
    }
}

impl Slot {
    /// The value's parts as slots, if it is a map or a list that is not open yet.
    pub fn unpacked(&self) -> Option<Section> {
        match &self.content {
            Content::Kept(value) => Section::of(value, self.origin.as_ref()),
            Content::New(value) => Section::of(value, None),
            _ => None,
        }
    }

    fn open(&mut self) -> Option<&mut Section> {
        if let Some(section) = self.unpacked() {
            self.content = Content::Open(Box::new(section));
        }
        if let Content::Open(section) = &mut self.content { Some(section) } else { None }
    }
}

impl Section {
    /// The config with the edits made.
    pub fn edited(config: &Map, edits: &[Edit]) -> Result<Self> {
        let mut root = Self::of_map(config, Some(&KeyPath::root()));
        for edit in edits {
            match edit {
                Edit::Set(path, value) => root.put(path, None, Content::New(value.clone()), true)?,
                Edit::Remove(path) => drop(root.take(path, Content::Removed)?),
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
        let entries = self.slots.iter().filter_map(|slot| Some((slot.key.clone(), slot.content.to_value()?)));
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

    /// Empties the slot at a path, and returns its origin and what it held.
    fn take(&mut self, path: &KeyPath, mark: Content) -> Result<(Option<KeyPath>, Content)> {
        let (section, at) = self.locate(path)?;
        match &mut section.live {
            Live::Keys(keys) => drop(keys.remove(path.name())),
            Live::Items(items) => drop(items.remove(items.partition_point(|item| *item < at))),
        }
        let slot = &mut section.slots[at];
        Ok((slot.origin.clone(), std::mem::replace(&mut slot.content, mark)))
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
        let (origin, content) = self.take(from, Content::MovedAway)?;
        self.put(to, origin, content, false)
    }

    /// Puts a value at a path, making sections on the way. Without `replaces`, no value may be lost.
    fn put(
        &mut self,
        path: &KeyPath,
        origin: Option<KeyPath>,
        content: Content,
        replaces: bool,
    ) -> Result<()> {
        refuse_too_deep(path, content.depth())?;
        self.make_slot(path, replaces)?;
        let (section, at) = self.locate(path)?;
        let slot = &mut section.slots[at];
        slot.origin = origin.or(slot.origin.take());
        slot.content = content;
        Ok(())
    }

    /// Follows a path as far as it exists. The rest is made as [`Map::set`] makes it, and ends in a null.
    fn make_slot(&mut self, path: &KeyPath, replaces: bool) -> Result<()> {
        let extended = |old: &Value, rest: &[Text]| match edited(old, rest, Some(Value::Null)) {
            Ok(new) => Ok(Content::New(new.unwrap_or_default())),
            Err(cause) => Err(Error::config(path, cause)),
        };
        let (mut section, mut steps) = (self, path.steps());
        while let [step, rest @ ..] = steps {
            let Some(at) = section.position(step) else {
                section.add(step, extended(&Value::Null, rest)?);
                return Ok(());
            };
            let Some(next) = rest.first() else { return if replaces { Ok(()) } else { Err(taken(path)) } };
            let slot = &mut section.slots[at];
            if slot.open().is_none_or(|inner| inner.is_list() && inner.position(next).is_none()) {
                let old = slot.content.to_value().unwrap_or_default();
                slot.content = extended(&old, rest)?;
                return if replaces || old.is_null() { Ok(()) } else { Err(taken(path)) };
            }
            (section, steps) = (slot.open().ok_or_else(|| taken(path))?, rest);
        }
        Err(Error::config(path, "an edit needs a key"))
    }

    /// Adds a key to a map. A list never grows.
    fn add(&mut self, key: &Text, content: Content) {
        if let Live::Keys(keys) = &mut self.live {
            keys.insert(key.clone(), self.slots.len());
            self.slots.push(Slot { key: key.clone(), origin: None, content });
        }
    }
}

fn slot(key: &str, step: &str, value: &Value, section: Option<&KeyPath>) -> Slot {
    let origin = section.map(|section| section.child(step));
    let content = if origin.is_some() { Content::Kept(value.clone()) } else { Content::New(value.clone()) };
    Slot { key: key.into(), origin, content }
}

fn taken(path: &KeyPath) -> Error {
    Error::config(path, "a key cannot be moved here, because another value is in the way")
}
