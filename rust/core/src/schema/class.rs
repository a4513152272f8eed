//! Python classes whose constructors receive a section of a config.

use super::{Schema, Version};
use crate::value::{Map, Value};

/// Where the name of a [`Class`] is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClassFamily {
    /// The lower-case optimizer types that the library maps to classes itself. They have no parameters here.
    Builtin,
    /// The library's own optimizer classes.
    Optimizer,
    /// The library's own schedulers.
    Scheduler,
    /// The classes of `torch.optim`.
    TorchOptimizer,
    /// The classes of `torch.optim.lr_scheduler`.
    TorchScheduler,
}

/// An optimizer or a scheduler, whose constructor receives a config's `params`.
#[derive(Debug)]
pub struct Class {
    pub name: &'static str,
    pub family: ClassFamily,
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

    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.required.iter().copied().chain(self.optional.iter().map(|(name, _)| name.as_str()))
    }

    /// The default of a parameter, if the library decides it. torch's defaults depend on torch's release.
    pub fn own_default(&self, name: &str) -> Option<&Value> {
        let is_own = matches!(self.family, ClassFamily::Optimizer | ClassFamily::Scheduler);
        self.optional.get(name).filter(|_| is_own)
    }
}

impl Schema {
    /// A class by its exact name.
    pub fn class(&self, family: ClassFamily, name: &str) -> Option<&Class> {
        self.classes[family as usize].iter().find(|class| class.name == name)
    }

    /// The first later release that has a class of this name.
    pub fn class_is_new_in(&self, family: ClassFamily, name: &str) -> Option<Version> {
        self.library.catalog().class_arrivals(family, name).find(|first| *first > self.version)
    }

    /// The lower-case name of one of the library's own optimizer types, given in any case.
    pub fn builtin_optimizer(&self, name: &str) -> Option<&'static str> {
        let lower = || name.bytes().map(|byte| byte.to_ascii_lowercase());
        let mut names = self.classes[ClassFamily::Builtin as usize].iter().map(|class| class.name);
        names.find(|known| known.len() == name.len() && known.bytes().zip(lower()).all(|(a, b)| a == b))
    }

    /// The names in a family, sorted.
    pub fn class_names(&self, family: ClassFamily) -> Vec<&'static str> {
        let mut names: Vec<_> = self.classes[family as usize].iter().map(|class| class.name).collect();
        names.sort_unstable();
        names
    }
}
