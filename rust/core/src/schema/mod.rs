//! What DeepSpeed accepts, release by release.
//!
//! The facts are data: `data/deepspeed.json`, which a script generates from DeepSpeed's releases, and
//! `data/overlay.hjson`, which holds what their source does not declare.

mod catalog;
mod coerce;
pub mod editor;
mod key;
pub mod keys;
mod release;

pub use catalog::{dtype_named, dtype_spellings, meant};
pub(crate) use coerce::Plain;
pub use coerce::Problem;
pub use key::{Bound, FilledBy, Key, Kind, Refused, Style};
pub use keys::KeyId;
pub use release::{Release, Version};

use crate::value::{Map, Value};

/// The keys and classes of one release.
#[derive(Debug)]
pub struct Schema {
    /// The release.
    pub version: Version,
    /// Every key of any release, by id. [`Key::exists`] tells whether this one has it.
    keys: Vec<Key>,
    /// By family. Each is short enough to scan.
    classes: [Vec<Class>; 5],
}

/// Where the name of a [`Class`] is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// The lower-case optimizer types that DeepSpeed maps to classes itself. They have no parameters here.
    Builtin,
    /// DeepSpeed's optimizer classes.
    Optimizer,
    /// DeepSpeed's schedulers.
    Scheduler,
    /// The classes of `torch.optim`.
    TorchOptimizer,
    /// The classes of `torch.optim.lr_scheduler`.
    TorchScheduler,
}

/// An optimizer or a scheduler, whose constructor receives a config's `params`.
#[derive(Debug)]
pub struct Class {
    /// Its name in Python.
    pub name: &'static str,
    /// Where it is defined.
    pub family: Family,
    /// The parameters without a default.
    pub required: Vec<&'static str>,
    /// The other parameters, with their defaults.
    pub optional: Map,
    /// ZeRO accepts it without `zero_allow_untested_optimizer`.
    pub zero_tested: bool,
}

impl Class {
    /// Whether the constructor has this parameter.
    pub fn takes(&self, name: &str) -> bool {
        self.optional.get(name).is_some() || self.required.contains(&name)
    }

    /// The names of all parameters.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.required.iter().copied().chain(self.optional.iter().map(|(name, _)| name.as_str()))
    }

    /// The default of a parameter, if DeepSpeed decides it. torch's defaults depend on torch's release.
    pub fn own_default(&self, name: &str) -> Option<&Value> {
        self.optional.get(name).filter(|_| matches!(self.family, Family::Optimizer | Family::Scheduler))
    }
}

impl Schema {
    /// The facts of a key in this release.
    #[inline]
    pub fn key(&self, id: KeyId) -> &Key {
        &self.keys[id.index()]
    }

    /// The keys that this release reads or refuses by name, the root aside.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().skip(1).filter(|key| key.exists)
    }

    /// The number of key ids, which is the same in every release.
    pub fn id_count(&self) -> usize {
        self.keys.len()
    }

    /// The key under a dotted name, aliases included, if this release has it.
    pub fn find(&self, dotted: &str) -> Option<&Key> {
        dotted
            .split('.')
            .try_fold(self.key(keys::ROOT), |section, name| Some(self.key(section.child(name)?.0)))
    }

    /// A class by its exact name.
    pub fn class(&self, family: Family, name: &str) -> Option<&Class> {
        self.classes[family as usize].iter().find(|class| class.name == name)
    }

    /// The lower-case name of one of DeepSpeed's own optimizer types, given in any case.
    pub fn builtin_optimizer(&self, name: &str) -> Option<&'static str> {
        self.classes[Family::Builtin as usize]
            .iter()
            .map(|class| class.name)
            .find(|known| known.eq_ignore_ascii_case(name))
    }

    /// The names in a family, sorted.
    pub fn class_names(&self, family: Family) -> Vec<&'static str> {
        let mut names: Vec<_> = self.classes[family as usize].iter().map(|class| class.name).collect();
        names.sort_unstable();
        names
    }
}

/// The first release that reads a dotted key, and the first later one that no longer does.
pub fn lifetime(dotted: &str) -> Option<(Version, Option<Version>)> {
    catalog::get().lifetime(dotted)
}
