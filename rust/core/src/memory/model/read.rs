//! Reads a Hugging Face `config.json`. The main sizes must be there; other fields take Transformers' defaults.

use super::Size;
use super::build::{Builder, Weight};
use super::config::Config;
use super::formula::Scope;
use super::parameters::TensorKind;
use super::part::Part;
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::typed::from_value;
use crate::value::Map;

/// Beyond this, adapters could take a count past 64 bits.
const MOST_PARAMETERS: f64 = (1_u64 << 60) as f64;
/// What models call their table of learned positions.
const POSITION_TABLES: [&str; 2] = [".wpe", ".embed_positions"];

pub fn read_shape(written: &Map) -> Result<Shape> {
    let config = Config::of_model(written)?;
    let (family, scope) = (config.family, Scope::of(&config));
    let text_section = config.text_section()?;
    let text = text_section.as_deref().unwrap_or(&config);
    let flaw = check_sizes(text)?;
    let tied = family.tied.as_ref().map_or(Ok(false), |tied| scope.holds(tied))?;
    let mut builder = Builder::new(family);
    let model = builder.model(family.model.as_ref().ok_or_else(|| config.unfit())?, scope)?;
    let Builder { mut weights, layers, order, vision, traits, .. } = builder;

    let at = |path: &str| path.split('.').try_fold(&model, |part, name| part.named(name)).map(|part| &**part);
    let (Some(Part::Linear(head)), Some(Part::Module(language))) = (at(&family.head), at(&family.language))
    else {
        return Err(text.unfit());
    };
    let is_table = |weight: &&Weight| {
        weight.kind == TensorKind::Embedding && weight.path.starts_with(language.path.as_str())
    };
    let embedding = weights.iter().find(is_table).filter(|_| !language.passes.is_empty());
    let embedding = embedding.ok_or_else(|| text.unfit())?.path.clone();
    let has_positions = weights
        .iter()
        .filter(is_table)
        .any(|table| POSITION_TABLES.iter().any(|name| table.path.ends_with(name)));
    let positions = if has_positions { text.setting("max_position_embeddings")?.as_whole() } else { None };

    let is_head = |weight: &Weight| weight.kind == TensorKind::Linear && weight.path == head.path;
    weights.retain(|weight| !(tied && is_head(weight)));
    weights.iter_mut().filter(|weight| is_head(weight)).for_each(|weight| weight.kind = TensorKind::Head);
    let elements =
        |weight: &Weight| weight.shape.iter().fold(weight.copies as f64, |all, size| all * *size as f64);
    if weights.iter().map(elements).sum::<f64>() > MOST_PARAMETERS {
        return Err(Error::config("model", "its sizes together make more than 2^60 parameters"));
    }
    if head.inputs == 0 || head.outputs == 0 {
        return Err(Error::config("model", "its output layer has a size of 0"));
    }
    let type_at = |path| Some(written.at(path)?.as_text()?.to_owned());
    Ok(Shape {
        family,
        model_type: type_at("model_type").unwrap_or_default(),
        text_type: type_at("text_config.model_type"),
        vocab: head.outputs,
        hidden: head.inputs,
        tied,
        embedding,
        positions: positions.map(|count| count as u64),
        flaw,
        weights: weights.into(),
        layers,
        order,
        vision,
        traits,
        has_experts_apart: false,
        model,
    })
}

/// The hidden size of a model of any family, if its config has a usable one under the usual name.
pub fn stated_hidden_size(config: &Map) -> Option<u64> {
    from_value::<Size>(config.get("hidden_size")?, "").ok().map(|size| size.0)
}

/// Refuses sizes that do not go together. If a default is to blame, gives its key and the cause instead.
fn check_sizes(config: &Config) -> Result<Option<(String, String)>> {
    let size = |name| Ok::<_, Error>(config.setting(name)?.as_whole().filter(|size| *size > 0));
    if let (Some(kinds), Some(layers)) =
        (config.setting("layer_types")?.as_list(), size("num_hidden_layers")?)
        && kinds.len() as i64 != layers
        && config.has("layer_types")
    {
        let cause = format!("must have one entry for each of the {layers} layers, not {}", kinds.len());
        return Err(Error::config(config.key("layer_types"), cause));
    }
    let Some(heads) = size("num_attention_heads")? else { return Ok(None) };
    let heads_key = config.key("num_attention_heads");
    if let Some(hidden) = size("hidden_size")?.filter(|hidden| *hidden < heads && !config.has("head_dim")) {
        let cause = format!("{heads} does not divide {}, which is {hidden}", config.key("hidden_size"));
        return Err(Error::config(heads_key, cause));
    }
    let key = config.key("num_key_value_heads");
    match size("num_key_value_heads")?.filter(|groups| heads % groups != 0) {
        Some(groups) if config.has("num_key_value_heads") => {
            Err(Error::config(key, format!("{groups} does not divide {heads_key}, which is {heads}")))
        }
        groups => Ok(groups.map(|groups| {
            (key, format!("missing, and Transformers' default of {groups} does not divide {heads} heads"))
        })),
    }
}
