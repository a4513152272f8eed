//! An odometer over a grid.

use super::{Axis, Sweep};

/// A set of dials, one bit for each.
pub(super) type Dials = u64;

/// A position in a grid. Each axis with more than one value is a *dial*; a grid below 2^63 points has at most 62.
#[derive(Debug)]
pub(super) struct Cursor {
    /// The axis of each dial.
    axes: Vec<usize>,
    sizes: Vec<u32>,
    at: [u32; 64],
    index: u64,
    axis_count: usize,
}

impl Cursor {
    pub fn new(sweep: &Sweep) -> Self {
        let all = sweep.axes();
        let axes: Vec<usize> = (0..all.len()).filter(|axis| all[*axis].size() > 1).collect();
        let sizes = axes.iter().map(|axis| all[*axis].size() as u32).collect();
        Self { axes, sizes, at: [0; 64], index: 0, axis_count: all.len() }
    }

    /// Goes to an index of the whole grid, and returns the dials that moved.
    #[inline]
    pub fn go_to(&mut self, index: u64) -> Dials {
        let is_next = index == self.index + 1;
        self.index = index;
        let (mut moved, mut rest) = (0, index);
        for (dial, (at, size)) in self.at.iter_mut().zip(&self.sizes).enumerate().rev() {
            if is_next {
                moved |= 1 << dial;
                *at += 1;
                if *at < *size {
                    break;
                }
                *at = 0;
            } else {
                let position = (rest % u64::from(*size)) as u32;
                rest /= u64::from(*size);
                moved |= u64::from(position != *at) << dial;
                *at = position;
            }
        }
        moved
    }

    /// The dial that moves at every step.
    #[inline]
    pub fn fastest(&self) -> Dials {
        (1 << self.sizes.len()) >> 1
    }

    #[inline]
    pub fn at(&self, dial: usize) -> usize {
        self.at[dial % 64] as usize
    }

    /// A number that tells apart the positions of these dials, and is below [`Cursor::combinations`].
    #[inline]
    pub fn key(&self, dials: Dials) -> u64 {
        each(dials).fold(0, |key, dial| key * u64::from(self.sizes[dial]) + self.at(dial) as u64)
    }

    pub fn combinations(&self, dials: Dials) -> u64 {
        each(dials).map(|dial| u64::from(self.sizes[dial])).product()
    }

    /// The position on every axis, dial or not.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.axis_count];
        self.axes.iter().enumerate().for_each(|(dial, axis)| positions[*axis] = self.at(dial));
        positions
    }

    /// Each dial with its axis.
    pub fn dials<'a>(&self, sweep: &'a Sweep) -> impl Iterator<Item = (usize, &'a Axis)> {
        self.axes.iter().map(|axis| &sweep.axes()[*axis]).enumerate()
    }

    pub fn dials_where(&self, sweep: &Sweep, wanted: impl Fn(&Axis) -> bool) -> Dials {
        self.dials(sweep).filter(|(_, axis)| wanted(axis)).map(|(dial, _)| 1 << dial).sum()
    }
}

#[inline]
fn each(mut dials: Dials) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let dial = (dials != 0).then(|| dials.trailing_zeros() as usize);
        dials &= dials.wrapping_sub(1);
        dial
    })
}
