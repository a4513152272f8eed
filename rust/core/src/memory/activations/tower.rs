//! The layers of a vision tower. What comes before and after them is counted as one tensor each.

use super::array::Array;
use super::item::Item;
use super::layout::{Count, Layout};
use super::network::Network;
use super::tape::Gradient::{Fresh, Shared};
use super::tape::Tensor;
use crate::memory::model::Part;

impl Network {
    /// The tokens' embeddings, with the features of the images written over some of them.
    pub fn with_images(&self, embedded: &Array) -> Option<Array> {
        let mut result = embedded.clone();
        for (list, size) in self.shape.vision.iter().filter(|_| self.forward.image_patches > 0) {
            let Part::Layers(layers) = &**list else { return None };
            self.is_frozen.set(self.forward.frozen.vision);
            let patches = Count::of(self.forward.image_patches as f64);
            let layout =
                Layout::contiguous([embedded.layout.axes().first()?.size, patches, Count::of(*size as f64)]);
            let mut hidden = Item::from(self.patch_embeddings(layout));
            self.input_needs_gradient.set(hidden.tensor()?.tensor.needs_gradient());
            self.layers(layers, &[], false, |layer| {
                hidden =
                    self.run(layers.makes[layers.order[layer]].as_ref()?, 0, std::slice::from_ref(&hidden))?;
                Some(())
            })?;
            self.is_frozen.set(false);
            result.tensor = self.projected(&hidden.tensor()?.tensor, &result.tensor);
        }
        Some(result)
    }

    /// The layer that embeds the patches saves their pixels if it is trained.
    fn patch_embeddings(&self, layout: Layout) -> Array {
        let dtype = self.dtype(&Item::None);
        let values = Count::of(self.shape.values_per_patch() as f64);
        let pixels = self.empty(Layout::contiguous(layout.sizes().take(2).chain([values])), dtype);
        let tensor =
            self.tape.apply(self.extent(&layout, dtype), &[(&self.weight(1), Fresh)], &[&pixels.tensor]);
        let tensor = if self.variant.checkpointing { self.tape.require_gradient(tensor) } else { tensor };
        Array { tensor, layout, dtype }
    }

    /// The projector saves the tower's result.
    fn projected(&self, features: &Tensor, embedded: &Tensor) -> Tensor {
        let inputs = [(embedded, Shared), (features, Fresh), (&self.weight(1), Fresh)];
        self.tape.apply(embedded.extent, &inputs, &[features])
    }
}
