//! What an unknown key was probably meant to be.

use crate::finding::Origin;
use crate::libraries::deepspeed::{DEEPSPEED, Settings, keys};
use crate::schema::{Key, UnknownKey, ValueType, Version};
use crate::value::Value;

/// Why a key is unknown.
pub enum Guess {
    /// Other releases call this key by the name that is written.
    Renamed(&'static Key),
    /// This release is too old for it.
    NotYet(Version),
    /// This release no longer reads it.
    NoLonger(Version),
    /// It is a misspelling of this key, or another library's name for it.
    Misnamed(&'static Key),
    /// It belongs in another section, as this key.
    Misplaced(&'static Key),
    /// It is a needless section around keys that belong where it stands.
    Wrapper,
    /// It is known to be copied from elsewhere, and stands for nothing here.
    Meaningless,
}

/// The unknown key's dotted name, with its section under the main name.
pub fn dotted(unknown: &UnknownKey) -> String {
    let dot = if unknown.section.id == keys::ROOT { "" } else { "." };
    [unknown.section.path, dot, &unknown.name].concat()
}

pub fn guess(settings: &Settings, unknown: &UnknownKey) -> Option<Guess> {
    let (schema, written) = (settings.schema, dotted(unknown));
    let is_live = |key: &&Key| !key.removed;
    if let Some((first, gone)) = DEEPSPEED.lifetime(&written) {
        let newest = DEEPSPEED.newest().schema;
        let old_name = newest.find(&written).and_then(|key| schema.find(key.facts.text("formerly")?));
        let new_name = schema.keys().filter(is_live).find(|key| key.facts.text("formerly") == Some(&written));
        return Some(match (new_name.or(old_name), gone) {
            (Some(key), _) => Guess::Renamed(key),
            (None, Some(gone)) if first <= schema.version => Guess::NoLonger(gone),
            (None, _) => Guess::NotYet(first),
        });
    }
    match DEEPSPEED.meant(&written) {
        Some(Some(path)) => return schema.find(path).map(Guess::Misnamed),
        Some(None) => return Some(Guess::Meaningless),
        None => {}
    }
    // Of several keys with this name, prefer one near where it was written, then one in a section that the config has.
    let distance = |key: &&Key| {
        let near = key.path.starts_with(unknown.section.path) && unknown.section.id != keys::ROOT;
        (!near, key.parent != keys::ROOT && !settings.has(key.parent), key.path.matches('.').count())
    };
    let fits = |key: &&Key| {
        (key.kind == ValueType::Section) == unknown.value.as_map().is_some() || key.kind == ValueType::Any
    };
    // A plain word such as `seed` is likelier the script's own than a key of a feature that the config never mentions.
    let is_likely = |key: &&Key| {
        unknown.name.contains('_')
            || key.parent == keys::ROOT
            || settings.has(key.parent)
            || key.path.starts_with("zero_")
            || key.path.starts_with("optimizer")
    };
    let mut homes: Vec<&'static Key> =
        schema.keys_named(&unknown.name).filter(is_live).filter(fits).filter(is_likely).collect();
    homes.sort_by_key(distance);
    if let [best, rest @ ..] = homes.as_slice()
        && rest.first().is_none_or(|second| distance(second) != distance(best))
    {
        return Some(Guess::Misplaced(best));
    }
    if let Some(key) = schema.closest_in(unknown.section, &unknown.name) {
        return Some(Guess::Misnamed(key));
    }
    let wraps = |inner: &crate::Map| {
        !inner.is_empty() && inner.iter().all(|(name, _)| unknown.section.child(name).is_some())
    };
    unknown.value.as_map().filter(|inner| wraps(inner)).map(|_| Guess::Wrapper)
}

/// Whether a value makes sense under a key, so that moving it there keeps its meaning.
pub fn suits(key: &Key, value: &Value) -> bool {
    value.is_auto() || key.read(value).is_ok() || key.respelt(value).is_some()
}

/// Where an unknown key can move to become `key`: nowhere if that is taken, or if a section on the way is no section.
pub fn free_place(settings: &Settings, key: &Key) -> Option<Origin> {
    let mut above = key.parent;
    while above != keys::ROOT {
        if !matches!(settings.written(above), None | Some(Value::Map(_))) {
            return None;
        }
        above = settings.schema.key(above).parent;
    }
    (!settings.has(key.id)).then(|| settings.origin(key.id))
}
