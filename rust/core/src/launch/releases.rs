//! The release of each library that a launch is judged on.

use std::fmt;

use super::LaunchOptions;
use crate::schema::{Library, Release};
use crate::version::WrittenVersion;

/// Why a release was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Named,
    Installed,
    /// Nothing is known of the library, so it is the newest that trainconf knows.
    Newest,
}

#[derive(Clone, Copy, Debug)]
pub struct Chosen {
    pub release: Release,
    pub basis: Basis,
}

#[derive(Clone, Debug)]
pub struct Releases {
    pub deepspeed: Chosen,
    /// The other libraries that the launch has turned out to use. No other's data is loaded.
    pub others: Vec<Chosen>,
}

impl Releases {
    pub fn new(options: &LaunchOptions) -> Self {
        let basis = match (options.deepspeed, options.deepspeed_is_installed) {
            (None, _) => Basis::Newest,
            (_, true) => Basis::Installed,
            _ => Basis::Named,
        };
        Self { deepspeed: Chosen { release: options.deepspeed_release(), basis }, others: Vec::new() }
    }

    /// The release of a library other than DeepSpeed: the installed one, else the newest known.
    pub(super) fn choose(&mut self, library: &'static Library, options: &LaunchOptions) -> Release {
        if let Some(chosen) =
            self.others.iter().find(|chosen| std::ptr::eq(chosen.release.schema.library, library))
        {
            return chosen.release;
        }
        let installed =
            options.system.installed(library.package).and_then(|text| WrittenVersion::parse(&text));
        let chosen = match installed {
            Some(version) => Chosen {
                release: Release { is_preview: !version.is_final, ..library.nearest(version.numbers) },
                basis: Basis::Installed,
            },
            None => Chosen { release: library.newest(), basis: Basis::Newest },
        };
        self.others.push(chosen);
        chosen.release
    }
}

impl Chosen {
    /// Whether it is judged as the newest release that trainconf knows.
    pub fn is_newest(&self) -> bool {
        self.release.schema.library.versions().last() == Some(&self.release.asked)
    }
}

impl fmt::Display for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Release { asked, schema, .. } = self.release;
        let basis = match self.basis {
            Basis::Named => "",
            Basis::Installed => " (installed)",
            Basis::Newest => " (the newest known)",
        };
        write!(f, "{} {asked}{basis}", schema.library.title)?;
        if self.release.is_known() {
            return Ok(());
        }
        write!(f, ", unknown and so checked as {} with unknown keys as warnings", schema.version)
    }
}
