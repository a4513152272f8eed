//! The releases that are installed or pinned together.

use std::fmt;

use super::search::{moves, smallest_change};
use super::{Conflict, Kind, Package};
use crate::finding::Origin;
use crate::schema::Version;

#[derive(Clone, Debug)]
pub struct Pinned {
    pub package: &'static Package,
    /// The releases that it may be at, oldest first. There is at least one.
    pub allowed: Vec<Version>,
    /// The one that it is judged on.
    pub release: Version,
    /// The version is a preview of that release, such as `.dev0`.
    pub is_preview: bool,
    /// Where it is pinned, unless it is installed.
    pub origin: Option<Origin>,
}

/// A pin that is set to another release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub package: &'static Package,
    pub to: Version,
}

#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub pins: Vec<Pinned>,
}

impl Pinned {
    /// None if no release is allowed.
    pub fn new(package: &'static Package, allowed: Vec<Version>, origin: Option<Origin>) -> Option<Self> {
        Some(Self { package, release: *allowed.last()?, allowed, is_preview: false, origin })
    }

    pub fn is_exact(&self) -> bool {
        self.allowed.len() == 1
    }

    /// The package and its release, marked if that stands for a range.
    pub fn in_words(&self) -> String {
        format!("{self}{}", if self.is_exact() { "" } else { " (the newest allowed)" })
    }

    pub fn is_known(&self) -> bool {
        !self.is_preview && self.package.releases().binary_search(&self.release).is_ok()
    }
}

impl Stack {
    /// Takes the newest release of each range that the others' requirements allow, as pip would.
    pub fn new(pins: Vec<Pinned>) -> Self {
        let mut stack = Self { pins };
        if stack.pins.iter().all(Pinned::is_exact) {
            return stack;
        }
        let declared: Vec<_> = stack.conflicts().filter(|each| each.kind == Kind::Requirement).collect();
        for at in (0..stack.pins.len()).filter(|at| !stack.pins[*at].is_exact()).collect::<Vec<_>>() {
            let Pinned { package, allowed, release: newest, .. } = stack.pins[at].clone();
            let is_settled = |other| {
                stack
                    .pins
                    .iter()
                    .enumerate()
                    .any(|(turn, pin)| pin.package == other && (turn <= at || pin.is_exact()))
            };
            let binding: Vec<_> = (declared.iter())
                .filter(|each| {
                    each.packages().any(|other| other == package) && each.packages().all(is_settled)
                })
                .collect();
            let fitting = allowed.into_iter().rfind(|release| {
                stack.pins[at].release = *release;
                !binding.iter().any(|each| stack.has(each))
            });
            stack.pins[at].release = fitting.unwrap_or(newest);
        }
        stack.go_back(declared);
        stack
    }

    /// The newest release of one package may leave none of another. pip then goes back to an older one.
    fn go_back(&mut self, mut declared: Vec<&Conflict>) {
        let is_open = |package| self.get(package).is_some_and(|pin| !pin.is_exact());
        declared.retain(|each| each.packages().any(is_open));
        if !declared.iter().any(|each| self.has(each)) {
            return;
        }
        let changes = smallest_change(self, &declared, |pin| moves(pin, pin.allowed.iter().copied()));
        for Change { package, to } in changes.unwrap_or_default() {
            self.pins.iter_mut().filter(|pin| pin.package == package).for_each(|pin| pin.release = to);
        }
    }

    pub fn get(&self, package: &Package) -> Option<&Pinned> {
        self.pins.iter().find(|pin| pin.package == package)
    }

    /// The conflicts between these packages, at any of their releases. No data is loaded for fewer than two.
    pub fn conflicts(&self) -> impl Iterator<Item = &'static Conflict> {
        let pins = self.pins.iter().filter(|_| self.pins.len() > 1);
        pins.flat_map(|pin| pin.package.conflicts())
            .filter(|conflict| conflict.packages().all(|package| self.get(package).is_some()))
    }

    /// Those of [`Stack::conflicts`] that these very releases have.
    pub fn had(&self) -> impl Iterator<Item = &'static Conflict> {
        let pins = self.pins.iter().filter(|_| self.pins.len() > 1);
        let of_release = |pin: &Pinned| {
            let release = pin.release;
            pin.package.conflicts().filter(move |conflict| conflict.releases[0].contains(release))
        };
        pins.flat_map(of_release).filter(|conflict| self.has(conflict))
    }

    /// Whether the releases are those of a conflict.
    pub fn has(&self, conflict: &Conflict) -> bool {
        conflict
            .releases
            .iter()
            .all(|side| self.get(side.package).is_some_and(|pin| side.contains(pin.release)))
    }
}

impl fmt::Display for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.package.name, self.release)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=={}", self.package.name, self.to)
    }
}
