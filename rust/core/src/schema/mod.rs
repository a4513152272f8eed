//! What a library accepts, release by release, and a config bound to that.
//!
//! The facts are data: for each library a table generated from its releases, and an overlay of what their source
//! does not declare. Nothing here names a library.

mod bind;
mod catalog;
mod children;
mod class;
mod condition;
mod convert;
mod facts;
mod key;
mod library;
mod reads;
mod settings;

use std::sync::OnceLock;

use foldhash::HashMap;

pub use bind::Context;
pub use class::{Class, ClassFamily};
pub use condition::Condition;
pub use convert::{DTYPE_SPELLINGS, Problem, dtype_named, exported};
pub use facts::Facts;
pub use key::{
    Bound, Conversion, Effect, FilledBy, HostHandling, Key, KeyId, Refused, SectionFacts, Style, ValueType,
};
pub use library::{Library, Release};
pub use settings::{Entry, Settings, State, UnknownKey};

use crate::text::{Spelling, closest_spelling};
pub use crate::version::Version;

/// The keys and classes of one release of a library.
#[derive(Debug)]
pub struct Schema {
    pub library: &'static Library,
    pub version: Version,
    /// Every key of any release, by id. [`Key::exists`] tells whether this one has it.
    keys: Vec<Key>,
    /// By family. Each is short enough to scan.
    classes: [Vec<Class>; 5],
    /// The keys of any section under their last names and aliases. Only a config with an unknown key needs it.
    by_name: OnceLock<HashMap<&'static str, Vec<KeyId>>>,
}

impl Schema {
    /// The facts of a key in this release.
    #[inline]
    pub fn key(&self, id: KeyId) -> &Key {
        &self.keys[id.index()]
    }

    /// The keys that this release reads or refuses by name, the root aside.
    pub fn keys(&self) -> impl Iterator<Item = &Key> + Clone {
        self.keys.iter().skip(1).filter(|key| key.exists)
    }

    /// Those of [`Schema::keys`] that answer to a name in their own sections.
    pub fn keys_named(&self, name: &str) -> impl Iterator<Item = &Key> {
        let index = self.by_name.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::default();
            for key in self.keys() {
                for name in [key.name].into_iter().chain(key.alias) {
                    index.entry(name).or_default().push(key.id);
                }
            }
            index
        });
        index.get(name).into_iter().flatten().map(|id| self.key(*id))
    }

    /// The key of a section that a name most likely misspells. One that the release refuses is not proposed.
    pub fn closest_in(&self, section: &Key, name: &str) -> Option<&Key> {
        let spellings = section.section.spellings.get_or_init(|| {
            let keys = section.children().map(|id| self.key(id)).filter(|key| !key.removed);
            keys.flat_map(|key| [key.name].into_iter().chain(key.alias)).map(Spelling::of).collect()
        });
        Some(self.key(section.child(closest_spelling(name, spellings.iter().copied())?)?.0))
    }

    /// What a generated table beside that of the keys says of a name in this release.
    pub fn row(&self, table: &str, name: &str) -> Facts {
        Facts::of(self.library.catalog().generated.find([table, name]), self.version)
    }

    /// The names that such a table has in this release.
    pub fn names_in(&self, table: &str) -> impl Iterator<Item = &'static str> {
        let rows = self.library.catalog().generated.get(table).and_then(|rows| rows.as_map());
        rows.into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .filter(move |name| !self.row(table, name).is_empty())
    }

    /// The number of key ids, which is the same in every release.
    pub fn id_count(&self) -> usize {
        self.keys.len()
    }

    /// The key under a dotted name, aliases included, if this release has it.
    pub fn find(&self, dotted: &str) -> Option<&Key> {
        dotted
            .split(['.'])
            .try_fold(self.key(KeyId::ROOT), |section, name| Some(self.key(section.child(name)?.0)))
    }
}

/// Declares a constant id for each key that code refers to by name, and `NAMED`, the list for its [`Library`].
macro_rules! named_keys {
    ($($constant:ident = $path:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Order { ROOT, $($constant),* }
        pub const ROOT: $crate::schema::KeyId = $crate::schema::KeyId::numbered(Order::ROOT as u16);
        $(
            #[doc = concat!("The key \"", $path, "\".")]
            pub const $constant: $crate::schema::KeyId = $crate::schema::KeyId::numbered(Order::$constant as u16);
        )*
        pub const NAMED: &[&str] = &["", $($path),*];
    };
}
pub(crate) use named_keys;
