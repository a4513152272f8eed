//! The `fsdp_config` section of a launcher config.

use serde::{Deserialize, Deserializer};

use super::draft::ConfigDraft;
use super::{Device, forms, without_effect};
use crate::error::{Error, Result};
use crate::libraries::accelerate::{ACCELERATE, keys};
use crate::libraries::deepspeed::batch::positive;
use crate::schema::{KeyId, Schema};
use crate::training::{Fsdp, Offload, Sharding, Training};
use crate::typed::converted;
use crate::value::Value;

/// What FSDP shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharded {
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
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FsdpOptions {
    /// 1 or, by default, 2.
    pub version: i64,
    pub sharding: Sharded,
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

impl Default for FsdpOptions {
    fn default() -> Self {
        Self {
            version: 2,
            sharding: Sharded::Full,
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

impl FsdpOptions {
    /// `plain` with this sharding, offload and checkpointing.
    pub(super) fn training(&self, plain: Training) -> Training {
        let device = if self.offload { Device::Cpu } else { Device::None };
        Training {
            sharding: Sharding::Fsdp(Fsdp {
                version: self.version,
                reshards_after_forward: self.sharding != Sharded::GradOp,
                is_hybrid: self.sharding == Sharded::Hybrid,
                ..Fsdp::default()
            }),
            offload: Offload { optimizer: device, parameters: device, ..Offload::default() },
            checkpointing: Some(self.activation_checkpointing),
            ..plain
        }
    }

    /// Every switch is written, since `accelerate launch` has other defaults than Accelerate's FSDP plugin.
    pub(super) fn write(
        &self,
        training: &Training,
        nodes: i64,
        schema: &Schema,
        draft: &mut ConfigDraft,
    ) -> Result<()> {
        self.refuse_unfit(nodes)?;
        self.refuse_lacking(schema)?;
        let section = training.fsdp_section().unwrap_or_default();
        let described = |keyword, id: KeyId| (keyword, id, section.get(schema.key(id).name).cloned());
        let in_version_1 = |flag: Option<bool>| (self.version == 1).then(|| flag.unwrap_or(true).into());
        let (policy, least, classes): (_, Option<Value>, Option<Value>) = match &self.wrap {
            Wrap::Transformer => ("TRANSFORMER_BASED_WRAP", None, None),
            Wrap::Classes(names) => ("TRANSFORMER_BASED_WRAP", None, Some(class_list(names)?.into())),
            Wrap::MinParams(count) => ("SIZE_BASED_WRAP", Some(positive("fsdp.wrap", *count)?.into()), None),
        };
        let state_dict = if self.full_state_dict { "FULL_STATE_DICT" } else { "SHARDED_STATE_DICT" };
        let arguments = [
            described("version", keys::FSDP_VERSION),
            described("sharding", keys::FSDP_SHARDING_STRATEGY),
            described("sharding", keys::FSDP_RESHARD_AFTER_FORWARD),
            ("sync_module_states", keys::FSDP_SYNC_MODULE_STATES, in_version_1(self.sync_module_states)),
            ("use_orig_params", keys::FSDP_USE_ORIG_PARAMS, in_version_1(self.use_orig_params)),
            ("wrap", keys::FSDP_AUTO_WRAP_POLICY, Some(policy.into())),
            ("wrap", keys::FSDP_MIN_NUM_PARAMS, least),
            ("wrap", keys::FSDP_TRANSFORMER_LAYER_CLS_TO_WRAP, classes),
            ("full_state_dict", keys::FSDP_STATE_DICT_TYPE, Some(state_dict.into())),
            described("offload", keys::FSDP_OFFLOAD_PARAMS),
            described("activation_checkpointing", keys::FSDP_ACTIVATION_CHECKPOINTING),
            (
                "cpu_ram_efficient_loading",
                keys::FSDP_CPU_RAM_EFFICIENT_LOADING,
                Some(self.cpu_ram_efficient_loading.into()),
            ),
        ];
        for (keyword, id, value) in arguments {
            let key = schema.key(id);
            if let Some(value) = value.filter(|_| key.exists) {
                // The oldest releases take a strategy only by its number.
                let spelt = key.read(&value).is_err().then(|| key.respelt(&value)).flatten();
                draft.set_argument(&format!("fsdp.{keyword}"), id, spelt.unwrap_or(value))?;
            }
        }
        Ok(())
    }

    /// Refuses what needs a key that this release of Accelerate would ignore.
    fn refuse_lacking(&self, schema: &Schema) -> Result<()> {
        let asked = [
            ("version", keys::FSDP_VERSION, self.version != 1),
            ("activation_checkpointing", keys::FSDP_ACTIVATION_CHECKPOINTING, self.activation_checkpointing),
            (
                "cpu_ram_efficient_loading",
                keys::FSDP_CPU_RAM_EFFICIENT_LOADING,
                self.cpu_ram_efficient_loading,
            ),
            ("sync_module_states", keys::FSDP_SYNC_MODULE_STATES, self.sync_module_states == Some(true)),
            ("use_orig_params", keys::FSDP_USE_ORIG_PARAMS, self.use_orig_params == Some(true)),
        ];
        let lacking = asked.into_iter().filter(|(_, id, is_asked)| *is_asked && !schema.key(*id).exists);
        match lacking
            .filter_map(|(keyword, id, _)| Some((keyword, ACCELERATE.lifetime(schema.key(id).path)?.0)))
            .next()
        {
            Some((keyword, first)) => Err(Error::config(
                format!("fsdp.{keyword}"),
                format!("needs Accelerate {first} or later, and the release is {}", schema.version),
            )),
            None => Ok(()),
        }
    }

    fn refuse_unfit(&self, nodes: i64) -> Result<()> {
        let version_1_only = [
            ("fsdp.sync_module_states", self.sync_module_states.is_some()),
            ("fsdp.use_orig_params", self.use_orig_params.is_some()),
        ];
        match (self.version, self.sharding) {
            (1, Sharded::Hybrid) if nodes == 1 => {
                Err(Error::config("fsdp.sharding", "\"hybrid\" is the same as \"full\" on one node"))
            }
            // The checker finds this too, but under the other keyword.
            (1, _) if self.cpu_ram_efficient_loading && self.sync_module_states == Some(false) => {
                Err(Error::config("fsdp.cpu_ram_efficient_loading", "needs sync_module_states"))
            }
            (1, _) => Ok(()),
            (2, Sharded::Hybrid) => Err(Error::config("fsdp.sharding", "\"hybrid\" needs version 1")),
            (2, _) => without_effect(version_1_only, "in FSDP 2"),
            (other, _) => Err(Error::config("fsdp.version", format!("must be 1 or 2, not {other}"))),
        }
    }
}

impl<'de> Deserialize<'de> for Wrap {
    fn deserialize<D: Deserializer<'de>>(given: D) -> Result<Self, D::Error> {
        converted(given, "class names, or a least number of parameters", |value| match value {
            Value::Text(name) => Some(Self::Classes(vec![name.to_string()])),
            Value::List(names) => {
                names.iter().map(forms::filled_text).collect::<Option<_>>().map(Self::Classes)
            }
            _ => value.as_whole().map(Self::MinParams),
        })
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
