//! One library's release, and why it was chosen.

use std::fmt;

use super::pins::Allowed;
use crate::finding::Origin;
use crate::schema::{Library, Release, Version};
use crate::text::printable;

/// Why a release was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The caller's `deepspeed` names it.
    Named,
    Installed,
    /// It is the newest that a file or the caller's `versions` allows.
    Pinned,
    /// Nothing is known of the library, so it is the newest that trainconf knows.
    Newest,
}

#[derive(Clone, Debug)]
pub struct Chosen {
    pub release: Release,
    pub basis: Basis,
    /// The pin that it rests on. Of several, this is the nearest to the program.
    pub origin: Option<Origin>,
    /// None if the release is the only one in question.
    open: Option<Allowed>,
}

impl Chosen {
    pub(super) fn only(release: Release, basis: Basis) -> Self {
        Self { release, basis, origin: None, open: None }
    }

    pub(super) fn newest(library: &'static Library) -> Self {
        Self::among(library, Allowed::Any, Basis::Newest, None)
    }

    pub(super) fn among(
        library: &'static Library,
        allowed: Allowed,
        basis: Basis,
        origin: Option<Origin>,
    ) -> Self {
        let is_exact = matches!(&allowed, Allowed::OneOf(releases) if releases.len() == 1);
        Self { release: allowed.newest(library), basis, origin, open: (!is_exact).then_some(allowed) }
    }

    pub fn library(&self) -> &'static Library {
        self.release.schema.library
    }

    /// Whether it is judged as the newest release that trainconf knows.
    pub fn is_newest(&self) -> bool {
        self.library().versions().last() == Some(&self.release.asked)
    }

    /// The other versions that the launch may run on, oldest first.
    pub fn alternatives(&self) -> Vec<Version> {
        let mut versions =
            self.open.as_ref().map(|allowed| allowed.versions(self.library())).unwrap_or_default();
        versions.retain(|version| *version != self.release.asked);
        versions
    }

    /// Whether the launch may run on a release before this one, known or not.
    pub fn may_be_before(&self, version: Version) -> bool {
        self.open.as_ref().map_or(self.release.asked < version, |allowed| allowed.reaches_below(version))
    }

    /// The library with its release, or with its range if that holds no known release.
    pub fn name(&self) -> String {
        match &self.open {
            Some(range @ Allowed::Within(_)) if !self.release.is_known() => {
                format!("{} {range}", self.library().title)
            }
            _ => format!("{} {}", self.library().title, self.release.asked),
        }
    }

    fn source(&self) -> Option<String> {
        let origin = self.origin.as_ref()?;
        let file = origin.source().map(|source| printable(&source.path.to_string_lossy()).into_owned());
        Some(file.unwrap_or_else(|| origin.path.name().to_owned()))
    }
}

impl fmt::Display for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        match (self.basis, self.source(), &self.open) {
            (Basis::Named, ..) => {}
            (Basis::Installed, ..) => f.write_str(" (installed)")?,
            (_, None, _) => f.write_str(" (the newest known)")?,
            (_, Some(source), Some(Allowed::Any)) => {
                write!(f, " (the newest known; {source} installs it from source)")?
            }
            (_, Some(_), Some(pins @ Allowed::OneOf(_))) => write!(f, " (the pins disagree: {pins})")?,
            (_, Some(source), Some(range)) if self.release.is_known() => {
                write!(f, " (the newest of {range}, from {source})")?
            }
            (_, Some(source), _) => write!(f, " (from {source})")?,
        }
        let stand_in = self.release.schema.version;
        if self.release.is_older_than_known() {
            write!(f, ", older than any known and so checked in part, as {stand_in}")
        } else if self.release.is_known() {
            Ok(())
        } else {
            write!(f, ", unknown and so checked as {stand_in} with unknown keys as warnings")
        }
    }
}
