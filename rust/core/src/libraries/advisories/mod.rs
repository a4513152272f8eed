//! Known defects: valid settings that certain releases of a library train wrongly, or fail on.
//!
//! The facts are in data/advisories/, and docs/advisories.md is made from them.

mod condition;
mod facts;
mod met;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Deserialize;

pub use condition::Clause;
pub use facts::{Run, Surroundings};
pub use met::{Met, met_by};

use super::accelerate::ACCELERATE;
use super::deepspeed::DEEPSPEED;
use super::transformers::TRANSFORMERS;
use crate::finding::Severity;
use crate::read::{Reader, parse};
use crate::schema::{Library, Version};
use crate::text::listing;
use crate::typed::from_value;
use crate::value::{Map, Value};

static OF_DEEPSPEED: LazyLock<OfLibrary> =
    LazyLock::new(|| load(&DEEPSPEED, include_str!("../../../data/advisories/deepspeed.hjson")));
static OF_TRANSFORMERS: LazyLock<OfLibrary> =
    LazyLock::new(|| load(&TRANSFORMERS, include_str!("../../../data/advisories/transformers.hjson")));
static OF_ACCELERATE: LazyLock<OfLibrary> =
    LazyLock::new(|| load(&ACCELERATE, include_str!("../../../data/advisories/accelerate.hjson")));

struct OfLibrary {
    all: &'static [Advisory],
    /// The defects from each version on at which they change, oldest first.
    from_version: Vec<(Version, Vec<&'static Advisory>)>,
}

/// One defect. data/advisories/README.md describes the fields.
#[derive(Debug)]
pub struct Advisory {
    /// Its heading in docs/advisories.md, which never changes.
    pub name: String,
    pub library: &'static Library,
    /// The first release with the defect, unless even the oldest known one has it.
    pub since: Option<Version>,
    /// The first release without it again, if there is one.
    pub before: Option<Version>,
    /// The releases between those that are free of it.
    pub except: Vec<Version>,
    /// The defect came with the feature, so no earlier release is a way out.
    pub came_with_feature: bool,
    /// All of these must hold.
    pub when: Vec<Clause>,
    /// The condition asks for something that only a whole launch knows.
    pub needs_surroundings: bool,
    /// What else it takes for the defect to show, which no setting tells.
    pub only_with: Option<String>,
    /// The dotted key, the Trainer's argument or the launcher's key that a finding points at.
    pub at: String,
    pub severity: Severity,
    /// What goes wrong, as the end of a sentence that starts with the release.
    pub effect: String,
    /// What to change other than the release, as a command.
    pub way_out: String,
    /// Dotted keys with values that avoid the defect and leave the training as it was meant.
    pub harmless_change: Map,
    /// The file and function at fault.
    pub found_in: String,
    /// A public thread about it.
    pub source: Option<String>,
    pub evidence: Evidence,
}

/// How a defect is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The real library showed it on a CPU.
    Run,
    /// From the library's source and history alone.
    Read,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    since: Option<String>,
    before: Option<String>,
    #[serde(default)]
    except: Vec<String>,
    #[serde(default)]
    came_with_feature: bool,
    when: Vec<String>,
    only_with: Option<String>,
    at: String,
    severity: Option<String>,
    effect: String,
    way_out: String,
    #[serde(default)]
    harmless_change: Map,
    found_in: String,
    source: Option<String>,
    evidence: Evidence,
}

/// The data is compiled in and a test loads it, so the panics here cannot fire for a user.
fn load(library: &'static Library, text: &str) -> OfLibrary {
    let version = |text: String| Version::parse(&text).expect("an advisory names a release");
    let severity = |name: String| {
        let named = [Severity::Note, Severity::Error].into_iter().find(|severity| severity.name() == name);
        named.expect("an advisory's severity is note or error")
    };
    let advisory = |name: &str, entry: &Value| {
        let written: Written = from_value(entry, name).expect("an advisory has the usual fields");
        let when: Vec<_> = written.when.into_iter().map(Clause::parse).collect();
        Advisory {
            name: name.to_owned(),
            library,
            since: written.since.map(version),
            before: written.before.map(version),
            except: written.except.into_iter().map(version).collect(),
            came_with_feature: written.came_with_feature,
            needs_surroundings: when.iter().any(Clause::needs_surroundings),
            when,
            only_with: written.only_with,
            at: written.at,
            severity: written.severity.map_or(Severity::Warning, severity),
            effect: written.effect,
            way_out: written.way_out,
            harmless_change: written.harmless_change,
            found_in: written.found_in,
            source: written.source,
            evidence: written.evidence,
        }
    };
    let entries = parse(text, Reader::MeantJson).expect("the advisories parse").config;
    let all: &[Advisory] =
        entries.iter().map(|(name, entry)| advisory(name, entry)).collect::<Vec<_>>().leak();
    let mut changes = BTreeSet::from([Version(0, 0, 0)]);
    for Advisory { since, before, except, .. } in all {
        changes.extend(since.iter().chain(before).chain(except));
        changes.extend(except.iter().map(|spared| Version(spared.0, spared.1, spared.2 + 1)));
    }
    let from = |version| (version, all.iter().filter(|advisory| advisory.affects(version)).collect());
    OfLibrary { all, from_version: changes.into_iter().map(from).collect() }
}

fn of_library(package: &str) -> Option<&'static OfLibrary> {
    match package {
        "deepspeed" => Some(&OF_DEEPSPEED),
        "transformers" => Some(&OF_TRANSFORMERS),
        "accelerate" => Some(&OF_ACCELERATE),
        _ => None,
    }
}

/// Every advisory of a package, by its name on the package index.
pub fn of_package(package: &str) -> &'static [Advisory] {
    of_library(package).map_or(&[], |known| known.all)
}

/// The defects that a release has, whatever the settings.
pub fn of_release(package: &str, version: Version) -> impl Iterator<Item = &'static Advisory> + use<> {
    let changes = of_library(package).map_or(&[][..], |known| &known.from_version);
    let last = changes.iter().rfind(|(from, _)| *from <= version);
    last.map_or(&[][..], |(_, defects)| defects).iter().copied()
}

impl Advisory {
    /// Whether a release has the defect.
    #[inline]
    pub fn affects(&self, version: Version) -> bool {
        self.since.is_none_or(|since| version >= since)
            && self.before.is_none_or(|before| version < before)
            && !self.except.contains(&version)
    }

    /// The settings under which it shows, in words.
    pub fn condition(&self) -> String {
        self.when.iter().map(|clause| clause.text.as_str()).collect::<Vec<_>>().join("; ")
    }

    /// The releases that have it, in words.
    pub fn releases(&self) -> String {
        let last_before = |before| self.library.versions().iter().rfind(|version| **version < before);
        let span = match (self.since, self.before.and_then(last_before)) {
            (Some(first), Some(last)) if first == *last => first.to_string(),
            (Some(first), Some(last)) => format!("{first} to {last}"),
            (None, Some(last)) => format!("up to {last}"),
            (Some(first), None) => format!("{first} and later"),
            (None, None) => "all".to_owned(),
        };
        if self.except.is_empty() {
            span
        } else {
            format!("{span}, but for {}", listing(&self.except, "and"))
        }
    }
}
