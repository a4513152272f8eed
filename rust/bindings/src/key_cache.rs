//! Keys that have been converted before. Making a key's text is the dearest step of reading a dict, and a
//! program uses the same few key objects over and over.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use pyo3::types::PyString;
use trainconf::value::Text;

const SLOTS: usize = 4096;

/// A longer key is not kept, so the cache holds at most a few hundred KiB.
const LONGEST: usize = 64;

/// Each slot owns its Python string, so that no other string can come to have that address.
type Slots = [Option<(Py<PyString>, Text)>; SLOTS];

static SHARED: Mutex<Slots> = Mutex::new([const { None }; SLOTS]);

/// The cache for one conversion. It never waits: while another conversion has the cache, this one goes without.
pub struct KeyCache(Option<MutexGuard<'static, Slots>>);

impl Default for KeyCache {
    fn default() -> Self {
        Self(SHARED.try_lock().ok())
    }
}

#[inline]
fn slot_of(key: &Bound<'_, PyString>) -> usize {
    // Strings lie at regular strides, so the low bits alone would crowd a few slots.
    ((key.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

impl KeyCache {
    #[inline]
    pub fn get(&self, key: &Bound<'_, PyString>) -> Option<&Text> {
        self.0.as_ref()?[slot_of(key)].as_ref().filter(|(held, _)| held.is(key)).map(|(_, text)| text)
    }

    /// The key must be an exact `str`, whose release runs no Python code.
    pub fn put(&mut self, key: &Bound<'_, PyString>, text: &Text) {
        if let Some(slots) = self.0.as_mut().filter(|_| text.len() <= LONGEST) {
            slots[slot_of(key)] = Some((key.clone().unbind(), text.clone()));
        }
    }
}
