//! Records which values a piece of work has read.
//!
//! A sweep gives each value a *mark*, the bit of the axis that sets it, and then repeats only the work that read
//! an axis which has moved. Every accessor of [`Settings`] records the mark of what it returns.

use super::{Entry, Settings, State};
use crate::value::Value;

impl<C> Settings<C> {
    /// Marks an entry, so that reading it shows in [`Settings::take_marks_read`].
    pub fn mark(&mut self, index: usize, mark: u64) {
        self.entries[index].mark |= mark;
    }

    /// Marks what becomes of an entry, but not what is written there.
    pub fn mark_filled(&mut self, index: usize, mark: u64) {
        self.entries[index].fill_mark |= mark;
    }

    /// The entries with a bad value. This counts as a read of the context alone, so a sweep that calls it must give
    /// the context the mark of every axis that holds a bad value.
    pub(crate) fn bad_entries(&self) -> impl Iterator<Item = &Entry> {
        self.record_read(self.context_mark);
        self.entries.iter().filter(|entry| matches!(entry.state, State::Bad(_)))
    }

    /// Gives an unknown key another value. Reads of it are not recorded.
    pub(crate) fn replace_unknown(&mut self, index: usize, value: &Value) {
        self.unknown_keys[index].value = value.clone();
    }

    /// Marks what [`Settings::varying_context`] gives.
    pub fn mark_context(&mut self, mark: u64) {
        self.context_mark = mark;
    }

    /// The marks of everything read since the last call.
    #[inline]
    pub fn take_marks_read(&self) -> u64 {
        self.marks_read.take()
    }

    /// The context, for the part of it that no sweep changes. Only a library's own accessors may call this.
    #[inline]
    pub(crate) fn fixed_context(&self) -> &C {
        &self.context
    }

    /// The context, for the part of it that a sweep can change.
    #[inline]
    pub(crate) fn varying_context(&self) -> &C {
        self.record_read(self.context_mark);
        &self.context
    }

    pub(crate) fn context_mut(&mut self) -> &mut C {
        &mut self.context
    }

    #[inline]
    pub(super) fn record_read(&self, mark: u64) {
        self.marks_read.set(self.marks_read.get() | mark);
    }
}
