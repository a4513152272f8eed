//! Progress reports, which are also the caller's chance to stop long work.

use std::time::{Duration, Instant};

use crate::error::Result;

/// The time between two reports.
pub(super) const PERIOD: Duration = Duration::from_millis(50);

/// Calls back on the calling thread, about twenty times a second. An `Err` from the callback stops the work.
pub struct Watch<'a> {
    report: Box<dyn FnMut(u64, u64) -> Result<()> + 'a>,
    last: Instant,
}

impl<'a> Watch<'a> {
    /// `report` is given the amount done and the total.
    pub fn new(report: impl FnMut(u64, u64) -> Result<()> + 'a) -> Self {
        Self { report: Box::new(report), last: Instant::now() }
    }

    /// Reports to nobody.
    pub fn none() -> Self {
        Self::new(|_, _| Ok(()))
    }

    pub(super) fn tick(&mut self, done: u64, total: u64) -> Result<()> {
        if self.last.elapsed() >= PERIOD {
            (self.report)(done, total)?;
            self.last = Instant::now();
        }
        Ok(())
    }
}
