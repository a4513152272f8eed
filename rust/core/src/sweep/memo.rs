//! Remembers the results of one task by the positions of the axes that it reads.

use super::cursor::{AxisSet, Cursor};

/// No position has this key, since a grid has fewer than 2^63 points.
const VACANT: u64 = u64::MAX;

/// A cache for a task whose result depends only on the values that it reads.
///
/// Two points give the same result if they agree on every axis that the task read at one of them. So the key of a
/// result is the position on all axes that the task has ever read, and the cache is emptied when it reads another.
#[derive(Debug)]
pub(super) struct Memo<T> {
    /// The result at the last position.
    pub value: T,
    reads: AxisSet,
    /// A direct-mapped cache. Its length is a power of two, and it is empty before the first result.
    slots: Vec<(u64, T)>,
    most_slots: u64,
}

impl<T: Copy + Default> Memo<T> {
    pub fn new(most_slots: u64) -> Self {
        // Until the task has run, it may depend on any axis.
        Self { value: T::default(), reads: AxisSet::MAX, slots: Vec::new(), most_slots }
    }

    /// Whether the task may depend on one of these axes.
    #[inline]
    pub fn reads_any(&self, axes: AxisSet) -> bool {
        self.reads & axes != 0
    }

    /// Brings [`Memo::value`] up to date after these axes have moved. False if the task must run again.
    #[inline]
    pub fn look_up(&mut self, moved: AxisSet, cursor: &Cursor) -> bool {
        if !self.reads_any(moved) {
            return true;
        }
        let Some(last) = self.slots.len().checked_sub(1) else { return false };
        let key = cursor.key(self.reads);
        let (stored, value) = self.slots[key as usize & last];
        self.value = value;
        stored == key
    }

    /// Stores the result at the cursor, which came from reading these axes.
    pub fn store(&mut self, value: T, reads: AxisSet, cursor: &Cursor) {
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
