//! The packages that conflicts are known of.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;

use super::spans::plain_version;
use super::{Conflict, Kind};
use crate::schema::Version;

/// A package's data is compiled in, and parsed only when it is first needed.
#[derive(Debug)]
pub struct Package {
    /// Its name on the package index.
    pub name: &'static str,
    generated: &'static str,
    conflicts: OnceLock<Vec<&'static Conflict>>,
    releases: OnceLock<[Vec<Version>; 2]>,
}

macro_rules! package {
    ($name:literal) => {
        Package::new($name, "[]")
    };
    ($name:literal, generated) => {
        Package::new($name, include_str!(concat!("../../../data/conflicts/", $name, ".json")))
    };
}

/// A package comes before those that it requires.
pub static PACKAGES: [Package; 20] = [
    package!("llamafactory", generated),
    package!("ms-swift", generated),
    package!("axolotl", generated),
    package!("trl", generated),
    package!("peft", generated),
    package!("transformers", generated),
    package!("accelerate", generated),
    package!("deepspeed", generated),
    package!("datasets", generated),
    package!("torchvision", generated),
    package!("bitsandbytes"),
    package!("torch"),
    package!("tokenizers"),
    package!("huggingface-hub"),
    package!("safetensors"),
    package!("numpy"),
    package!("pydantic"),
    package!("pyarrow"),
    package!("fsspec"),
    package!("triton"),
];

#[derive(Deserialize)]
struct Listed {
    name: &'static str,
    releases: &'static str,
    yanked: &'static str,
}

#[derive(Deserialize)]
struct Reported {
    conflicts: Vec<Conflict>,
}

static LISTED: LazyLock<Vec<Listed>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../data/conflicts/packages.json"))
        .expect("packages.json is valid")
});

static REPORTED: LazyLock<Reported> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/conflicts/reported.toml")).expect("reported.toml is valid")
});

impl Package {
    const fn new(name: &'static str, generated: &'static str) -> Self {
        Self { name, generated, conflicts: OnceLock::new(), releases: OnceLock::new() }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PACKAGES.iter().find(|package| package.name == name)
    }

    fn listed(&self) -> &[Vec<Version>; 2] {
        self.releases.get_or_init(|| {
            let listed =
                LISTED.iter().find(|listed| listed.name == self.name).expect("each package is listed");
            let read = |text: &str| text.split_whitespace().map(plain_version).collect::<Result<_, _>>();
            [listed.releases, listed.yanked].map(|text| read(text).expect("releases are three numbers"))
        })
    }

    /// Every known release, oldest first.
    pub fn releases(&self) -> &[Version] {
        &self.listed()[0]
    }

    /// The known releases that pip would choose, oldest first.
    pub fn installable(&self) -> impl DoubleEndedIterator<Item = Version> {
        self.releases().iter().copied().filter(|release| !self.listed()[1].contains(release))
    }

    /// The conflicts that show in this package's own code. What it merely declares comes last.
    pub fn conflicts(&'static self) -> impl Iterator<Item = &'static Conflict> {
        let load = || {
            let generated: &[Conflict] = serde_json::from_str::<Vec<_>>(self.generated)
                .expect("the generated conflicts are valid")
                .leak();
            let (declared, derived): (Vec<_>, Vec<_>) =
                generated.iter().partition(|conflict| conflict.kind == Kind::Requirement);
            let reported = REPORTED.conflicts.iter().filter(|conflict| conflict.subject() == self);
            derived.into_iter().chain(reported).chain(declared).collect()
        };
        self.conflicts.get_or_init(load).iter().copied()
    }
}

impl PartialEq for Package {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_data_loads_and_each_reported_conflict_has_its_thread() {
        for package in &PACKAGES {
            assert!(package.releases().is_sorted() && package.installable().next().is_some());
            for conflict in package.conflicts() {
                assert!(conflict.subject() == package && conflict.object() != package, "{conflict:?}");
                let has_thread = conflict.source().is_some_and(|source| source.starts_with("https://"));
                assert_eq!(has_thread, conflict.kind == Kind::Reported, "{conflict:?}");
            }
        }
    }
}
