//! One way in which releases fail together.

use serde::Deserialize;

use super::spans::Spans;
use super::{Condition, Package};
use crate::schema::Version;
use crate::text::listing;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The first package's metadata rules the second's release out. It may run all the same, if installed by force.
    Requirement,
    /// The first package tests the second's release, and raises.
    Guard,
    /// It imports or reads a name that the second lacks.
    Name,
    /// It passes a keyword that the second does not take.
    Keyword,
    /// It overrides a method of the Trainer, and cannot take what the Trainer passes.
    Override,
    #[default]
    Reported,
    /// No conflict: the first package imports the second, whose own conflicts then count.
    Load,
}

/// Written as the package's name and its spans.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Side {
    pub package: &'static Package,
    pub(super) spans: Spans,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conflict {
    #[serde(default)]
    pub kind: Kind,
    /// The package whose code fails, then the one that it fails on, then any other that has a part.
    pub releases: Vec<Side>,
    #[serde(default)]
    pub when: Vec<Condition>,
    /// Any of these that is known to hold avoids it.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// What else it takes, which no file of a launch tells.
    pub depends_on: Option<String>,
    /// What is imported, called or overridden, or the bounds that are required.
    #[serde(default)]
    name: String,
    /// The keyword that is passed.
    #[serde(default)]
    detail: String,
    /// The module of the first package that fails.
    module: Option<String>,
    #[serde(default)]
    effect: String,
    source: Option<String>,
}

impl TryFrom<String> for Side {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, spans) = text.split_once(' ').unwrap_or((&text, ""));
        let package = Package::named(name).ok_or_else(|| format!("{name} is no known package"))?;
        Ok(Self { package, spans: spans.to_owned().try_into()? })
    }
}

impl Side {
    pub fn contains(&self, release: Version) -> bool {
        self.spans.contains(release)
    }
}

impl Kind {
    /// How such a conflict came to be known.
    pub fn evidence(self) -> &'static str {
        match self {
            Self::Requirement | Self::Guard => "declared",
            Self::Name | Self::Keyword | Self::Override | Self::Load => "derived",
            Self::Reported => "reported",
        }
    }
}

impl Conflict {
    pub fn subject(&self) -> &'static Package {
        self.releases[0].package
    }

    pub fn object(&self) -> &'static Package {
        self.releases[1].package
    }

    pub fn packages(&self) -> impl Iterator<Item = &'static Package> {
        self.releases.iter().map(|side| side.package)
    }

    /// The thread that reports it, or the module that has it.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref().or(self.module.as_deref())
    }

    /// The settings that it takes, as words to follow "with".
    pub fn condition(&self) -> Option<String> {
        (!self.when.is_empty()).then(|| listing(&self.when, "and"))
    }

    /// What goes wrong. `spell` gives a package with its release.
    pub fn describe(&self, spell: impl Fn(&'static Package) -> String) -> String {
        let (subject, object, name) = (spell(self.subject()), spell(self.object()), &self.name);
        let wanted = || format!("{}{name}", self.object().name);
        let told = match self.kind {
            Kind::Requirement => format!("{subject} requires {}, which rules out {object}", wanted()),
            Kind::Guard if name.is_empty() => format!("{subject} raises on {object}"),
            Kind::Guard => format!("{subject} checks for {}, and raises on {object}", wanted()),
            Kind::Name => format!("{subject} uses {name}, which {object} does not have"),
            Kind::Keyword => {
                let callee = name.trim_end_matches(".__init__");
                format!("{subject} passes {} to {callee}, which does not take it in {object}", self.detail)
            }
            Kind::Override => {
                format!("{subject} overrides {name}, and cannot take what {object} passes to it")
            }
            Kind::Load => format!("{subject} imports {object}"),
            Kind::Reported => {
                return format!(
                    "{} fail together: {}",
                    listing(self.packages().map(spell), "and"),
                    self.effect
                );
            }
        };
        match listing(self.packages().skip(2).map(spell), "and").as_str() {
            "" => told,
            others => format!("{told}, beside {others}"),
        }
    }
}
