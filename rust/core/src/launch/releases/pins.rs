//! What several pins of one package allow together.

use std::fmt;

use crate::finding::Origin;
use crate::requirements::{Range, Wanted};
use crate::schema::{Library, Release, Version};
use crate::text::listing;

/// The pins of one package that count in one folder. Joining them takes more than linear time.
const PINS_OF_ONE_PACKAGE: usize = 32;

/// What one file, or the caller, asks of a package.
#[derive(Clone, Debug)]
pub(super) struct Pin {
    pub package: String,
    pub wanted: Wanted,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Allowed {
    #[default]
    Any,
    /// Exact releases. There are several if pins disagree.
    OneOf(Vec<String>),
    /// The releases that lie in all of these ranges.
    Within(Vec<Range>),
}

impl Allowed {
    /// Joins the pins of a package. `levels` are the folders that hold them, the nearest to the program first.
    ///
    /// An exact pin outweighs a range, unless a nearer range rules it out: then it is meant for another program.
    pub fn by<'a>(package: &str, levels: impl IntoIterator<Item = &'a [Pin]>) -> (Self, Option<Origin>) {
        let (mut exact, mut ranges) = (Vec::<(&String, &Pin)>::new(), Vec::<(&Range, &Pin)>::new());
        for level in levels {
            let nearer_ranges = ranges.len();
            let pins = || level.iter().filter(|pin| pin.package == package).take(PINS_OF_ONE_PACKAGE);
            if let Some(pin) = pins().find(|pin| pin.wanted == Wanted::Source) {
                if exact.is_empty() && ranges.is_empty() {
                    return (Self::Any, Some(pin.origin.clone()));
                }
                break;
            }
            for pin in pins() {
                match &pin.wanted {
                    Wanted::Exact(text) => {
                        let fits =
                            |version| ranges[..nearer_ranges].iter().all(|(range, _)| range.allows(version));
                        exact.extend(Version::parse(text).is_some_and(fits).then_some((text, pin)));
                    }
                    Wanted::Range(range) if !range.is_any() => {
                        let joined: Vec<_> = ranges.iter().map(|(range, _)| *range).chain([range]).collect();
                        let is_new = ranges.iter().all(|(other, _)| *other != range);
                        ranges.extend((is_new && highest_edge(&joined).is_some()).then_some((range, pin)));
                    }
                    Wanted::Range(_) | Wanted::Source => {}
                }
            }
        }
        match (exact.first(), ranges.first()) {
            (Some((_, pin)), _) => {
                (Self::one_of(exact.iter().map(|(text, _)| *text)), Some(pin.origin.clone()))
            }
            (_, Some((_, pin))) => (
                Self::Within(ranges.iter().map(|(range, _)| (*range).clone()).collect()),
                Some(pin.origin.clone()),
            ),
            _ => (Self::Any, None),
        }
    }

    /// Builds of one release, such as `2.8.0+cu126` and `2.8.0+cu128`, agree on that release.
    fn one_of<'a>(pins: impl Iterator<Item = &'a String>) -> Self {
        let mut releases: Vec<String> = Vec::new();
        for pin in pins {
            match releases.iter_mut().find(|other| Version::parse(other) == Version::parse(pin)) {
                Some(other) if other != pin => other.truncate(other.find('+').unwrap_or(other.len())),
                Some(_) => {}
                None => releases.push(pin.clone()),
            }
        }
        releases.sort_by_key(|text| Version::parse(text));
        Self::OneOf(releases)
    }

    pub fn exact(self) -> Option<String> {
        match self {
            Self::OneOf(mut releases) if releases.len() == 1 => releases.pop(),
            _ => None,
        }
    }

    /// The allowed versions, oldest first. Of a range these are the known ones, or else one that stands for the rest.
    pub fn versions(&self, library: &'static Library) -> Vec<Version> {
        let known = library.versions().iter().copied();
        match self {
            Self::Any => known.collect(),
            Self::OneOf(releases) => releases.iter().filter_map(|text| Version::parse(text)).collect(),
            Self::Within(ranges) => {
                let inside: Vec<_> =
                    known.filter(|version| ranges.iter().all(|range| range.allows(*version))).collect();
                if inside.is_empty() { Vec::from_iter(highest_edge(&Vec::from_iter(ranges))) } else { inside }
            }
        }
    }

    pub fn reaches_below(&self, limit: Version) -> bool {
        match self {
            Self::Any => true,
            Self::OneOf(releases) => {
                releases.iter().filter_map(|text| Version::parse(text)).any(|at| at < limit)
            }
            Self::Within(ranges) => {
                let mut edges = ranges.iter().flat_map(Range::edges).chain([Version(0, 0, 1)]);
                edges.any(|edge| edge < limit && ranges.iter().all(|range| range.allows(edge)))
            }
        }
    }

    pub fn newest(&self, library: &'static Library) -> Release {
        let newest = match self {
            Self::Any => None,
            Self::OneOf(releases) => releases.last().and_then(|text| library.standing_for(text)),
            Self::Within(_) => self.versions(library).last().map(|version| library.nearest(*version)),
        };
        newest.unwrap_or_else(|| library.newest())
    }
}

/// A version that all the ranges allow, if there is any.
pub(super) fn highest_edge(ranges: &[&Range]) -> Option<Version> {
    let edges = ranges.iter().flat_map(|range| range.edges());
    edges.filter(|edge| ranges.iter().all(|range| range.allows(*edge))).max()
}

/// Whether no release meets both.
pub(super) fn exclude_each_other(one: &Wanted, other: &Wanted) -> bool {
    match (one, other) {
        (Wanted::Exact(one), Wanted::Exact(other)) => Version::parse(one) != Version::parse(other),
        (Wanted::Exact(text), Wanted::Range(range)) | (Wanted::Range(range), Wanted::Exact(text)) => {
            Version::parse(text).is_some_and(|version| !range.allows(version))
        }
        (Wanted::Range(one), Wanted::Range(other)) => !one.is_any() && highest_edge(&[one, other]).is_none(),
        _ => false,
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any release"),
            Self::OneOf(releases) => f.write_str(&listing(releases, "or")),
            Self::Within(ranges) => {
                f.write_str(&ranges.iter().map(Range::to_string).collect::<Vec<_>>().join(","))
            }
        }
    }
}
