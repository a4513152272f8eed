//! What a launch trains: the model, the length of a sample, and the kind of attention.

use super::stated::{Stated, is_on};
use crate::finding::{Holder, Known, Origin};
use crate::launch::Launch;
use crate::libraries::recipes::Framework;
use crate::text::brief;
use crate::value::Value;

/// Each list has the Trainer's or TRL's name first, then those that other programs commonly use.
const MODEL: [&str; 9] = [
    "model_name_or_path",
    "pretrained_model_name_or_path",
    "base_model",
    "model_name",
    "model_id",
    "model_path",
    "pretrain",
    "model",
    "config_name",
];
const LENGTH: [&str; 9] = [
    "max_seq_length",
    "max_length",
    "model_max_length",
    "block_size",
    "cutoff_len",
    "max_seq_len",
    "seq_length",
    "seq_len",
    "max_len",
];
const FLASH_SWITCHES: [&str; 5] =
    ["flash_attention", "use_flash_attn", "use_flash_attention", "use_flash_attention_2", "flash_attn"];
const FLASH: &str = "flash_attention_2";

/// `None` stands for what the launch does not mention.
#[derive(Clone, Debug)]
pub struct Subject {
    /// A folder or an id on the Hub.
    pub model: Option<Known<String>>,
    pub revision: Option<String>,
    pub seq_len: Option<Known<i64>>,
    /// As Transformers names it.
    pub attention: Option<Known<String>>,
}

impl Subject {
    pub fn of(launch: &Launch) -> Self {
        let stated = Stated::of(launch);
        let framework = launch.recipe.as_ref().map(|recipe| recipe.framework);
        let (model, length): (&[&str], &[&str]) = match framework {
            // Its max_length is that of generated text.
            Some(Framework::LlamaFactory) => (&["model_name_or_path"], &["cutoff_len"]),
            Some(Framework::Axolotl) => (&["base_model_config", "base_model"], &["sequence_len"]),
            Some(Framework::Swift) => (&["model"], &["max_length"]),
            Some(Framework::Trl) | None => (&MODEL, &LENGTH),
        };
        let text = |value: Value| value.as_text().map(str::to_owned);
        // A flag of a program that was not read stays text.
        let count = |value: Value| {
            value.as_whole().or_else(|| value.as_text()?.trim().parse().ok()).filter(|count| *count > 0)
        };
        let revision = first(&stated, &["model_revision", "revision_of_model"]);
        Self {
            model: first(&stated, model).map(|name| name.convert(text)),
            revision: revision.and_then(|revision| text(revision.value()?.clone())),
            seq_len: first(&stated, length).map(|length| length.convert(count)),
            attention: attention(&stated),
        }
    }
}

/// The value under the first name that is written, or else the first default.
fn first(stated: &Stated, names: &[&str]) -> Option<Known<Value>> {
    let is_set = |known: &&Known<Value>| known.value().is_none_or(|value| !value.is_null());
    let by_default = |name: &&str| {
        // A null in place of a default, as for TRL's max_length, lifts the limit.
        let value =
            stated.default(name).filter(|value| !value.is_null() && stated.written(name).is_none())?;
        let owner = stated.launch.recipe.as_ref().map_or("the program", |recipe| recipe.framework.title());
        Some(Known::Is(value, Origin::new(Holder::Library(owner), *name)))
    };
    let written = names.iter().find_map(|name| stated.written(name).filter(is_set).cloned());
    written.or_else(|| names.iter().find_map(by_default))
}

fn attention(stated: &Stated) -> Option<Known<String>> {
    let is_llamafactory =
        stated.launch.recipe.as_ref().is_some_and(|recipe| recipe.framework == Framework::LlamaFactory);
    let names: &[&str] =
        if is_llamafactory { &["flash_attn"] } else { &["attn_implementation", "attn_impl"] };
    let switched = |names: &[&str], kind: &str| {
        let switch = first(stated, names).filter(|switch| switch.value().is_none_or(is_on))?;
        Some(switch.convert(|_| Some(kind.into())))
    };
    let named = first(stated, names)
        .or_else(|| switched(&FLASH_SWITCHES, FLASH))
        .or_else(|| switched(&["eager_attention"], "eager"))
        .or_else(|| switched(&["flex_attention"], "flex_attention"))
        .or_else(|| switched(&["xformers_attention"], "xformers"))?;
    Some(match named.convert(|name| Some(name.as_text()?.to_ascii_lowercase())) {
        Known::Is(name, origin) => match name.as_str() {
            "sdpa" | "auto" => Known::Is("sdpa".into(), origin),
            "eager" | "disabled" => Known::Is("eager".into(), origin),
            // Such as flash_attention_3, ms-swift's flash_attn, or a kernel from the Hub.
            _ if name.contains("flash") || matches!(name.as_str(), "fa2" | "fa3") => {
                Known::Is(FLASH.into(), origin)
            }
            _ => Known::unknown(format!("\"{}\" is none of SDPA, eager and flash attention", brief(&name))),
        },
        other => other,
    })
}
