//! The rules for DeepSpeed configs, one to a file.

mod prelude;

pub mod accumulation_dtype;
pub mod activation_checkpointing;
pub mod auto_cast_without_fp16;
pub mod autocast_clipping;
pub mod batch_mismatch;
pub mod batch_missing;
pub mod changed_default;
pub mod conflicting_keys;
pub mod data_efficiency;
pub mod deprecated_key;
pub mod duplicate_key;
pub mod expert_parallel;
pub mod file_encoding;
pub mod gradient_norm;
pub mod gradient_scaling;
pub mod host_reading;
pub mod incompatible_features;
pub mod invalid_choice;
pub mod learning_rate_override;
pub mod loss_scale;
pub mod master_weights;
pub mod misread_value;
pub mod model_kind;
pub mod no_effect;
pub mod not_switched_on;
pub mod nvme_path;
pub mod offload_client_optimizer;
pub mod offload_stage;
pub mod optimizer_missing;
pub mod optimizer_params;
pub mod optimizer_type;
pub mod out_of_range;
pub mod parallel_size;
pub mod precision_conflict;
pub mod reflow;
pub mod removed_key;
pub mod scheduler_params;
pub mod scheduler_type;
pub mod subchannel_quantization;
pub mod syntax_error;
pub mod text_as_flag;
pub mod trainer_argument_ignored;
pub mod trainer_mismatch;
pub mod unfilled_auto;
pub mod unknown_key;
pub mod untested_optimizer;
pub mod unused_feature;
pub mod unusual_value;
pub mod warmup_shape;
pub mod will_not_fit;
pub mod world_size;
pub mod wrong_type;
pub mod zenflow;
pub mod zero3_saving;
pub mod zero_setting;

use super::{Rule, launcher};
use crate::error::{Error, Result};
use crate::text::{brief, closest};

/// The rules for DeepSpeed configs. A sweep counts a point under the first of them that gives it an error.
pub static DEEPSPEED: &[&Rule] = &[
    &syntax_error::RULE,
    &file_encoding::RULE,
    &duplicate_key::RULE,
    &misread_value::RULE,
    &wrong_type::RULE,
    &out_of_range::RULE,
    &invalid_choice::RULE,
    &text_as_flag::RULE,
    &unfilled_auto::RULE,
    &unknown_key::RULE,
    &removed_key::RULE,
    &deprecated_key::RULE,
    &conflicting_keys::RULE,
    &no_effect::RULE,
    &not_switched_on::RULE,
    &changed_default::RULE,
    &batch_missing::RULE,
    &batch_mismatch::RULE,
    &world_size::RULE,
    &parallel_size::RULE,
    &precision_conflict::RULE,
    &accumulation_dtype::RULE,
    &auto_cast_without_fp16::RULE,
    &autocast_clipping::RULE,
    &loss_scale::RULE,
    &master_weights::RULE,
    &optimizer_missing::RULE,
    &optimizer_type::RULE,
    &optimizer_params::RULE,
    &untested_optimizer::RULE,
    &scheduler_type::RULE,
    &scheduler_params::RULE,
    &learning_rate_override::RULE,
    &warmup_shape::RULE,
    &offload_stage::RULE,
    &offload_client_optimizer::RULE,
    &nvme_path::RULE,
    &zero_setting::RULE,
    &gradient_scaling::RULE,
    &gradient_norm::RULE,
    &incompatible_features::RULE,
    &expert_parallel::RULE,
    &zenflow::RULE,
    &reflow::RULE,
    &subchannel_quantization::RULE,
    &data_efficiency::RULE,
    &activation_checkpointing::RULE,
    &model_kind::RULE,
    &host_reading::RULE,
    &trainer_mismatch::RULE,
    &trainer_argument_ignored::RULE,
    &unusual_value::RULE,
    &unused_feature::RULE,
    &zero3_saving::RULE,
    &will_not_fit::RULE,
];

/// Every rule, those for launcher configs included.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    DEEPSPEED.iter().chain(launcher::RULES).copied()
}

/// Every rule, by name.
pub fn sorted() -> Vec<&'static Rule> {
    let mut rules: Vec<_> = all().collect();
    rules.sort_by_key(|rule| rule.name);
    rules
}

/// The rule of that name.
pub fn named(name: &str) -> Result<&'static Rule> {
    all().find(|rule| rule.name == name).ok_or_else(|| {
        let near = closest(name, all().map(|rule| rule.name));
        let advice =
            near.map_or("`trainconf explain` lists them".to_owned(), |near| format!("did you mean {near}?"));
        Error::config("", format!("there is no rule \"{}\"; {advice}", brief(name)))
    })
}
