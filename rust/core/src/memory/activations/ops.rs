//! What each PyTorch operator allocates and saves.
//!
//! Operands are taken by value, so a temporary goes when Python would drop it. Clone one that Python names.

use std::ops::{Add, Mul};

use super::heap::Size;
use super::tape::Gradient::{self, Fresh, Shared, Through};
use super::tape::{Extent, Tensor};

pub const FP32: f64 = 4.0;

impl Tensor {
    pub fn count(&self) -> Size {
        self.extent.count
    }

    pub fn width(&self) -> f64 {
        self.extent.width
    }

    /// The extent of `count` elements of this tensor's type.
    pub fn like(&self, count: Size) -> Extent {
        Extent { count, ..self.extent }
    }

    /// This tensor's extent, in the wider of its dtype and the other's.
    fn promoted(&self, other: &Self) -> Extent {
        Extent { width: self.width().max(other.width()), ..self.extent }
    }

    /// The gradient that an output passes on to this tensor: its own, unless that must be cast.
    fn passed(&self, output: Extent) -> Gradient {
        if self.width() == output.width { Shared } else { Fresh }
    }

    pub fn cast(self, width: f64) -> Self {
        if width == self.width() {
            return self;
        }
        self.tape().apply(Extent { width, ..self.extent }, &[(&self, Fresh)], &[])
    }

    /// A contiguous copy, or a sum with a number.
    pub fn copy(self) -> Self {
        self.tape().apply(self.extent, &[(&self, Shared)], &[])
    }

    pub fn copy_if(self, condition: bool) -> Self {
        if condition { self.copy() } else { self }
    }

    /// A product with a number.
    pub fn scale(self) -> Self {
        self.tape().apply(self.extent, &[(&self, Fresh)], &[])
    }

    /// A tensor of another size whose gradient needs nothing saved: a mean, a repetition.
    pub fn resize(self, count: Size) -> Self {
        self.tape().apply(self.like(count), &[(&self, Fresh)], &[])
    }

    pub fn pow(self) -> Self {
        self.tape().apply(self.extent, &[(&self, Through(self.extent.bytes() * 2.0))], &[&self])
    }

    /// One kernel that saves its input: SiLU, GELU.
    pub fn map_saving_input(self) -> Self {
        self.tape().apply(self.extent, &[(&self, Fresh)], &[&self])
    }

    /// One kernel that saves its output: tanh, ReLU.
    pub fn map_saving_output(self) -> Self {
        let output = self.tape().apply(self.extent, &[(&self, Fresh)], &[]);
        self.tape().also_save(&output, &[&output]);
        output
    }

    /// CUDA's backward pass first multiplies the gradient by the output (aten/src/ATen/native/cuda/SoftMax.cu).
    pub fn softmax(self) -> Self {
        let output = self.tape().apply(self.extent, &[(&self, Through(self.extent.bytes()))], &[]);
        self.tape().also_save(&output, &[&output]);
        output
    }

    /// A matrix product with `count` elements.
    pub fn matmul(self, other: Self, count: Size) -> Self {
        self.tape().apply(
            self.like(count),
            &[(&self, Fresh), (&other, Fresh)],
            saved_by_product(&[&self, &other]),
        )
    }
}

/// Each factor is saved for the other's gradient.
fn saved_by_product<'a>(factors: &'a [&'a Tensor; 2]) -> &'a [&'a Tensor] {
    match factors.map(Tensor::needs_gradient) {
        [true, true] => factors,
        [true, false] => &factors[1..],
        [false, true] => &factors[..1],
        [false, false] => &[],
    }
}

/// The right operand may be broadcast.
impl Mul for Tensor {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let gradient = if other.count() == self.count() { Fresh } else { Through(self.extent.bytes()) };
        self.tape().apply(
            self.promoted(&other),
            &[(&self, Fresh), (&other, gradient)],
            saved_by_product(&[&self, &other]),
        )
    }
}

/// The right operand may be broadcast.
impl Add for Tensor {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let extent = self.promoted(&other);
        let gradient = if other.count() == self.count() { other.passed(extent) } else { Fresh };
        self.tape().apply(extent, &[(&self, self.passed(extent)), (&other, gradient)], &[])
    }
}
