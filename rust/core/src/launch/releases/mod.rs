//! The release of each library that a launch is judged on.

mod chosen;
mod environment;
mod hosts;
mod pins;
mod project;
mod stack;
mod versions;

pub use chosen::{Basis, Chosen};
pub use environment::installed_on;
pub use versions::Versions;

use std::path::Path;

use super::LaunchOptions;
use crate::finding::Unchecked;
use crate::libraries::deepspeed::DEEPSPEED;
use crate::requirements::Wanted;
use crate::schema::{Library, Release};
use crate::value::Map;

/// The packages whose exact releases a launch reports, whether or not trainconf has data for them.
const REPORTED: [&str; 9] = [
    "transformers",
    "accelerate",
    "deepspeed",
    "trl",
    "peft",
    "torch",
    "llamafactory",
    "axolotl",
    "ms-swift",
];

#[derive(Clone, Debug)]
pub struct Releases {
    pub deepspeed: Chosen,
    /// The other libraries that the launch has turned out to use. No other's data is loaded.
    pub others: Vec<Chosen>,
    versions: Versions,
}

impl Releases {
    pub fn new(options: &LaunchOptions) -> Self {
        Self { deepspeed: options.chosen_deepspeed(), others: Vec::new(), versions: options.versions.clone() }
    }

    /// The release of a library other than DeepSpeed, which the launch is from now on known to use.
    pub(super) fn choose(&mut self, library: &'static Library, options: &LaunchOptions) -> Release {
        if let Some(chosen) = self.others.iter().find(|chosen| std::ptr::eq(chosen.library(), library)) {
            return chosen.release;
        }
        let chosen = self.versions.choose(library, options);
        let release = chosen.release;
        self.others.push(chosen);
        release
    }

    /// Chooses among the releases of a library that a framework supports, unless its pins settle it otherwise.
    pub(super) fn narrow(
        &mut self,
        library: &'static Library,
        wanted: Wanted,
        framework: &'static Library,
        options: &LaunchOptions,
    ) {
        if let Some(chosen) = self.versions.choose_within(library, wanted, framework, options) {
            self.others.retain(|other| !std::ptr::eq(other.library(), library));
            self.others.push(chosen);
        }
    }

    /// DeepSpeed, then the others.
    pub fn all(&self) -> impl Iterator<Item = &Chosen> {
        [&self.deepspeed].into_iter().chain(&self.others)
    }

    /// Adds what another launch of the same file is judged on, where that differs.
    pub fn joined(mut self, other: &Self) -> Self {
        for chosen in other.all() {
            if self.all().all(|own| own.name() != chosen.name()) {
                self.others.push(chosen.clone());
            }
        }
        self
    }

    /// The releases that are known exactly, spelt as they are pinned.
    pub fn exact(&self, options: &LaunchOptions) -> Map {
        let exact = |package: &'static str| match (package, options.deepspeed) {
            ("deepspeed", Some(named)) if !options.deepspeed_is_installed => Some(named.asked.to_string()),
            ("deepspeed", Some(_)) => options.system.installed(package),
            _ => self.versions.allowed(package, options).0.exact(),
        };
        REPORTED.into_iter().filter_map(|package| Some((package, exact(package)?))).collect()
    }

    /// What could not be read of the files that the releases were sought in.
    pub fn unread(&self, options: &LaunchOptions) -> Vec<Unchecked> {
        let was_sought = self.all().any(|chosen| !matches!(chosen.basis, Basis::Named | Basis::Installed));
        if was_sought { self.versions.unread(options) } else { Vec::new() }
    }
}

impl LaunchOptions {
    /// These options for reading a script or a recipe, whose project lies around it.
    pub(super) fn for_entry(&self, file: &Path) -> Self {
        Self { versions: self.versions.around(file, true), ..self.clone() }
    }

    /// These options for reading a lone DeepSpeed or launcher file.
    pub(super) fn for_lone_config(&self, file: &Path) -> Self {
        Self { versions: self.versions.around(file, false), ..self.clone() }
    }

    /// These options for a launch whose program has been found, unless its project is sought there already.
    pub(super) fn for_program(&self, file: &Path) -> Option<Self> {
        Some(Self { versions: self.versions.around_program(file)?, ..self.clone() })
    }

    /// These options with one library at another release.
    pub fn trying(&self, release: Release) -> Self {
        Self { versions: self.versions.trying(release), ..self.clone() }
    }

    /// Takes the installed DeepSpeed unless another source is given. Asking once keeps later checks fast.
    pub fn with_installed_deepspeed(self) -> Self {
        if self.deepspeed.is_some() || !self.versions.starts_with_installed() {
            return self;
        }
        let installed =
            self.system.installed(DEEPSPEED.package).and_then(|text| DEEPSPEED.standing_for(&text));
        Self { deepspeed: installed, deepspeed_is_installed: true, ..self }
    }

    #[inline]
    pub fn deepspeed_release(&self) -> Release {
        match self.deepspeed {
            Some(release) => release,
            None if self.versions.is_default_for_lone_config() => DEEPSPEED.newest(),
            None => self.chosen_deepspeed().release,
        }
    }

    /// The release of a library, for work that reads no launch.
    pub fn release_of(&self, library: &'static Library) -> Release {
        if std::ptr::eq(library, &DEEPSPEED) {
            self.deepspeed_release()
        } else {
            self.versions.choose(library, self).release
        }
    }

    fn chosen_deepspeed(&self) -> Chosen {
        match self.deepspeed {
            Some(release) if self.deepspeed_is_installed => Chosen::only(release, Basis::Installed),
            Some(release) => Chosen::only(release, Basis::Named),
            None if self.versions.is_default_for_lone_config() => Chosen::newest(&DEEPSPEED),
            None => self.versions.choose(&DEEPSPEED, self),
        }
    }
}
