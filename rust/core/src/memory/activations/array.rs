//! A tensor with its layout and dtype, and the views that torch takes of it.

use smallvec::SmallVec;

use super::heap::Size;
use super::item::Item;
use super::layout::{Axis, Count, Layout, Sizes, place};
use super::network::{HALF, Network};
use super::tape::Gradient::{Fresh, Shared};
use super::tape::{Extent, Tensor};

/// In the order in which an operator on two of them promotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dtype {
    Bool,
    Int32,
    Int64,
    Half,
    Float32,
    Complex64,
}

impl Dtype {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "int32" => Self::Int32,
            "int64" => Self::Int64,
            "half" => Self::Half,
            "float32" => Self::Float32,
            "complex64" => Self::Complex64,
            _ => return None,
        })
    }

    pub fn float_of(width: f64) -> Self {
        if width == HALF { Self::Half } else { Self::Float32 }
    }

    pub fn width(self) -> f64 {
        match self {
            Self::Bool => 1.0,
            Self::Half => 2.0,
            Self::Int32 | Self::Float32 => 4.0,
            Self::Int64 | Self::Complex64 => 8.0,
        }
    }

    pub fn has_gradients(self) -> bool {
        self >= Self::Half
    }
}

#[derive(Clone)]
pub struct Array {
    pub tensor: Tensor,
    pub layout: Layout,
    pub dtype: Dtype,
}

impl Array {
    /// The result of a product, which is contiguous.
    pub fn of_floats(tensor: Tensor, sizes: impl IntoIterator<Item = Count>) -> Self {
        Self { dtype: Dtype::float_of(tensor.width()), layout: Layout::contiguous(sizes), tensor }
    }

    /// A new tensor that is laid out as this one is.
    pub fn alike(&self, tensor: Tensor) -> Self {
        Self { tensor, layout: Layout::following(&[&self.layout]), dtype: self.dtype }
    }

    pub fn with_layout(&self, layout: Layout) -> Self {
        Self { tensor: self.tensor.clone(), layout, dtype: self.dtype }
    }

    pub fn last_size(&self) -> Option<Count> {
        self.layout.sizes().next_back()
    }

    pub fn cast(&self, dtype: Dtype) -> Self {
        if dtype == self.dtype {
            return self.clone();
        }
        let (tape, extent) = (self.tensor.tape(), Extent { width: dtype.width(), ..self.tensor.extent });
        let tensor = if dtype.has_gradients() {
            tape.apply(extent, &[(&self.tensor, Fresh)], &[])
        } else {
            tape.constant(extent)
        };
        Self { dtype, ..self.alike(tensor) }
    }

    pub fn contiguous(&self) -> Self {
        let tensor = self.tensor.clone().copy_if(!self.layout.is_contiguous());
        Self { tensor, layout: Layout::contiguous(self.layout.sizes()), dtype: self.dtype }
    }

    /// A size of -1 takes what is left.
    pub fn reshape(&self, mut sizes: Sizes) -> Self {
        if let Some(open) = sizes.iter().position(|size| size.each < 0.0) {
            sizes[open] = Count::ONE;
            sizes[open] = sizes.iter().fold(self.layout.count(), |left, size| left / *size);
        }
        match self.layout.viewed(&sizes) {
            Some(layout) => self.with_layout(layout),
            None => Self {
                tensor: self.tensor.clone().copy(),
                layout: Layout::contiguous(sizes),
                dtype: self.dtype,
            },
        }
    }

    pub fn transpose(&self, first: f64, second: f64) -> Option<Self> {
        let (first, second) = (self.layout.place(first)?, self.layout.place(second)?);
        Some(self.with_layout(self.layout.changed(|axes| axes.swap(first, second))))
    }

    pub fn permute(&self, order: &[Count]) -> Option<Self> {
        let axes = order.iter().map(|at| Some(self.layout.axes()[self.layout.place(at.each)?]));
        Some(self.with_layout(Layout::new(axes.collect::<Option<_>>()?)))
    }

    pub fn unsqueeze(&self, dimension: f64) -> Option<Self> {
        let (before, after) = self.layout.axes().split_at(place(dimension, self.layout.axes().len() + 1)?);
        Some(self.with_layout(Layout::new(before.iter().chain([&NEW_AXIS]).chain(after).copied().collect())))
    }
}

const NEW_AXIS: Axis = Axis { size: Count::ONE, stride: 1.0 };

impl Network {
    /// With one sample no size counts on the micro batch, but all of them are that sample's.
    pub fn size(&self, count: Count) -> Size {
        let is_per_sample = count.is_per_sample || self.variant.is_single_sample;
        if is_per_sample { Size::per_sample(count.each.max(0.0)) } else { Size::fixed(count.each.max(0.0)) }
    }

    pub fn extent(&self, layout: &Layout, dtype: Dtype) -> Extent {
        Extent { count: self.size(layout.count()), width: dtype.width() }
    }

    pub fn empty(&self, layout: Layout, dtype: Dtype) -> Array {
        Array { tensor: self.tape.constant(self.extent(&layout, dtype)), layout, dtype }
    }

    /// A view with more or fewer elements, whose gradient is a new tensor like the whole.
    fn view(&self, array: &Array, layout: Layout) -> Array {
        if layout.count() == array.layout.count() {
            return array.with_layout(layout);
        }
        Array {
            tensor: self.tape.view(&array.tensor, self.size(layout.count()), Fresh),
            layout,
            dtype: array.dtype,
        }
    }

    pub fn expand(&self, array: &Array, sizes: &[Count]) -> Option<Array> {
        let added = sizes.len().checked_sub(array.layout.axes().len())?;
        let axes = std::iter::repeat_n(&NEW_AXIS, added).chain(array.layout.axes()).zip(sizes);
        let is_repeated = |axis: &Axis, size: Count| axis.size == Count::ONE && size.each > 0.0;
        let axes = axes
            .map(|(axis, &size)| if is_repeated(axis, size) { Axis { size, stride: 0.0 } } else { *axis });
        Some(self.view(array, Layout::new(axes.collect())))
    }

    /// `array[keys]`, which copies if a key is a tensor.
    pub fn index(&self, array: &Array, keys: &[Item]) -> Option<Array> {
        let taken = keys.iter().filter(|key| !matches!(key, Item::None | Item::Ellipsis)).count();
        let (mut old, mut axes, mut indices) =
            (array.layout.axes().iter().copied(), SmallVec::<[_; 6]>::new(), None);
        for key in keys {
            match key {
                Item::None => axes.push(NEW_AXIS),
                Item::Ellipsis => {
                    axes.extend(old.by_ref().take(array.layout.axes().len().checked_sub(taken)?))
                }
                Item::Number(_) => drop(old.next()?),
                Item::Range(range) => {
                    let Axis { size, stride } = old.next()?;
                    let (start, stop) = range.within(size.each);
                    let each = ((stop - start) / range.step).ceil();
                    axes.push(Axis { size: Count { each, ..size }, stride: stride * range.step });
                }
                _ => {
                    old.next()?;
                    axes.extend_from_slice(indices.insert(key.tensor()?).layout.axes());
                }
            }
        }
        axes.extend(old);
        let Some(indices) = indices else { return Some(self.view(array, Layout::new(axes[..].into()))) };
        let layout = Layout::contiguous(axes.iter().map(|axis| axis.size));
        let tensor =
            self.tape.apply(self.extent(&layout, array.dtype), &[(&array.tensor, Fresh)], &[&indices.tensor]);
        Some(Array { tensor, layout, dtype: array.dtype })
    }

    /// `sizes` is a list of them, or the size of every piece.
    pub fn split(&self, array: &Array, sizes: &Item, dimension: f64) -> Option<Item> {
        const MOST_PIECES: f64 = 64.0;
        let at = array.layout.place(dimension)?;
        let sizes = match sizes {
            Item::Number(size) => {
                smallvec::smallvec![*size; (array.layout.axes()[at].size / *size).each.round().min(MOST_PIECES) as usize]
            }
            _ => sizes.sizes()?,
        };
        let whole = self.tape.gather_gradients(&array.tensor);
        let piece = |size| {
            let layout = array.layout.changed(|axes| axes[at].size = size);
            Array {
                tensor: self.tape.view(&whole, self.size(layout.count()), Shared),
                layout,
                dtype: array.dtype,
            }
            .into()
        };
        Some(Item::List(sizes.into_iter().map(piece).collect()))
    }
}
