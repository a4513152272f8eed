//! The `fsdp_config` section of a launcher config.

use super::draft::Draft;
use super::keywords::{self as read, Keywords};
use super::without_effect;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::positive;
use crate::value::{Map, Value};

/// What FSDP shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharding {
    /// Parameters, gradients and optimizer state, like ZeRO stage 3.
    #[default]
    Full,
    /// The same, but parameters stay gathered from the forward to the backward pass.
    GradOp,
    /// [`Full`](Self::Full) within each node, and replicas across nodes. FSDP 1 only.
    Hybrid,
}

/// Which modules become units that are gathered one at a time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Wrap {
    /// The layers that a Transformers model declares.
    #[default]
    Transformer,
    /// Modules of these classes.
    Classes(Vec<String>),
    /// Modules with at least this many parameters.
    MinParams(i64),
}

/// FSDP's options in [`LauncherOptions`](super::LauncherOptions).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fsdp {
    /// 1 or, by default, 2.
    pub version: i64,
    /// What is sharded.
    pub sharding: Sharding,
    /// The units of sharding.
    pub wrap: Wrap,
    /// Keeps parameters and gradients in host memory.
    pub offload: bool,
    /// Recomputes each unit's activations in the backward pass.
    pub activation_checkpointing: bool,
    /// Saves one whole state dict instead of a shard for each rank.
    pub full_state_dict: bool,
    /// Has Transformers load the weights on the first process only.
    pub cpu_ram_efficient_loading: bool,
    /// Copies rank 0's weights to the other ranks at the start. FSDP 1 only, where it is on by default.
    pub sync_module_states: Option<bool>,
    /// Shows the optimizer the model's own parameters. FSDP 1 only, where it is on by default.
    pub use_orig_params: Option<bool>,
}

impl Default for Fsdp {
    fn default() -> Self {
        Self {
            version: 2,
            sharding: Sharding::Full,
            wrap: Wrap::Transformer,
            offload: false,
            activation_checkpointing: false,
            full_state_dict: false,
            cpu_ram_efficient_loading: false,
            sync_module_states: None,
            use_orig_params: None,
        }
    }
}

impl Fsdp {
    pub(super) fn from_keywords(given: &Map) -> Result<Self> {
        let shardings =
            [("full", Sharding::Full), ("grad_op", Sharding::GradOp), ("hybrid", Sharding::Hybrid)];
        let mut from = Keywords::new(given, "fsdp.");
        let fsdp = Self {
            version: from.take("version", read::integer)?.unwrap_or(Self::default().version),
            sharding: from.take("sharding", read::choice(&shardings))?.unwrap_or_default(),
            wrap: from.take("wrap", Wrap::read)?.unwrap_or_default(),
            offload: from.flag("offload")?,
            activation_checkpointing: from.flag("activation_checkpointing")?,
            full_state_dict: from.flag("full_state_dict")?,
            cpu_ram_efficient_loading: from.flag("cpu_ram_efficient_loading")?,
            sync_module_states: from.take("sync_module_states", read::flag)?,
            use_orig_params: from.take("use_orig_params", read::flag)?,
        };
        from.finish()?;
        Ok(fsdp)
    }

    /// Every switch is written, since `accelerate launch` has other defaults than Accelerate's FSDP plugin.
    pub(super) fn write(&self, nodes: i64, draft: &mut Draft) -> Result<()> {
        let mut set = |keyword: &str, key: &str, value: Value| {
            draft.set(&format!("fsdp.{keyword}"), &format!("fsdp_config.fsdp_{key}"), value)
        };
        set("version", "version", self.version.into())?;
        match self.version {
            1 => {
                let sync = self.sync_module_states.unwrap_or(true);
                if self.cpu_ram_efficient_loading && !sync {
                    return Err(Error::config("fsdp.cpu_ram_efficient_loading", "needs sync_module_states"));
                }
                set("sharding", "sharding_strategy", self.sharding.strategy(nodes)?.into())?;
                set("sync_module_states", "sync_module_states", sync.into())?;
                set("use_orig_params", "use_orig_params", self.use_orig_params.unwrap_or(true).into())?;
            }
            2 => {
                let first_version_only = [
                    ("fsdp.sync_module_states", self.sync_module_states.is_some()),
                    ("fsdp.use_orig_params", self.use_orig_params.is_some()),
                ];
                without_effect(first_version_only, "in FSDP 2")?;
                if self.sharding == Sharding::Hybrid {
                    return Err(Error::config("fsdp.sharding", "\"hybrid\" needs version 1"));
                }
                set("sharding", "reshard_after_forward", (self.sharding == Sharding::Full).into())?;
            }
            other => return Err(Error::config("fsdp.version", format!("must be 1 or 2, not {other}"))),
        }
        let by_size = matches!(self.wrap, Wrap::MinParams(_));
        set(
            "wrap",
            "auto_wrap_policy",
            if by_size { "SIZE_BASED_WRAP" } else { "TRANSFORMER_BASED_WRAP" }.into(),
        )?;
        match &self.wrap {
            Wrap::Transformer => {}
            Wrap::MinParams(count) => set("wrap", "min_num_params", positive("fsdp.wrap", *count)?.into())?,
            Wrap::Classes(names) => set("wrap", "transformer_layer_cls_to_wrap", class_list(names)?.into())?,
        }
        let state_dict = if self.full_state_dict { "FULL_STATE_DICT" } else { "SHARDED_STATE_DICT" };
        set("full_state_dict", "state_dict_type", state_dict.into())?;
        set("offload", "offload_params", self.offload.into())?;
        set("activation_checkpointing", "activation_checkpointing", self.activation_checkpointing.into())?;
        set("cpu_ram_efficient_loading", "cpu_ram_efficient_loading", self.cpu_ram_efficient_loading.into())
    }
}

impl Sharding {
    fn strategy(self, nodes: i64) -> Result<&'static str> {
        match self {
            Self::Full => Ok("FULL_SHARD"),
            Self::GradOp => Ok("SHARD_GRAD_OP"),
            Self::Hybrid if nodes > 1 => Ok("HYBRID_SHARD"),
            Self::Hybrid => {
                Err(Error::config("fsdp.sharding", "\"hybrid\" is the same as \"full\" on one node"))
            }
        }
    }
}

impl Wrap {
    fn read(value: &Value) -> read::Outcome<Self> {
        let wrap = match value {
            Value::Text(name) => Some(Self::Classes(vec![name.to_string()])),
            Value::List(names) => {
                names.iter().map(read::text).collect::<Result<_, _>>().ok().map(Self::Classes)
            }
            _ => value.as_whole().map(Self::MinParams),
        };
        wrap.ok_or_else(|| "class names, or a least number of parameters".into())
    }
}

/// Accelerate splits the list at commas and compares each part with a class's `__name__`.
fn class_list(names: &[String]) -> Result<String> {
    let is_identifier =
        |name: &String| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if names.is_empty() || !names.iter().all(is_identifier) {
        return Err(Error::config(
            "fsdp.wrap",
            "must list bare class names, such as [\"LlamaDecoderLayer\"]",
        ));
    }
    Ok(names.join(","))
}
