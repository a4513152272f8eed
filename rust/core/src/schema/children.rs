//! The keys of one section, by name.
//!
//! Looking names up is a large part of binding a config. A name is therefore known by its length and its two ends,
//! which for most names is all of it, and only the middle of a long one is compared.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use super::KeyId;

#[derive(Debug, Default)]
pub struct Children {
    /// Each key under its name and its alias, with whether it is the alias.
    by_name: HashMap<Name<'static>, (KeyId, bool)>,
    ids: Vec<KeyId>,
}

#[derive(Debug, Eq)]
struct Name<'a> {
    /// The first and the last eight bytes. Those of a shorter name are packed into one number.
    ends: [u64; 2],
    text: &'a [u8],
}

impl<'a> Name<'a> {
    #[inline]
    fn new(text: &'a str) -> Self {
        let text = text.as_bytes();
        let ends = match (text.first_chunk(), text.last_chunk()) {
            (Some(first), Some(last)) => [u64::from_le_bytes(*first), u64::from_le_bytes(*last)],
            _ => [text.iter().fold(0, |packed, byte| packed << 8 | u64::from(*byte)), 0],
        };
        Self { ends, text }
    }
}

impl PartialEq for Name<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let length = self.text.len();
        let word_at = |name: &Self, at: usize| name.text[at..].first_chunk::<8>().copied();
        length == other.text.len()
            && self.ends == other.ends
            && (8..length.saturating_sub(8)).step_by(8).all(|at| word_at(self, at) == word_at(other, at))
    }
}

impl Hash for Name<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.ends[0] ^ self.text.len() as u64);
        hasher.write_u64(self.ends[1]);
    }
}

impl Children {
    pub fn add(&mut self, id: KeyId, name: &'static str, alias: Option<&'static str>) {
        self.by_name.insert(Name::new(name), (id, false));
        self.by_name.extend(alias.map(|alias| (Name::new(alias), (id, true))));
    }

    /// Ends the adding.
    pub fn put_in_order(&mut self) {
        self.ids = self.by_name.values().filter(|(_, is_alias)| !is_alias).map(|(id, _)| *id).collect();
        self.ids.sort_unstable();
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<(KeyId, bool)> {
        let by_name: &HashMap<Name<'_>, _> = &self.by_name;
        by_name.get(&Name::new(name)).copied()
    }

    pub fn ids(&self) -> &[KeyId] {
        &self.ids
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn names_that_differ_in_any_one_place_are_not_equal() {
        for length in 0..50 {
            let name = "a".repeat(length);
            assert_eq!(Name::new(&name), Name::new(&name.clone()));
            assert_ne!(Name::new(&name), Name::new(&format!("\0{name}")));
            for at in 0..length {
                assert_ne!(Name::new(&name), Name::new(&format!("{}b{}", &name[..at], &name[at + 1..])));
            }
        }
    }
}
