//! torch's operators that compute: what each allocates and saves.

use smallvec::{SmallVec, smallvec};

use super::array::{Array, Dtype};
use super::heap::Size;
use super::item::Item;
use super::layout::{Count, Layout, Sizes};
use super::network::Network;
use super::ops::FP32;
use super::tape::Gradient::{self, Fresh, Shared, Through};
use super::tape::{Extent, Tensor};
use crate::memory::model::program::{Activation, Operator};

impl Network {
    /// An operator on single elements, of which at least one operand is a tensor.
    pub fn pointwise(
        &self,
        operator: Operator,
        left: &Item,
        right: &Item,
        is_in_place: bool,
    ) -> Option<Array> {
        let is_test = matches!(operator, Operator::Equals | Operator::Less | Operator::AtMost);
        let is_sum = matches!(operator, Operator::Add | Operator::Subtract);
        let (a, b) = match (left.tensor(), right.tensor()) {
            (Some(a), Some(b)) => (a, b),
            (Some(array), None) | (None, Some(array)) => {
                let x = array.tensor.clone();
                return Some(match operator {
                    _ if is_test => array.cast(Dtype::Bool),
                    _ if is_in_place => array.clone(),
                    Operator::Divide if !array.dtype.has_gradients() => array.cast(Dtype::Float32),
                    Operator::Divide if left.tensor().is_none() => array.alike(x.map_saving_output().scale()),
                    _ => array.alike(if is_sum { x.copy() } else { x.scale() }),
                });
            }
            (None, None) => return None,
        };
        let layout = Layout::following(&[&a.layout, &b.layout]);
        if is_test {
            return Some(self.empty(layout, Dtype::Bool));
        }
        let dtype = if is_in_place { a.dtype } else { promoted(a, b) };
        let output = self.extent(&layout, dtype);
        let is_like_output = |array: &Array| array.dtype == dtype && array.layout.count() == layout.count();
        let gradient = |array: &Array, is_second: bool| match operator {
            Operator::Divide if is_second => Through(output.bytes() * 3.0),
            _ if !is_like_output(array) && !is_sum => Through(output.bytes()),
            Operator::Subtract if is_second => Fresh,
            _ if is_sum && is_like_output(array) => Shared,
            _ => Fresh,
        };
        // A gradient that is reduced from a temporary comes last, since torch computes both before it reduces.
        let mut inputs = [(&a.tensor, gradient(a, false)), (&b.tensor, gradient(b, true))];
        inputs.sort_by_key(|(_, gradient)| matches!(gradient, Through(_)));
        if let [(first, Through(bytes)), (second, Through(_))] = &mut inputs
            && first.needs_gradient()
            && second.needs_gradient()
        {
            // A recomputed factor is gone by the time that its gradient is cast.
            let freed = if self.variant.checkpointing { first.extent.bytes() } else { Size::default() };
            *bytes = *bytes + output.bytes() - freed;
        }
        let (a_needs, b_needs) = (a.tensor.needs_gradient(), b.tensor.needs_gradient());
        // What is overwritten must be copied to be saved.
        let kept = (!is_sum && b_needs)
            .then(|| if is_in_place { self.tape.constant(a.tensor.extent) } else { a.tensor.clone() });
        let saves_second = !is_sum && (a_needs || operator == Operator::Divide);
        let saved: SmallVec<[_; 4]> = kept.iter().chain(saves_second.then_some(&b.tensor)).collect();
        if is_in_place {
            return Some(Array { tensor: self.tape.attach(&a.tensor, &inputs, &saved), ..a.clone() });
        }
        Some(Array { tensor: self.tape.apply(output, &inputs, &saved), layout, dtype })
    }

    pub fn concatenate(&self, parts: &Item, dimension: f64) -> Option<Array> {
        let first = parts.tensors().next()?;
        let (at, dtype) = (first.layout.place(dimension)?, parts.tensors().map(|part| part.dtype).max()?);
        let mut sizes: Sizes = first.layout.sizes().collect();
        sizes[at].each =
            parts.tensors().map(|part| Some(part.layout.axes().get(at)?.size.each)).sum::<Option<f64>>()?;
        let gradient = |part: &Array| if part.dtype == dtype { Shared } else { Fresh };
        let inputs: SmallVec<[_; 4]> = parts.tensors().map(|part| (&part.tensor, gradient(part))).collect();
        let layout = Layout::contiguous(sizes);
        Some(Array { tensor: self.tape.apply(self.extent(&layout, dtype), &inputs, &[]), layout, dtype })
    }

    /// The gradient of a sum is a view of the one that it gets.
    pub fn sum(&self, array: &Array, sizes: Sizes) -> Array {
        let (layout, dtype) = (Layout::contiguous(sizes), array.dtype);
        Array {
            tensor: self.tape.apply(self.extent(&layout, dtype), &[(&array.tensor, Shared)], &[]),
            layout,
            dtype,
        }
    }

    /// `matmul` folds all leading dimensions into one, which copies unless they follow each other in memory.
    pub fn matmul(&self, left: &Array, right: &Array) -> Option<Array> {
        let [left, right] =
            [left, right].map(|x| if self.autocasts() { x.cast(Dtype::Half) } else { x.clone() });
        let [a, b] = [&left, &right]
            .map(|x| x.layout.axes().len().checked_sub(2).map(|leading| x.layout.axes().split_at(leading)));
        let ((a_batch, a_matrix), (b_batch, b_matrix)) = (a?, b?);
        let batch = Layout::following(&[&Layout::new(a_batch.into()), &Layout::new(b_batch.into())]);
        let fold = |x: &Array, matrix: &[_]| {
            let matrix = Layout::new(matrix.into());
            let whole = self.expand(x, &batch.sizes().chain(matrix.sizes()).collect::<Sizes>())?;
            Some(whole.reshape([batch.count()].into_iter().chain(matrix.sizes()).collect()).tensor)
        };
        let operands = match b_batch {
            [] => (rows_of(&left)?, right.tensor.clone()),
            _ => (fold(&left, a_matrix)?, fold(&right, b_matrix)?),
        };
        let layout = Layout::contiguous(batch.sizes().chain([a_matrix[0].size, b_matrix[1].size]));
        Some(Array {
            tensor: operands.0.matmul(operands.1, self.size(layout.count())),
            layout,
            dtype: left.dtype,
        })
    }

    pub fn kernel(&self, output: &Array, inputs: &Item, saved: &Item, scratch: Option<Count>) -> Array {
        let inputs = inputs.tensors().map(|input| &input.tensor).filter(|input| input.needs_gradient());
        let mut inputs: SmallVec<[(&Tensor, Gradient); 4]> = inputs.map(|input| (input, Fresh)).collect();
        if let (Some((_, gradient)), Some(bytes)) = (inputs.last_mut(), scratch) {
            *gradient = Through(self.size(bytes));
        }
        let saved: SmallVec<[_; 4]> = saved.tensors().map(|array| &array.tensor).collect();
        Array { tensor: self.tape.attach(&output.tensor, &inputs, &saved), ..output.clone() }
    }

    /// A tensor that belongs to the model, so that its bytes are no activations.
    pub fn stored(&self, sizes: impl IntoIterator<Item = Count>, dtype: Dtype, is_trained: bool) -> Array {
        let layout = Layout::contiguous(sizes);
        Array { tensor: self.tape.parameter(layout.count().each, dtype.width(), is_trained), layout, dtype }
    }
}

/// The input of a linear layer, as one matrix.
pub fn rows_of(array: &Array) -> Option<Tensor> {
    if array.layout.is_contiguous() {
        return Some(array.tensor.clone());
    }
    Some(array.reshape(smallvec![Count::of(-1.0), array.last_size()?]).tensor)
}

pub fn retype(array: &Array, sizes: Sizes, dtype: Dtype) -> Array {
    let mut tensor = array.tensor.clone();
    let count: Size = tensor.count() * (tensor.width() / dtype.width());
    tensor.extent = Extent { count, width: dtype.width() };
    Array { tensor, layout: Layout::contiguous(sizes), dtype }
}

/// A tensor without dimensions counts as a number.
fn promoted(a: &Array, b: &Array) -> Dtype {
    match (a.layout.axes().is_empty(), b.layout.axes().is_empty()) {
        (false, true) if a.dtype.has_gradients() => a.dtype,
        (true, false) if b.dtype.has_gradients() => b.dtype,
        _ => a.dtype.max(b.dtype),
    }
}

pub fn activate(activation: Activation, input: &Array, autocasts: bool) -> Array {
    let x = || input.tensor.clone();
    // On a GPU, autocast raises a tensor to a power in fp32.
    let pow = |x: Tensor| if autocasts && input.dtype == Dtype::Half { x.cast(FP32) } else { x }.pow();
    let tensor = match activation {
        Activation::SavesInput => x().map_saving_input(),
        Activation::SavesOutput => x().map_saving_output(),
        Activation::Softmax => x().softmax(),
        Activation::NewGelu => x().scale() * (x() + pow(x()).scale()).scale().map_saving_output().copy(),
        Activation::FastGelu => {
            x().scale() * (x().scale() * (x().scale() * x()).copy()).map_saving_output().copy()
        }
        Activation::QuickGelu => x() * x().scale().map_saving_output(),
        Activation::SquaredRelu => pow(x().map_saving_output()),
        Activation::Square => pow(x()),
        Activation::Scale => x().scale(),
        Activation::Copy => x().copy(),
    };
    let dtype = if tensor.width() == input.tensor.width() { input.dtype } else { Dtype::Float32 };
    Array { dtype, ..input.alike(tensor) }
}
