//! The modules of one model, with their sizes worked out.

use std::sync::Arc;

use smallvec::SmallVec;

use super::family::Role;
use super::program::Program;
use crate::value::{Text, Value};

/// The sizes of a parameter.
pub type Dimensions = SmallVec<[u64; 3]>;

/// In a path, `*` stands for a layer's number.
#[derive(Debug)]
pub enum Part {
    Linear(Linear),
    Embedding { path: Text, rows: u64, size: u64 },
    Tensor { path: Text, shape: Dimensions, is_fp32: bool, is_fixed: bool },
    Module(Instance),
    Layers(Layers),
}

#[derive(Clone, Debug)]
pub struct Linear {
    pub path: Text,
    pub inputs: u64,
    pub outputs: u64,
}

#[derive(Debug)]
pub struct Instance {
    pub role: Role,
    pub path: Text,
    pub parts: Vec<(&'static str, Arc<Part>)>,
    /// Its forward pass, once for each way in which it is called.
    pub passes: Vec<Pass>,
    /// Whether all its parts are [plain](Part::is_plain).
    pub is_plain: bool,
}

#[derive(Debug)]
pub struct Pass {
    pub program: &'static Program,
    /// How many of its arguments are passed by position. Checkpointing saves those.
    pub positional: usize,
    /// What the program takes after its arguments.
    pub settings: Vec<Value>,
}

impl PartialEq for Pass {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.program, other.program) && self.settings == other.settings
    }
}

/// A list of modules, of which those that are alike are built once.
#[derive(Debug)]
pub struct Layers {
    pub makes: Vec<Option<Arc<Part>>>,
    /// The make of each.
    pub order: Vec<usize>,
}

impl Part {
    /// Whether it is free of embeddings and of lists of layers.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Linear(_) | Self::Tensor { .. } => true,
            Self::Module(module) => module.is_plain,
            Self::Embedding { .. } | Self::Layers(_) => false,
        }
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Self>> {
        let Self::Module(module) = self else { return None };
        module.named(name)
    }
}

impl Instance {
    pub fn named(&self, name: &str) -> Option<&Arc<Part>> {
        self.parts.iter().find(|(own, _)| *own == name).map(|(_, part)| part)
    }
}
