//! The keys of one section, by name.
//!
//! Looking names up is a large part of binding a config, and most of its time is spent waiting for memory. A general
//! hash table waits three times: for its index, its entry and the name's text. Here one slot holds all of that.

use super::KeyId;

#[derive(Debug, Default)]
pub struct Children {
    /// At most half full. A name lies at the place of its hash, or else in the next free slot.
    slots: Vec<Option<Slot>>,
    /// The names and aliases, as they were added.
    names: Vec<&'static str>,
    ids: Vec<KeyId>,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Slot {
    words: [u64; 3],
    length: u16,
    /// Its place in [`Children::names`].
    name: u16,
    id: KeyId,
    is_alias: bool,
}

/// With its length, the [`words`] of a name up to this long are all of it.
const WHOLLY_IN_WORDS: usize = 24;

/// The first, the second and the last eight bytes. Those of a shorter name are packed into one number.
#[inline]
fn words(name: &str) -> [u64; 3] {
    let bytes = name.as_bytes();
    let word = |part: Option<&[u8; 8]>| part.map_or(0, |part| u64::from_le_bytes(*part));
    match bytes.split_first_chunk() {
        Some((first, rest)) => [word(Some(first)), word(rest.first_chunk()), word(bytes.last_chunk())],
        None => [bytes.iter().fold(0, |packed, byte| packed << 8 | u64::from(*byte)), 0, 0],
    }
}

impl Children {
    pub fn add(&mut self, id: KeyId, name: &'static str, alias: Option<&'static str>) {
        if self.slots.len() < 2 * (self.names.len() + 2) {
            let larger = vec![None; (2 * self.slots.len()).max(8)];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
                self.put(slot);
            }
        }
        for (text, is_alias) in [(name, false)].into_iter().chain(alias.map(|alias| (alias, true))) {
            self.names.push(text);
            let (length, name) = (text.len() as u16, self.names.len() as u16 - 1);
            self.put(Slot { words: words(text), length, name, id, is_alias });
        }
    }

    fn put(&mut self, slot: Slot) {
        let place = self.place_of(self.names[usize::from(slot.name)]);
        self.slots[place] = Some(slot);
    }

    /// Ends the adding.
    pub fn put_in_order(&mut self) {
        self.ids = self.slots.iter().flatten().filter(|slot| !slot.is_alias).map(|slot| slot.id).collect();
        self.ids.sort_unstable();
    }

    /// The slot that has the name, or else the one that would get it.
    #[inline(always)]
    fn place_of(&self, name: &str) -> usize {
        let (words, last) = (words(name), self.slots.len().saturating_sub(1));
        let hash = (words[0] ^ words[1].rotate_left(21) ^ words[2].rotate_left(42))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let is_it = |slot: &Slot| {
            slot.words.iter().zip(words).all(|(own, word)| *own == word)
                && usize::from(slot.length) == name.len()
                && (name.len() <= WHOLLY_IN_WORDS || self.names[usize::from(slot.name)] == name)
        };
        let mut place = (hash >> 48) as usize & last;
        while self.slots.get(place).is_some_and(|slot| slot.as_ref().is_some_and(|slot| !is_it(slot))) {
            place = (place + 1) & last;
        }
        place
    }

    /// The key of a name, and whether that is its alias.
    #[inline]
    pub fn get(&self, name: &str) -> Option<(KeyId, bool)> {
        self.slots.get(self.place_of(name))?.as_ref().map(|slot| (slot.id, slot.is_alias))
    }

    pub fn ids(&self) -> &[KeyId] {
        &self.ids
    }
}

#[cfg(test)]
mod tests {
    use super::{Children, KeyId};

    #[test]
    fn names_that_differ_in_any_one_place_are_told_apart() {
        let mut names = Vec::new();
        for length in 0..50 {
            let name = "a".repeat(length);
            names.extend((0..length).map(|at| format!("{}b{}", &name[..at], &name[at + 1..])));
            names.extend([format!("\0{name}"), name]);
        }
        let mut children = Children::default();
        for (name, number) in names.iter().zip(0..) {
            assert_eq!(children.get(name), None, "{name:?}");
            children.add(KeyId::numbered(number), name.clone().leak(), None);
        }
        for (name, number) in names.iter().zip(0..) {
            assert_eq!(children.get(name), Some((KeyId::numbered(number), false)), "{name:?}");
        }
    }
}
