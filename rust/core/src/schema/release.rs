//! Version numbers, and which known release stands for one.

use std::fmt;

use super::{Schema, catalog};
use crate::error::{Error, Result};
use crate::text::brief;

/// A DeepSpeed version number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// Reads `0.16.9`, and ignores what follows in `0.16.9+abc` or `0.16.9.dev0`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v');
        let numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut numbers = numbers.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// A version that was asked for, with the schema that stands for it.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    /// The version asked for.
    pub asked: Version,
    /// The schema of that version, or else of the latest known one before it.
    pub schema: &'static Schema,
}

impl Release {
    /// Every known version, oldest first.
    pub fn known() -> &'static [Version] {
        &catalog::get().releases
    }

    /// The newest known release.
    pub fn newest() -> Self {
        let catalog = catalog::get();
        let schema = catalog.schema(catalog.releases.len() - 1);
        Self { asked: schema.version, schema }
    }

    /// The release with this version number. One older than any known is refused.
    pub fn named(text: &str) -> Result<Self> {
        let known = Self::known();
        let range = || format!("{} to {}", known[0], known[known.len() - 1]);
        let asked = Version::parse(text).ok_or_else(|| {
            let cause = format!(
                "\"{}\" is not a full version number; patch releases differ, so name one of {}",
                brief(text),
                range()
            );
            Error::config("deepspeed", cause)
        })?;
        let at = known.partition_point(|version| *version <= asked).checked_sub(1).ok_or_else(|| {
            Error::config(
                "deepspeed",
                format!("{asked} is older than the releases that trainconf knows, {}", range()),
            )
        })?;
        Ok(Self { asked, schema: catalog::get().schema(at) })
    }

    /// Whether the schema is that of the very version asked for.
    pub fn is_known(&self) -> bool {
        self.asked == self.schema.version
    }

    /// This release, if it is known. Ids are permanent, so they cannot rest on a stand-in.
    pub fn exactly(self) -> Result<Self> {
        if self.is_known() {
            return Ok(self);
        }
        let (asked, nearest) = (self.asked, self.schema.version);
        let cause = format!(
            "ids need a release that trainconf knows, and {asked} is not one; upgrade trainconf, or name {nearest}"
        );
        Err(Error::config("deepspeed", cause))
    }
}
