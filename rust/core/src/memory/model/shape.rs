//! One model: its modules and its parameters.

use std::sync::Arc;

use super::build::{Group, Weight};
use super::family::Family;
use super::parameters::TensorKind;
use super::part::Part;
use crate::error::{Error, Result};
use crate::text::listing;
use crate::value::Text;
use crate::version::Version;

/// Before this release of Transformers, most experts were three linear layers each.
const EXPERTS_ARE_JOINED: Version = Version(5, 0, 0);

/// The packages that have the GPU kernels of hybrid layers.
const KERNEL_PACKAGES: [&str; 3] = ["causal-conv1d", "flash-linear-attention", "mamba-ssm"];

/// A clone shares the modules and the weights.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(super) family: &'static Family,
    /// The `model_type` of the file, and that of its `text_config`.
    pub(super) model_type: String,
    pub(super) text_type: Option<String>,
    /// Its first pass leads from the tokens to the output layer, and its second from there to the logits.
    pub model: Arc<Part>,
    /// The sizes of the output layer.
    pub vocab: u64,
    pub hidden: u64,
    /// Whether the output layer shares the embedding's weights.
    pub tied: bool,
    /// The path of the tokens' embedding.
    pub embedding: Text,
    /// The number of learned positions, in a model that has them.
    pub(super) positions: Option<u64>,
    /// The key of a default with which Transformers would build the model but not run it, and the cause.
    pub(super) flaw: Option<(String, String)>,
    pub(super) weights: Arc<[Weight]>,
    /// How many layers there are of each make, those of towers included.
    pub(super) layers: Vec<u64>,
    /// The make of each layer of the language model.
    pub(super) order: Vec<usize>,
    /// The lists of layers that an image passes through, each with the size of its hidden states.
    pub vision: Vec<(Arc<Part>, u64)>,
    pub(super) traits: Vec<&'static str>,
    pub(super) has_experts_apart: bool,
}

impl Shape {
    /// The model as a release of Transformers builds it. `None` stands for the newest.
    pub fn under(&self, transformers: Option<Version>) -> Self {
        let is_older = transformers.is_some_and(|release| release < EXPERTS_ARE_JOINED);
        let Some([gate, up, down]) = self.family.expert_names.as_ref().filter(|_| is_older) else {
            return self.clone();
        };
        let apart = |weight: &Weight| {
            let (&[experts, outputs, inputs], TensorKind::Experts) = (&weight.shape[..], weight.kind) else {
                return vec![weight.clone()];
            };
            let (module, tensor) = weight.path.rsplit_once('.').unwrap_or_default();
            let names = match tensor {
                "gate_up_proj" => vec![gate, up],
                "up_proj" => vec![up],
                _ => vec![down],
            };
            let linear = |name: &&String| Weight {
                path: format!("{module}.*.{name}").into(),
                shape: smallvec::smallvec![outputs / names.len() as u64, inputs],
                copies: weight.copies * experts,
                kind: TensorKind::Linear,
                ..*weight
            };
            names.iter().map(linear).collect()
        };
        Self {
            weights: self.weights.iter().flat_map(apart).collect(),
            has_experts_apart: true,
            ..self.clone()
        }
    }

    /// The names of an expert's gate, up and down projections, where those are linear layers.
    pub fn expert_names(&self) -> Option<&'static [String; 3]> {
        self.family.expert_names.as_ref().filter(|_| self.has_experts_apart)
    }

    /// Refuses a model that Transformers would build but could not run on these sequences.
    pub fn ensure_runnable(&self, seq_len: u64) -> Result<()> {
        if let Some(positions) = self.positions.filter(|positions| seq_len > *positions) {
            let cause = format!("{seq_len} is more than the {positions} positions that the model has");
            return Err(Error::config("seq_len", cause));
        }
        self.flaw.clone().map_or(Ok(()), |(key, cause)| Err(Error::config(key, cause)))
    }

    /// The number of the language model's layers.
    pub fn depth(&self) -> u64 {
        self.order.len() as u64
    }

    /// Whether it cannot run with `flash_attention`, `checkpointing` or `images`.
    pub fn lacks(&self, feature: &str) -> bool {
        self.family.lacks.iter().any(|own| own == feature)
    }

    /// Refuses images for a model without a vision tower, or with one whose layers are not known.
    pub fn ensure_takes_images(&self) -> Result<()> {
        let has_pass = |make: &Arc<Part>| matches!(&**make, Part::Module(layer) if !layer.passes.is_empty());
        let is_known =
            |list: &Part| matches!(list, Part::Layers(layers) if layers.makes.iter().flatten().all(has_pass));
        let cause = if !self.has_tower() {
            "this model has no vision tower"
        } else if self.vision.is_empty()
            || self.lacks("images")
            || !self.vision.iter().all(|(list, _)| is_known(list))
        {
            "the activations of this model's vision tower are not covered"
        } else {
            return Ok(());
        };
        Err(Error::config("image_patches", cause))
    }

    /// The inputs of the first convolution or linear layer of the vision tower.
    pub fn values_per_patch(&self) -> u64 {
        let embeds = |weight: &&Weight| {
            let is_product = weight.kind == TensorKind::Linear || weight.shape.len() >= 4;
            weight.group == Group::Tower && !weight.path.contains("audio") && is_product
        };
        self.weights.iter().find(embeds).map_or(0, |weight| weight.shape[1..].iter().product())
    }

    /// Whether it has experts that are no linear layers, which bitsandbytes leaves as they are.
    pub fn has_joined_experts(&self) -> bool {
        self.weights.iter().any(|weight| weight.kind == TensorKind::Experts)
    }

    pub fn has_tower(&self) -> bool {
        self.weights.iter().any(|weight| weight.group == Group::Tower)
    }

    pub fn lacks_sdpa(&self) -> bool {
        self.traits.contains(&"needs_eager")
    }

    /// Whether SDPA gets a mask in every layer, even for plain text.
    pub fn always_masks(&self) -> bool {
        self.traits.contains(&"always_masks")
    }

    pub fn has_attention_dropout(&self) -> bool {
        self.traits.contains(&"drops")
    }

    /// What its blocks add to an estimate's assumptions.
    pub fn notes(&self, asks_for_sdpa: bool, leaves_out_images: bool) -> Vec<String> {
        let mut notes = Vec::new();
        let packages: Vec<_> =
            KERNEL_PACKAGES.into_iter().filter(|package| self.traits.contains(package)).collect();
        if asks_for_sdpa && self.lacks_sdpa() && packages.is_empty() {
            notes.push("Transformers has no SDPA for this model, so eager attention is counted.".to_owned());
        }
        if !packages.is_empty() {
            let packages = listing(packages, "and");
            notes.push(format!(
                "Hybrid layers are counted with the kernels of {packages}; without them they need more."
            ));
        }
        if leaves_out_images {
            notes.push(
                "Images are left out, so the verdict is at best \"tight\"; give image_patches, or 0 for text alone."
                    .to_owned(),
            );
        }
        notes
    }
}
