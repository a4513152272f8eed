//! Reads a Hugging Face `config.json`. Sizes must be there; other fields take Transformers' defaults.

use super::family::{Family, LARGEST_SIZE, Setting, Size, Window};
use super::shape::{Activation, Shape};
use crate::error::{Error, Result};
use crate::text::{brief, listing};
use crate::typed::{Fraction, Whole, from_value};
use crate::value::{Map, Value};

const ACTIVATIONS: [(&str, Activation); 14] = [
    ("silu", Activation::SavesInput),
    ("swish", Activation::SavesInput),
    ("gelu", Activation::SavesInput),
    ("gelu_pytorch_tanh", Activation::SavesInput),
    ("mish", Activation::SavesInput),
    ("relu", Activation::SavesOutput),
    ("sigmoid", Activation::SavesOutput),
    ("tanh", Activation::SavesOutput),
    ("gelu_new", Activation::NewGelu),
    ("gelu_accurate", Activation::NewGelu),
    ("gelu_python_tanh", Activation::NewGelu),
    ("gelu_fast", Activation::FastGelu),
    ("quick_gelu", Activation::QuickGelu),
    ("relu2", Activation::SquaredRelu),
];

const GIVE_A_COUNT: &str =
    "give its parameter count (parameters=, or --parameters) to estimate model states only";

pub fn read_shape(config: &Map) -> Result<Shape> {
    let family = read_family(config)?;
    let is_on = |setting: &Setting<bool>| setting.read(config).map(Option::unwrap_or_default);
    let drops =
        |setting: &Setting<Fraction>| setting.read(config).map(|rate| rate.is_some_and(|rate| rate.0 > 0.0));

    let hidden = required(&family.hidden, config)?;
    let heads = required(&family.heads, config)?;
    let intermediate = match (family.intermediate.read(config)?, family.widening) {
        (None, Some(widening)) => widening * hidden,
        _ => required(&family.intermediate, config)?,
    };
    let vocab = required(&family.vocab, config)?;
    let layers = required(&family.layers, config)?;
    let activation = family.activation.read(config)?.unwrap_or_default();
    let [kv_heads, head_dim] = read_heads(family, config, hidden, heads)?;
    let (window, windowed) = read_windows(family.window.as_ref(), config, layers)?;
    Ok(Shape {
        family,
        vocab,
        hidden,
        intermediate,
        heads,
        kv_heads,
        head_dim,
        turned_dim: (family.rotary_share.read(config)?)
            .map(|share| ((head_dim as f64 * share.0) as u64).next_multiple_of(2)),
        positions: family.learned_positions.read(config)?.map(|count| count.0),
        windowed,
        window,
        activation: *lookup(&ACTIVATIONS, family.activation.key_in(config), &activation)?,
        tied: is_on(&family.tied)?,
        qkv_bias: is_on(&family.qkv_bias)?,
        output_bias: is_on(&family.output_bias)?,
        feed_forward_bias: is_on(&family.feed_forward_bias)?,
        parallel_residual: is_on(&family.parallel_residual)?,
        upcast_attention: is_on(&family.upcast_attention)?,
        embedding_dropout: drops(&family.embedding_dropout)?,
        residual_dropout: drops(&family.residual_dropout)?,
        attention_dropout: drops(&family.attention_dropout)?,
    })
}

/// The hidden size of a model of any family, if its config has a usable one under the usual name.
pub fn stated_hidden_size(config: &Map) -> Option<u64> {
    from_value::<Size>(config.get("hidden_size")?, "").ok().map(|size| size.0)
}

fn read_family(config: &Map) -> Result<&'static Family> {
    let value = |key| config.at(key).unwrap_or(&Value::Null);
    let Some(name) = from_value::<Option<&str>>(value("model_type"), "model_type")? else {
        return Err(Error::config("model_type", "missing, so this is not a model's config.json"));
    };
    let family = lookup(Family::all(), "model_type", name)?;
    for (key, block) in &family.not_covered {
        if from_value::<Option<bool>>(value(key), key.as_str())? == Some(true) {
            return Err(Error::config(key, format!("{block} is not covered; {GIVE_A_COUNT}")));
        }
    }
    Ok(family)
}

/// The number of key and value heads, and the size of each head.
fn read_heads(family: &Family, config: &Map, hidden: u64, heads: u64) -> Result<[u64; 2]> {
    let heads_key = family.heads.key_in(config);
    if let Some(Whole(given)) = family.kv_heads.given(config)? {
        divides(family.kv_heads.key_in(config), given, heads_key, heads)?;
    }
    let kv_heads = family.kv_heads.read_nullable(config)?.map_or(heads, |count| count.0);
    let head_dim = family.head_dim.read(config)?.map(|size| size.0);
    if head_dim.is_none() && (!family.rounds_head_dim || heads > hidden) {
        divides(heads_key, heads, family.hidden.key_in(config), hidden)?;
    }
    let head_dim = head_dim.unwrap_or(hidden / heads);
    if heads.max(kv_heads) * head_dim > LARGEST_SIZE {
        let cause = format!("all heads together must be at most {LARGEST_SIZE} wide");
        return Err(Error::config(family.head_dim.key_in(config), cause));
    }
    Ok([kv_heads, head_dim])
}

/// The sliding window, and which layers it applies to.
fn read_windows(window: Option<&Window>, config: &Map, layers: u64) -> Result<(Option<u64>, Vec<bool>)> {
    let switch = window.and_then(|window| window.switch.as_ref());
    let is_switched_on = switch.map_or(Ok(Some(true)), |switch| switch.read(config))? == Some(true);
    let Some(window) = window.filter(|_| is_switched_on) else {
        return Ok((None, vec![false; layers as usize]));
    };
    let first_layer = window.first_layer.read(config)?.map_or(0, |layer| layer.0);
    let size = window.size.read_nullable(config)?.map(|size| size.0);
    let windowed: Vec<bool> = match window.layer_types.read(config)? {
        Some(kinds) => kinds.0.iter().map(|kind| kind == "sliding_attention").collect(),
        None => (0..layers).map(|layer| size.is_some() && layer >= first_layer).collect(),
    };
    if windowed.len() as u64 != layers {
        let cause = format!("must have one entry for each of the {layers} layers, not {}", windowed.len());
        return Err(Error::config(window.layer_types.key_in(config), cause));
    }
    Ok((size, windowed))
}

fn required<const MOST: u64>(setting: &Setting<Whole<1, MOST>>, config: &Map) -> Result<u64> {
    let missing = || {
        Error::config(setting.key_in(config), "missing from the model's config, and a size is never guessed")
    };
    Ok(setting.read(config)?.ok_or_else(missing)?.0)
}

fn divides(key: &str, divisor: u64, whole_key: &str, whole: u64) -> Result<()> {
    if whole.is_multiple_of(divisor) {
        return Ok(());
    }
    Err(Error::config(key, format!("{divisor} does not divide {whole_key}, which is {whole}")))
}

fn lookup<'a, T>(known: &'a [(impl AsRef<str>, T)], key: &str, name: &str) -> Result<&'a T> {
    known.iter().find(|(known, _)| known.as_ref() == name).map(|(_, found)| found).ok_or_else(|| {
        let covered = listing(known.iter().map(|(name, _)| name.as_ref()), "and");
        Error::config(key, format!("\"{}\" is not covered, only {covered} are; {GIVE_A_COUNT}", brief(name)))
    })
}
