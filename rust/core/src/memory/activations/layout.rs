//! The sizes and strides of a tensor. They decide whether a reshape is a view or a copy.

use std::ops::{Div, Mul};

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

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub size: Count,
    pub stride: f64,
}

#[derive(Clone, Debug)]
pub struct Layout(pub Vec<Axis>);

impl Layout {
    pub fn contiguous(sizes: impl IntoIterator<Item = Count>) -> Self {
        let mut layout = Self(sizes.into_iter().map(|size| Axis { size, stride: 0.0 }).collect());
        layout.pack((0..layout.0.len()).rev());
        layout
    }

    /// What an operator on single elements gives: the broadcast sizes, in the order that its operands have.
    pub fn following(operands: &[&Self]) -> Self {
        if operands.iter().all(|operand| operand.is_contiguous() && operand.sizes().eq(operands[0].sizes())) {
            return operands[0].clone();
        }
        let rank = operands.iter().map(|operand| operand.0.len()).max().unwrap_or(0);
        let axis =
            |operand: &Self, at: usize| (at + operand.0.len()).checked_sub(rank).map(|at| operand.0[at]);
        let size = |at| {
            let mut sizes = operands.iter().filter_map(|operand| Some(axis(operand, at)?.size));
            sizes.find(|size| *size != Count::ONE).unwrap_or(Count::ONE)
        };
        let mut layout = Self::contiguous((0..rank).map(size));
        if operands.iter().all(|operand| operand.is_contiguous()) {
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
        let mut order: Vec<_> = (0..rank).rev().collect();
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
        layout.pack(order);
        layout
    }

    /// Lays the axes out without gaps, the innermost first.
    fn pack(&mut self, order: impl IntoIterator<Item = usize>) {
        let mut stride = 1.0;
        for at in order {
            self.0[at].stride = stride;
            stride *= self.0[at].size.typical();
        }
    }

    pub fn sizes(&self) -> impl DoubleEndedIterator<Item = Count> + Clone {
        self.0.iter().map(|axis| axis.size)
    }

    pub fn count(&self) -> Count {
        self.sizes().fold(Count::ONE, Count::mul)
    }

    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1.0;
        self.0.iter().rev().filter(|axis| axis.size != Count::ONE).all(|axis| {
            let fits = axis.stride == expected;
            expected *= axis.size.typical();
            fits
        })
    }

    /// The place of a dimension as Python counts it, from the end if it is negative.
    pub fn place(&self, dimension: f64) -> Option<usize> {
        place(dimension, self.0.len())
    }

    /// The same elements with other sizes, if that needs no copy. Axes can merge only where no gap lies between them.
    pub fn viewed(&self, sizes: &[Count]) -> Option<Self> {
        let mut viewed = Self::contiguous(sizes.iter().copied());
        if self.is_contiguous() {
            return Some(viewed);
        }
        let mut old = self.0.iter().rev().filter(|axis| axis.size != Count::ONE).peekable();
        let (mut left, mut stride) = (1.0, 1.0);
        for axis in viewed.0.iter_mut().rev().filter(|axis| axis.size != Count::ONE) {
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
        Some(viewed)
    }
}

pub fn place(index: f64, length: usize) -> Option<usize> {
    let place = if index < 0.0 { index + length as f64 } else { index };
    (0.0..length as f64).contains(&place).then_some(place as usize)
}
