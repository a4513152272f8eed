//! A position in a grid, which tells which axes change from one point to the next.

use super::{Axis, Sweep};

/// A set of axes. Only an axis with more than one value has a bit, and a grid below 2^63 points has at most 62.
pub(super) type AxisSet = u64;

#[derive(Debug)]
pub(super) struct Cursor {
    /// For each bit of an [`AxisSet`], the axis that it stands for. `sizes` and `at` are in the same order.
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

    /// Goes to an index of the whole grid, and returns the axes that moved.
    #[inline]
    pub fn go_to(&mut self, index: u64) -> AxisSet {
        let is_next = index == self.index + 1;
        self.index = index;
        let (mut moved, mut rest) = (0, index);
        for (bit, (at, size)) in self.at.iter_mut().zip(&self.sizes).enumerate().rev() {
            if is_next {
                moved |= 1 << bit;
                *at += 1;
                if *at < *size {
                    break;
                }
                *at = 0;
            } else {
                let position = (rest % u64::from(*size)) as u32;
                rest /= u64::from(*size);
                moved |= u64::from(position != *at) << bit;
                *at = position;
            }
        }
        moved
    }

    /// The axis that moves at every step.
    #[inline]
    pub fn fastest(&self) -> AxisSet {
        (1 << self.sizes.len()) >> 1
    }

    #[inline]
    pub fn at(&self, bit: usize) -> usize {
        self.at[bit % 64] as usize
    }

    /// A number that tells apart the positions of these axes, and is below [`Cursor::combinations`].
    #[inline]
    pub fn key(&self, axes: AxisSet) -> u64 {
        each(axes).fold(0, |key, bit| key * u64::from(self.sizes[bit]) + self.at(bit) as u64)
    }

    pub fn combinations(&self, axes: AxisSet) -> u64 {
        each(axes).map(|bit| u64::from(self.sizes[bit])).product()
    }

    /// The position on every axis, including those with one value.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.axis_count];
        self.axes.iter().enumerate().for_each(|(bit, axis)| positions[*axis] = self.at(bit));
        positions
    }

    /// Each axis that has more than one value, with its bit.
    pub fn varying_axes<'a>(&self, sweep: &'a Sweep) -> impl Iterator<Item = (usize, &'a Axis)> {
        self.axes.iter().map(|axis| &sweep.axes()[*axis]).enumerate()
    }

    pub fn axes_where(&self, sweep: &Sweep, wanted: impl Fn(&Axis) -> bool) -> AxisSet {
        self.varying_axes(sweep).filter(|(_, axis)| wanted(axis)).map(|(bit, _)| 1 << bit).sum()
    }
}

#[inline]
fn each(mut axes: AxisSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (axes != 0).then(|| axes.trailing_zeros() as usize);
        axes &= axes.wrapping_sub(1);
        bit
    })
}
