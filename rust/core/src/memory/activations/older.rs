//! What older releases of Transformers do differently in the passes.
//!
//! Each constant is the first release with the change. Paths are within the `transformers` package.

use crate::version::Version;

/// The loss makes its own fp32 copy of the logits, and the model returns them in its own dtype.
///
/// `loss/loss_utils.py`, `ForCausalLMLoss`.
const SHARED_LOSS: Version = Version(4, 46, 0);
/// The loss pads the labels and no longer copies the logits to shift them. Every causal model now uses it.
const LABELS_ARE_SHIFTED: Version = Version(4, 49, 0);
/// Every layer checkpoints itself, which is inside FSDP's wrapper, and drops its cache.
///
/// `modeling_layers.py`, `GradientCheckpointingLayer`.
const LAYERS_CHECKPOINT_THEMSELVES: Version = Version(4, 53, 0);
/// SDPA gets grouped keys and values as they are, if it needs no mask.
///
/// `integrations/sdpa_attention.py`, `use_gqa_in_sdpa`.
const KEYS_STAY_GROUPED: Version = Version(4, 54, 0);
/// One grouped product serves all the experts of a layer.
///
/// `integrations/moe.py`.
const EXPERTS_RUN_TOGETHER: Version = Version(5, 0, 0);
/// `modeling_utils.py`, `gradient_checkpointing_enable`.
const NOT_REENTRANT: Version = Version(5, 0, 0);

/// The model types whose own loss did not raise the logits to fp32, each with the release that ended this.
const LOSS_IN_OWN_DTYPE: [(&str, Version); 9] = [
    ("bloom", LABELS_ARE_SHIFTED),
    ("falcon", LABELS_ARE_SHIFTED),
    ("gpt2", LABELS_ARE_SHIFTED),
    ("gpt_bigcode", LABELS_ARE_SHIFTED),
    ("gpt_neox", Version(4, 48, 0)),
    ("mpt", LABELS_ARE_SHIFTED),
    ("opt", LABELS_ARE_SHIFTED),
    ("persimmon", LABELS_ARE_SHIFTED),
    ("stablelm", LABELS_ARE_SHIFTED),
];
/// The model types that summed their experts' results in fp32, while those ran one after another.
const SUM_IN_FP32: [&str; 6] =
    ["deepseek_v2", "deepseek_v3", "dots1", "glm4_moe", "glm4v_moe", "longcat_flash"];
/// The one that kept all their results, and weighed and summed them at once.
const WEIGHS_AT_ONCE: &str = "deepseek_v2";
/// Those that picked each expert out of one tensor meanwhile.
const EXPERTS_IN_ONE_TENSOR: [&str; 6] =
    ["aria_text", "gpt_oss", "granitemoe", "granitemoehybrid", "granitemoeshared", "qwen3_vl_moe"];
/// Those that kept a class of their own for SDPA until Transformers 5, which always repeated the keys.
const OWN_SDPA: [&str; 6] = ["jamba", "nemotron", "olmoe", "phimoe", "qwen2_moe", "stablelm"];
/// The one model type that did not switch `use_cache` off under checkpointing.
const KEEPS_CACHE: &str = "gpt_bigcode";

/// Where the logits are raised to fp32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Upcast {
    #[default]
    InLoss,
    InModel,
    Never,
}

/// The default is the newest release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Older {
    pub upcast: Upcast,
    pub shifts_logits: bool,
    pub is_reentrant: bool,
    /// The model calls the checkpoint, which so lies around FSDP's wrapper of the layer.
    pub checkpoints_from_outside: bool,
    /// Checkpointed layers keep their keys and values until the model returns.
    pub keeps_cache: bool,
    pub repeats_keys: bool,
    pub picks_experts: bool,
    pub sums_experts_in_fp32: bool,
    pub weighs_experts_at_once: bool,
}

impl Older {
    pub fn of(release: Option<Version>, model_type: &str, checkpointing: bool) -> Self {
        let before = |first| release.is_some_and(|release| release < first);
        let upcast = if LOSS_IN_OWN_DTYPE.iter().any(|&(name, end)| name == model_type && before(end)) {
            Upcast::Never
        } else if before(SHARED_LOSS) {
            Upcast::InModel
        } else {
            Upcast::InLoss
        };
        let checkpoints_from_outside = checkpointing && before(LAYERS_CHECKPOINT_THEMSELVES);
        Self {
            upcast,
            shifts_logits: before(LABELS_ARE_SHIFTED),
            is_reentrant: checkpointing && before(NOT_REENTRANT),
            checkpoints_from_outside,
            keeps_cache: checkpoints_from_outside && model_type == KEEPS_CACHE,
            repeats_keys: before(KEYS_STAY_GROUPED)
                || before(Version(5, 0, 0)) && OWN_SDPA.contains(&model_type),
            picks_experts: before(EXPERTS_RUN_TOGETHER) && EXPERTS_IN_ONE_TENSOR.contains(&model_type),
            weighs_experts_at_once: before(EXPERTS_RUN_TOGETHER) && model_type == WEIGHS_AT_ONCE,
            sums_experts_in_fp32: before(EXPERTS_RUN_TOGETHER) && SUM_IN_FP32.contains(&model_type),
        }
    }
}
