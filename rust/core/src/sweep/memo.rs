//! Remembers the results of one task by the positions of the dials that it reads.

use super::cursor::{Cursor, Dials};

/// No position has this key, since a grid has fewer than 2^63 points.
const VACANT: u64 = u64::MAX;

/// The results of a task that is a pure function of what it reads.
///
/// Two points that agree on every dial that the task read at one of them give the same result. So the results
/// are filed under all dials that it has ever read, and are forgotten when it reads a further one.
#[derive(Debug)]
pub(super) struct Memo<T> {
    /// The result at the last position.
    pub value: T,
    reads: Dials,
    /// A direct-mapped cache. Its length is a power of two, and it is empty before the first result.
    slots: Vec<(u64, T)>,
    most_slots: u64,
}

impl<T: Copy + Default> Memo<T> {
    pub fn new(most_slots: u64) -> Self {
        // Until it has run, any move concerns it.
        Self { value: T::default(), reads: Dials::MAX, slots: Vec::new(), most_slots }
    }

    /// Whether the task may depend on one of these dials.
    #[inline]
    pub fn reads_any(&self, dials: Dials) -> bool {
        self.reads & dials != 0
    }

    /// Brings [`Memo::value`] up to date after these dials have moved, if that needs no new result.
    #[inline]
    pub fn recall(&mut self, moved: Dials, cursor: &Cursor) -> bool {
        if !self.reads_any(moved) {
            return true;
        }
        let Some(last) = self.slots.len().checked_sub(1) else { return false };
        let key = cursor.key(self.reads);
        let (filed, value) = self.slots[key as usize & last];
        self.value = value;
        filed == key
    }

    /// Files the result at the cursor, which came from reading these dials.
    pub fn file(&mut self, value: T, reads: Dials, cursor: &Cursor) {
        if self.slots.is_empty() || reads & !self.reads != 0 {
            self.reads = if self.slots.is_empty() { reads } else { reads | self.reads };
            let size = cursor.combinations(self.reads).min(self.most_slots).next_power_of_two();
            self.slots = vec![(VACANT, value); size as usize];
        }
        let (key, last) = (cursor.key(self.reads), self.slots.len() - 1);
        self.slots[key as usize & last] = (key, value);
        self.value = value;
    }
}
