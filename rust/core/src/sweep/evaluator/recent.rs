//! The last few run ids, by what they were hashed from. Most duplicates stand close to the run that they repeat.

use crate::identity::{IdDigests, RunId};
use crate::sweep::cursor::{AxisSet, Cursor};

const SLOTS: usize = 64;

#[derive(Clone, Copy)]
struct Slot {
    digests: IdDigests,
    key: u64,
    id: RunId,
}

#[derive(Default)]
pub(super) struct RecentIds {
    /// The axes that the last step of an id has read beside the digests.
    reads: AxisSet,
    slots: Vec<Option<Slot>>,
}

impl RecentIds {
    #[inline]
    pub fn look_up(&self, digests: &IdDigests, cursor: &Cursor) -> Option<RunId> {
        let key = cursor.key(self.reads);
        let slot = self.slots.get(place(digests, key))?.as_ref()?;
        (slot.key == key && slot.digests == *digests).then_some(slot.id)
    }

    #[inline]
    pub fn store(&mut self, digests: IdDigests, id: RunId, reads: AxisSet, cursor: &Cursor) {
        if self.slots.is_empty() || reads & !self.reads != 0 {
            self.reads |= reads;
            self.slots = vec![None; SLOTS];
        }
        let key = cursor.key(self.reads);
        self.slots[place(&digests, key)] = Some(Slot { digests, key, id });
    }
}

#[inline]
fn place(digests: &IdDigests, key: u64) -> usize {
    digests.iter().fold(key as usize, |place, digest| place ^ usize::from(digest[0])) % SLOTS
}
