//! A family of models, as data/models/families.hjson describes it.

use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::read::{Reader, parse};
use crate::typed::{Fraction, OneOrMany, Whole, from_map, from_value};
use crate::value::{Map, Value};

/// With these two, a parameter count stays within 63 bits.
pub const LARGEST_SIZE: u64 = 1 << 23;
const MOST_LAYERS: u64 = 1 << 11;

pub type Size = Whole<1, LARGEST_SIZE>;

/// The blocks of a family, and where its `config.json` keeps each setting. What is left out is off.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Family {
    pub norm: NormKind,
    /// A layer's projections, each with its module's path. With a gate, the feed-forward block is gated.
    pub projections: Vec<(Role, String)>,
    /// Those that PEFT adapts unless it is told which.
    pub lora_targets: Vec<Role>,
    /// Queries and keys pass through a norm, head by head.
    pub normalises_heads: bool,
    pub scales_embeddings: bool,
    /// The heads need not divide the hidden size.
    pub rounds_head_dim: bool,
    /// Eager attention takes its softmax without going through fp32.
    pub keeps_softmax_dtype: bool,
    /// The block's input is then still alive during its dropout.
    pub drops_out_inside_feed_forward: bool,
    /// The layer holds on to the attention's output until it returns.
    pub keeps_attention_output: bool,
    /// Checkpointing then saves the mask with the layer's input.
    pub passes_mask_by_position: bool,
    /// Switches that add blocks which are not known here, each with the name of what it adds.
    pub not_covered: Vec<(String, String)>,

    pub vocab: Setting<Size>,
    pub hidden: Setting<Size>,
    pub intermediate: Setting<Size>,
    /// The intermediate size in hidden sizes, for a config that leaves it out.
    pub widening: Option<u64>,
    pub layers: Setting<Whole<1, MOST_LAYERS>>,
    pub heads: Setting<Size>,
    /// Without a value, there is one for each head.
    pub kv_heads: Setting<Size>,
    /// Without a value, the heads share out the hidden size.
    pub head_dim: Setting<Size>,
    /// Without a value, positions are rotary.
    pub learned_positions: Setting<Size>,
    /// The part of each head that is turned, in a family that cuts it off and joins it again.
    pub rotary_share: Setting<Fraction>,
    pub window: Option<Window>,
    pub activation: Setting<String>,
    /// The output layer shares the embedding's weights.
    pub tied: Setting<bool>,
    pub qkv_bias: Setting<bool>,
    pub output_bias: Setting<bool>,
    pub feed_forward_bias: Setting<bool>,
    /// Attention and the feed-forward block both work on the layer's input.
    pub parallel_residual: Setting<bool>,
    /// Eager attention computes its scores in fp32.
    pub upcast_attention: Setting<bool>,
    pub embedding_dropout: Setting<Fraction>,
    pub residual_dropout: Setting<Fraction>,
    pub attention_dropout: Setting<Fraction>,
}

/// Attention that looks back only so far.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Window {
    /// What must be on for any layer to have the window.
    pub switch: Option<Setting<bool>>,
    pub size: Setting<Size>,
    pub first_layer: Setting<Whole<0, LARGEST_SIZE>>,
    /// The kind of each layer, which wins over `first_layer`.
    pub layer_types: Setting<OneOrMany<String>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum NormKind {
    /// An RMS norm in fp32, which is cast back before its weight is applied.
    #[default]
    Rms,
    /// An RMS norm that applies one plus its weight while still in fp32.
    RmsPlusOne,
    /// torch's `LayerNorm`, with a bias.
    Layer,
}

/// What a projection does in its layer.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Query,
    Key,
    Value,
    QueryKeyValue,
    Output,
    Gate,
    Up,
    Down,
}

/// Where a model's config holds a value, and what holds if it does not.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setting<T> {
    key: OneOrMany<String>,
    default: Option<T>,
}

impl<T> Default for Setting<T> {
    fn default() -> Self {
        Self { key: OneOrMany::default(), default: None }
    }
}

impl<T: Clone + DeserializeOwned> Setting<T> {
    /// The name that the config uses, or else the family's own, which is the last.
    pub fn key_in(&self, config: &Map) -> &str {
        let keys = &self.key.0;
        let is_given = |key: &&String| config.at(key).is_some_and(|value| !value.is_null());
        keys.iter().find(is_given).or(keys.last()).map_or("", String::as_str)
    }

    /// The config's value, without the default.
    pub fn given(&self, config: &Map) -> Result<Option<T>> {
        from_value(self.written(config).unwrap_or(&Value::Null), self.key_in(config))
    }

    /// The config's value, or the default if that is absent or null.
    pub fn read(&self, config: &Map) -> Result<Option<T>> {
        Ok(self.given(config)?.or_else(|| self.default.clone()))
    }

    /// As [`Setting::read`], for a setting whose null does not stand for the default.
    pub fn read_nullable(&self, config: &Map) -> Result<Option<T>> {
        if self.written(config).is_some() { self.given(config) } else { self.read(config) }
    }

    fn written<'a>(&self, config: &'a Map) -> Option<&'a Value> {
        if self.key.0.is_empty() { None } else { config.at(self.key_in(config)) }
    }
}

impl Family {
    /// Every family under its `model_type`. The data is parsed when it is first needed.
    pub fn all() -> &'static [(String, Self)] {
        static ALL: OnceLock<Vec<(String, Family)>> = OnceLock::new();
        ALL.get_or_init(|| {
            let text = include_str!("../../../data/models/families.hjson");
            let table = parse(text, Reader::Hjson).expect("the families are valid Hjson").config;
            let family = |name: &str| {
                from_map(&entries_of(name, &table))
                    .unwrap_or_else(|error| panic!("the family {name}: {error}"))
            };
            table.iter().map(|(name, _)| (name.to_string(), family(name))).collect()
        })
    }

    pub fn has(&self, role: Role) -> bool {
        self.projections.iter().any(|(own, _)| *own == role)
    }
}

/// A family's entries, laid over those of the family that it is like.
fn entries_of(name: &str, table: &Map) -> Map {
    let own = table.get(name).and_then(Value::as_map).unwrap_or_else(|| panic!("there is no family {name}"));
    let base =
        own.get("like").and_then(Value::as_text).map(|like| entries_of(like, table)).unwrap_or_default();
    base.iter().chain(own.iter()).filter(|(key, _)| key.as_str() != "like").cloned().collect()
}
