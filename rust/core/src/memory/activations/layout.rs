//! The sizes and strides of a tensor. They decide whether a reshape is a view or a copy.

use std::ops::{Div, Mul};
use std::rc::Rc;

use smallvec::SmallVec;

/// A number that may be a multiple of the micro batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub each: f64,
    pub is_per_sample: bool,
}

impl Count {
    pub const ONE: Self = Self::of(1.0);

    pub const fn of(each: f64) -> Self {
        Self { each, is_per_sample: false }
    }

    /// Its value for two samples. Every larger micro batch has the same layouts.
    pub fn typical(self) -> f64 {
        if self.is_per_sample { 2.0 * self.each } else { self.each }
    }
}

impl Mul for Count {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { each: self.each * other.each, is_per_sample: self.is_per_sample || other.is_per_sample }
    }
}

impl Div for Count {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let each = if other.each == 0.0 { 0.0 } else { self.each / other.each };
        Self { each, is_per_sample: self.is_per_sample && !other.is_per_sample }
    }
}

pub type Sizes = SmallVec<[Count; 6]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub size: Count,
    pub stride: f64,
}

/// A clone shares the axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    axes: Rc<[Axis]>,
    count: Count,
    is_contiguous: bool,
}

impl Layout {
    pub fn new(axes: Rc<[Axis]>) -> Self {
        let mut expected = 1.0;
        let is_contiguous = axes.iter().rev().filter(|axis| axis.size != Count::ONE).all(|axis| {
            let fits = axis.stride == expected;
            expected *= axis.size.typical();
            fits
        });
        Self { count: axes.iter().fold(Count::ONE, |count, axis| count * axis.size), is_contiguous, axes }
    }

    pub fn contiguous(sizes: impl IntoIterator<Item = Count>) -> Self {
        let mut axes: Rc<[_]> = sizes.into_iter().map(|size| Axis { size, stride: 0.0 }).collect();
        let order = (0..axes.len()).rev();
        pack(Rc::make_mut(&mut axes), order);
        Self {
            count: axes.iter().fold(Count::ONE, |count, axis| count * axis.size),
            is_contiguous: true,
            axes,
        }
    }

    pub fn changed(&self, change: impl FnOnce(&mut [Axis])) -> Self {
        let mut axes = Rc::from(self.axes());
        change(Rc::make_mut(&mut axes));
        Self::new(axes)
    }

    /// With another size of the last axis, and the same strides.
    pub fn with_last(&self, size: Count) -> Option<Self> {
        let last = self.axes.len().checked_sub(1)?;
        Some(self.changed(|axes| axes[last].size = size))
    }

    /// What an operator on single elements gives: the broadcast sizes, in the order that its operands have.
    pub fn following(operands: &[&Self]) -> Self {
        let are_contiguous = operands.iter().all(|operand| operand.is_contiguous);
        let is_widest = |widest: &&&Self| operands.iter().all(|operand| operand.broadcasts_to(widest));
        if are_contiguous && let Some(widest) = operands.iter().find(is_widest) {
            return (*widest).clone();
        }
        let rank = operands.iter().map(|operand| operand.axes.len()).max().unwrap_or(0);
        let axis = |operand: &Self, at: usize| {
            (at + operand.axes.len()).checked_sub(rank).map(|at| operand.axes[at])
        };
        let size = |at| {
            let mut sizes = operands.iter().filter_map(|operand| Some(axis(operand, at)?.size));
            sizes.find(|size| *size != Count::ONE).unwrap_or(Count::ONE)
        };
        let layout = Self::contiguous((0..rank).map(size));
        if are_contiguous {
            return layout;
        }
        // The first operand that has both axes decides which is inside, as in torch's TensorIterator.
        let is_outside = |a: usize, b: usize| {
            operands.iter().find_map(|operand| {
                let stride =
                    |at| axis(operand, at).filter(|axis| axis.size != Count::ONE && axis.stride > 0.0);
                Some(stride(a)?.stride > stride(b)?.stride)
            })
        };
        let mut order: SmallVec<[_; 6]> = (0..rank).rev().collect();
        for next in 1..rank {
            let mut place = next;
            for inner in (0..next).rev() {
                match is_outside(order[inner], order[place]) {
                    Some(true) => {
                        order.swap(inner, place);
                        place = inner;
                    }
                    Some(false) => break,
                    None => {}
                }
            }
        }
        layout.changed(|axes| pack(axes, order))
    }

    fn broadcasts_to(&self, other: &Self) -> bool {
        let mut pairs = self.sizes().rev().zip(other.sizes().rev());
        Rc::ptr_eq(&self.axes, &other.axes)
            || self.axes.len() <= other.axes.len()
                && pairs.all(|(own, other)| own == other || own == Count::ONE)
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn sizes(&self) -> impl DoubleEndedIterator<Item = Count> + Clone {
        self.axes.iter().map(|axis| axis.size)
    }

    pub fn count(&self) -> Count {
        self.count
    }

    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous
    }

    /// The place of a dimension as Python counts it, from the end if it is negative.
    pub fn place(&self, dimension: f64) -> Option<usize> {
        place(dimension, self.axes.len())
    }

    /// The same elements with other sizes, if that needs no copy. Axes can merge only where no gap lies between them.
    pub fn viewed(&self, sizes: &[Count]) -> Option<Self> {
        let viewed = Self::contiguous(sizes.iter().copied());
        if self.is_contiguous() {
            return Some(viewed);
        }
        let mut axes = viewed.axes;
        let mut old = self.axes.iter().rev().filter(|axis| axis.size != Count::ONE).peekable();
        let (mut left, mut stride) = (1.0, 1.0);
        for axis in Rc::make_mut(&mut axes).iter_mut().rev().filter(|axis| axis.size != Count::ONE) {
            if left <= 1.0 {
                let first = old.next()?;
                (left, stride) = (first.size.typical(), first.stride);
                while let Some(next) = old.next_if(|next| next.stride == stride * left) {
                    left *= next.size.typical();
                }
            }
            let size = axis.size.typical();
            if left % size != 0.0 {
                return None;
            }
            axis.stride = stride;
            (left, stride) = (left / size, stride * size);
        }
        Some(Self::new(axes))
    }
}

/// Lays the axes out without gaps, the innermost first.
fn pack(axes: &mut [Axis], order: impl IntoIterator<Item = usize>) {
    let mut stride = 1.0;
    for at in order {
        axes[at].stride = stride;
        stride *= axes[at].size.typical();
    }
}

pub fn place(index: f64, length: usize) -> Option<usize> {
    let place = if index < 0.0 { index + length as f64 } else { index };
    (0.0..length as f64).contains(&place).then_some(place as usize)
}
