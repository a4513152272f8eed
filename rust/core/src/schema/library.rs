//! A library, and which of its known releases stands for a version.

use std::fmt;
use std::sync::OnceLock;

use super::catalog::Catalog;
use super::{KeyId, Schema, Version};
use crate::error::{Error, Result};
use crate::text::brief;
use crate::value::{Map, Value};
use crate::version::WrittenVersion;

/// A library's data, which is compiled in and parsed only when it is first needed.
pub struct Library {
    /// Its name on the package index.
    pub package: &'static str,
    /// Its name in messages.
    pub title: &'static str,
    pub(super) generated: &'static str,
    pub(super) overlay: &'static str,
    pub(super) named_keys: &'static [&'static str],
    catalog: OnceLock<Catalog>,
}

/// A version that was asked for, with the schema that stands for it.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    pub asked: Version,
    /// The version is a preview of [`Release::asked`], such as `.dev0`, whose content nobody can tell.
    pub is_preview: bool,
    /// The schema of that version, or else of the nearest known one.
    pub schema: &'static Schema,
}

impl Library {
    /// `data` is the generated table and the overlay. `named_keys` comes from `named_keys!`.
    pub const fn new(
        package: &'static str,
        title: &'static str,
        [generated, overlay]: [&'static str; 2],
        named_keys: &'static [&'static str],
    ) -> Self {
        Self { package, title, generated, overlay, named_keys, catalog: OnceLock::new() }
    }

    pub(super) fn catalog(&'static self) -> &'static Catalog {
        self.catalog.get_or_init(|| Catalog::load(self))
    }

    /// Every known version, oldest first.
    pub fn versions(&'static self) -> &'static [Version] {
        &self.catalog().releases
    }

    pub fn newest(&'static self) -> Release {
        self.nearest(self.versions()[self.versions().len() - 1])
    }

    /// The latest known release up to a version, or the oldest for one that is older still.
    pub fn nearest(&'static self, asked: Version) -> Release {
        let at = self.versions().partition_point(|version| *version <= asked).saturating_sub(1);
        Release { asked, is_preview: false, schema: self.catalog().schema(self, at) }
    }

    /// The release that stands for an installed or pinned version, however old or new that is.
    pub fn standing_for(&'static self, text: &str) -> Option<Release> {
        let WrittenVersion { numbers, is_final, .. } = WrittenVersion::parse(text)?;
        Some(Release { is_preview: !is_final, ..self.nearest(numbers) })
    }

    /// The release that a caller names. It must be a full version number, and not older than any known.
    pub fn release(&'static self, text: &str) -> Result<Release> {
        let known = self.versions();
        let range = || format!("{} to {}", known[0], known[known.len() - 1]);
        let cause = match WrittenVersion::parse(text).filter(|written| written.has_patch) {
            Some(WrittenVersion { numbers, is_final, .. }) if numbers >= known[0] => {
                return Ok(Release { is_preview: !is_final, ..self.nearest(numbers) });
            }
            Some(WrittenVersion { numbers, .. }) => {
                format!("{numbers} is older than the releases that trainconf knows, {}", range())
            }
            None => format!(
                "\"{}\" is not a full version number; patch releases differ, so name one of {}",
                brief(text),
                range()
            ),
        };
        Err(Error::config(self.package, cause))
    }

    /// As [`Library::release`], and the newest if none is named.
    pub fn release_or_newest(&'static self, text: Option<&str>) -> Result<Release> {
        text.map_or_else(|| Ok(self.newest()), |text| self.release(text))
    }

    /// The id of a dotted key that any release has.
    pub fn key_id(&'static self, dotted: &str) -> Option<KeyId> {
        self.catalog().ids.get(dotted).copied()
    }

    /// The first release that reads a dotted key, and the first later one that no longer does.
    pub fn lifetime(&'static self, dotted: &str) -> Option<(Version, Option<Version>)> {
        self.catalog().lifetime(dotted)
    }

    /// The releases in which the facts change of any key with this last name, or with a name that it shortens.
    pub fn boundaries(&'static self, name: &str) -> Vec<Version> {
        self.catalog().boundaries(name)
    }

    /// A table of the overlay, beside that of the keys.
    pub fn table(&'static self, name: &str) -> Option<&'static Map> {
        self.catalog().overlay.get(name)?.as_map()
    }

    /// The key that people mean by a dotted name that the library does not know. `Some(None)`: it has no such setting.
    pub fn meant(&'static self, dotted: &str) -> Option<Option<&'static str>> {
        self.table("meant")?.get(dotted).map(Value::as_text)
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.package)
    }
}

impl Release {
    /// Whether the schema is that of the very version asked for.
    pub fn is_known(&self) -> bool {
        self.asked == self.schema.version && !self.is_preview
    }

    /// Whether the version asked for came before every release that there is data for.
    pub fn is_older_than_known(&self) -> bool {
        self.asked < self.schema.version
    }

    /// This release, if it is known. Ids are permanent, so they cannot rest on a stand-in.
    pub fn exactly(self) -> Result<Self> {
        if self.is_known() {
            return Ok(self);
        }
        let (asked, nearest) = (self.asked, self.schema.version);
        let cause = if self.is_preview {
            format!(
                "ids need a final release, and a preview of {asked} may differ from it; name {nearest} instead"
            )
        } else {
            format!(
                "ids need a release that trainconf knows, and {asked} is not one; upgrade trainconf, or name {nearest}"
            )
        };
        Err(Error::config(self.schema.library.package, cause))
    }
}
