//! Which releases a requirement allows.

use std::fmt;

use pep440_rs::{Operator, VersionSpecifiers};

use crate::version::Version;

/// In bytes. Every bound of a range is tried against every other.
const LONGEST_RANGE: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// One release, spelt as it is pinned.
    Exact(String),
    Range(Range),
    /// A repository, address or folder, whose content nobody can tell.
    Source,
}

/// Bounds such as `>=4.40,<5`. With none, every release is allowed.
#[derive(Clone, Debug, PartialEq)]
pub struct Range(VersionSpecifiers);

impl Wanted {
    pub fn any() -> Self {
        Self::Range(Range(VersionSpecifiers::empty()))
    }

    /// Reads what follows a package's name for pip, such as `==4.40.2` or `>=4.40,<5`.
    pub fn of_specifiers(text: &str) -> Option<Self> {
        if text.len() > LONGEST_RANGE {
            return None;
        }
        let specifiers: VersionSpecifiers = text.trim().parse().ok()?;
        let is_exact = |operator: &Operator| matches!(operator, Operator::Equal | Operator::ExactEqual);
        if !specifiers.iter().any(|specifier| is_exact(specifier.operator())) {
            return Some(Self::Range(Range(specifiers)));
        }
        let mut clauses = text.split(',').map(str::trim);
        let pin = clauses.find(|clause| clause.starts_with("==") && !clause.ends_with('*'))?;
        Some(Self::Exact(pin.trim_start_matches('=').trim().to_owned()))
    }

    /// The same, where a version or a pattern such as `4.40.*` may stand without its `==`.
    pub fn of_version_or_range(text: &str) -> Option<Self> {
        match text.trim() {
            "*" => Some(Self::any()),
            bare if bare.starts_with(char::is_alphanumeric) => Self::of_specifiers(&format!("=={bare}")),
            bounds => Self::of_specifiers(bounds),
        }
    }
}

impl Range {
    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    pub fn allows(&self, Version(major, minor, patch): Version) -> bool {
        self.0.contains(&pep440_rs::Version::new([major, minor, patch].map(u64::from)))
    }

    /// The versions at and next to each bound. If the range allows any release, it allows one of these.
    pub fn edges(&self) -> Vec<Version> {
        let bounds = self.0.iter().filter_map(|specifier| Version::parse(&specifier.version().to_string()));
        let around = |bound @ Version(major, minor, patch)| {
            let below = match bound {
                Version(_, 0, 0) => Version(major.saturating_sub(1), 0, 0),
                Version(_, _, 0) => Version(major, minor - 1, 0),
                _ => Version(major, minor, patch - 1),
            };
            [below, bound, Version(major, minor, patch.saturating_add(1))]
        };
        bounds.flat_map(around).collect()
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}
