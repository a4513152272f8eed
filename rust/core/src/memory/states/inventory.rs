//! A model's parameters, summed up by how they are stored.

use std::iter::Sum;
use std::ops::{Add, Mul};

use super::{Dtypes, FP32};
use crate::memory::model::{Parameters, TensorKind, Tensors};
use crate::training::Quantization;

/// bitsandbytes keeps a scale for each block of 4-bit weights. Double quantization does the same to the scales.
const WEIGHT_BLOCK: f64 = 64.0;
const SCALE_BLOCK: f64 = 256.0;
/// Each tensor also has the table of the values that 4 bits stand for, and one for its 8-bit scales.
const TABLE: f64 = 16.0 * FP32;
const SCALE_TABLE: f64 = 256.0 * FP32;

/// Some of a model's parameters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part {
    /// Counts of elements, without the quantized ones.
    pub trained: f64,
    pub frozen: f64,
    /// The bytes of the quantized weights, and of their scales, which nothing shards or offloads.
    pub packed: f64,
    pub scales: f64,
}

impl Part {
    pub fn whole(parameters: &Parameters, quantization: Option<Quantization>) -> Self {
        match parameters.tensors.as_slice() {
            [] => Self { trained: parameters.trainable as f64, ..Self::default() },
            tensors => tensors.iter().map(|each| Self::of(each, quantization)).sum(),
        }
    }

    pub fn of(tensors: &Tensors, quantization: Option<Quantization>) -> Self {
        let (size, none) = (tensors.size as f64, Self::default());
        let blocks = size / WEIGHT_BLOCK;
        let one = match quantization.filter(|_| tensors.kind == TensorKind::Linear) {
            None if tensors.is_trained => Self { trained: size, ..none },
            None => Self { frozen: size, ..none },
            Some(Quantization::Int8) => Self { packed: size, scales: FP32 * tensors.rows as f64, ..none },
            Some(Quantization::Nf4 | Quantization::Fp4) => {
                Self { packed: size / 2.0, scales: FP32 * blocks + TABLE, ..none }
            }
            Some(Quantization::Nf4Double | Quantization::Fp4Double) => Self {
                packed: size / 2.0,
                scales: blocks + FP32 * blocks / SCALE_BLOCK + TABLE + SCALE_TABLE,
                ..none
            },
        };
        one * tensors.copies as f64
    }

    /// The bytes of the weights as they are stored, without the scales.
    pub fn stored(self, dtypes: &Dtypes) -> f64 {
        self.trained * dtypes.trained + self.frozen * dtypes.frozen + self.packed
    }

    /// The same as the passes see them.
    pub fn in_use(self, dtypes: &Dtypes) -> f64 {
        self.trained * dtypes.trained_in_use + self.frozen * dtypes.frozen_in_use + self.packed
    }
}

impl Add for Part {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            trained: self.trained + other.trained,
            frozen: self.frozen + other.frozen,
            packed: self.packed + other.packed,
            scales: self.scales + other.scales,
        }
    }
}

impl Mul<f64> for Part {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        let [trained, frozen, packed, scales] =
            [self.trained, self.frozen, self.packed, self.scales].map(|amount| amount * factor);
        Self { trained, frozen, packed, scales }
    }
}

impl Sum for Part {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::add)
    }
}
