//! What Liger replaces in each type of model. For a type that it does not know, it silently does nothing.

use serde::Deserialize;

use super::family::{Rows, typed};
use super::shape::Shape;
use crate::training::{Liger, Loss};

static PATCHES: Rows<Patches> = Rows::new(include_str!("../../../data/models/liger.json"), typed);

/// A row that scripts/generate_liger.py writes. Modules are named by their paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Patches {
    /// The RMS norms that write their gradient over the one that they get, and those that make a new one.
    pub norms: Vec<String>,
    pub copying_norms: Vec<String>,
    /// The feed-forward layers whose activation and product become one kernel.
    pub gated: Vec<String>,
    pub experts: Vec<String>,
    /// The functions that apply a rotary embedding.
    pub rotary: Vec<String>,
    pub loss: Loss,
    /// How many times the usual size the loss's chunks have.
    pub chunk_factor: Option<u64>,
    /// The language model inside, for which the rest holds.
    text_type: Option<String>,
}

impl Shape {
    /// `None` if Liger leaves this model as it is.
    pub fn patches(&self, liger: Liger) -> Option<&'static Patches> {
        let is_passed_on = liger.types.is_none_or(|types| types.contains(&self.model_type.as_str()));
        PATCHES.get(&self.model_type).filter(|_| is_passed_on)
    }

    /// The same for its layers, which stay as they are in a language model that Liger does not know.
    pub fn layer_patches(&self, liger: Liger) -> Option<&'static Patches> {
        let is_known = |patches: &&Patches| {
            self.text_type == patches.text_type
                || self.text_type.as_ref().is_none_or(|name| PATCHES.get(name).is_some())
        };
        self.patches(liger).filter(is_known)
    }
}
