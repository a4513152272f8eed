//! Reads a Hugging Face `config.json`. Sizes must be there; other fields take Transformers' defaults.

use super::fields::Fields;
use super::model::{Activation, Family, Shape};
use crate::error::{Error, Result};
use crate::text::{brief, listing};

/// With these two, a parameter count stays within 63 bits.
pub(super) const LARGEST_SIZE: u64 = 1 << 23;
const MOST_LAYERS: u64 = 1 << 11;

const FAMILIES: [(&str, Family); 7] = [
    ("llama", Family::Llama),
    ("mistral", Family::Mistral),
    ("qwen2", Family::Qwen2),
    ("qwen3", Family::Qwen3),
    ("gemma", Family::Gemma),
    ("gpt2", Family::Gpt2),
    ("gpt_neox", Family::GptNeoX),
];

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

pub(super) fn read_shape(config: Fields<'_>) -> Result<Shape> {
    let Some(name) = config.text("model_type")? else {
        return Err(Error::config("model_type", "missing, so this is not a model's config.json"));
    };
    match lookup(&FAMILIES, "model_type", name)? {
        Family::Gpt2 => gpt2(config),
        Family::GptNeoX => gpt_neox(config),
        family => llama_like(config, family),
    }
}

fn llama_like(config: Fields<'_>, family: Family) -> Result<Shape> {
    let default_activation = if family == Family::Gemma { "gelu_pytorch_tanh" } else { "silu" };
    let plain = plain(config, family, default_activation)?;
    let (default_kv_heads, default_head_dim) = match family {
        Family::Mistral => (Some(8), None),
        Family::Qwen2 => (Some(32), None),
        Family::Qwen3 => (Some(32), Some(128)),
        Family::Gemma => (Some(16), Some(256)),
        _ => (None, None),
    };
    let kv_heads = nullable(config, "num_key_value_heads", default_kv_heads)?.unwrap_or(plain.heads);
    if config.get("num_key_value_heads").is_some() {
        divides("num_key_value_heads", kv_heads, "num_attention_heads", plain.heads)?;
    }
    let head_dim = size(config, "head_dim")?.or(default_head_dim);
    if head_dim.is_none() && (family == Family::Llama || plain.head_dim == 0) {
        divides("num_attention_heads", plain.heads, "hidden_size", plain.hidden)?;
    }
    let head_dim = head_dim.unwrap_or(plain.head_dim);
    if plain.heads.max(kv_heads) * head_dim > LARGEST_SIZE {
        return Err(Error::config(
            "head_dim",
            format!("all heads together must be at most {LARGEST_SIZE} wide"),
        ));
    }
    let attention_bias = match family {
        Family::Mistral | Family::Qwen2 => false,
        _ => config.flag("attention_bias")?.unwrap_or(false),
    };
    let (window, windowed) = windows(config, family, plain.layers())?;
    Ok(Shape {
        kv_heads,
        head_dim,
        rotary_dim: head_dim,
        window,
        windowed,
        qkv_bias: attention_bias || family == Family::Qwen2,
        output_bias: attention_bias,
        feed_forward_bias: family == Family::Llama && config.flag("mlp_bias")?.unwrap_or(false),
        attention_dropout: drops(config, "attention_dropout", 0.0)?,
        ..plain
    })
}

fn gpt2(config: Fields<'_>) -> Result<Shape> {
    if config.flag("add_cross_attention")? == Some(true) {
        return Err(Error::config(
            "add_cross_attention",
            format!("cross-attention is not covered; {GIVE_A_COUNT}"),
        ));
    }
    let plain = plain(config, Family::Gpt2, "gelu_new")?;
    divides("n_head", plain.heads, "n_embd", plain.hidden)?;
    Ok(Shape {
        positions: size(config, key_in(config, Family::Gpt2, "max_position_embeddings"))?.or(Some(1024)),
        upcast_attention: config.flag("reorder_and_upcast_attn")?.unwrap_or(false),
        embedding_dropout: drops(config, "embd_pdrop", 0.1)?,
        residual_dropout: drops(config, "resid_pdrop", 0.1)?,
        attention_dropout: drops(config, "attn_pdrop", 0.1)?,
        ..plain
    })
}

fn gpt_neox(config: Fields<'_>) -> Result<Shape> {
    let plain = plain(config, Family::GptNeoX, "gelu")?;
    divides("num_attention_heads", plain.heads, "hidden_size", plain.hidden)?;
    let turned = config.fraction("rope_parameters.partial_rotary_factor")?.or(config.fraction("rotary_pct")?);
    let attention_bias = config.flag("attention_bias")?.unwrap_or(true);
    let hidden_dropout = drops(config, "hidden_dropout", 0.0)?;
    Ok(Shape {
        rotary_dim: ((plain.head_dim as f64 * turned.unwrap_or(0.25)) as u64).next_multiple_of(2),
        qkv_bias: attention_bias,
        output_bias: attention_bias,
        parallel_residual: config.flag("use_parallel_residual")?.unwrap_or(true),
        embedding_dropout: hidden_dropout,
        residual_dropout: hidden_dropout,
        attention_dropout: drops(config, "attention_dropout", 0.0)?,
        ..plain
    })
}

/// What all the families share: multi-head attention with biases and no dropout.
fn plain(config: Fields<'_>, family: Family, default_activation: &str) -> Result<Shape> {
    let key = |usual| key_in(config, family, usual);
    let required = |usual, most| {
        let missing =
            || Error::config(key(usual), "missing from the model's config, and a size is never guessed");
        config.whole(key(usual), 1, most)?.ok_or_else(missing)
    };
    let hidden = required("hidden_size", LARGEST_SIZE)?;
    let heads = required("num_attention_heads", LARGEST_SIZE)?;
    let (intermediate, activation_key) = match family {
        Family::Gpt2 => (size(config, "n_inner")?.unwrap_or(4 * hidden), "activation_function"),
        _ => (required("intermediate_size", LARGEST_SIZE)?, "hidden_act"),
    };
    let activation = config.text(activation_key)?.unwrap_or(default_activation);
    Ok(Shape {
        family,
        vocab: required("vocab_size", LARGEST_SIZE)?,
        hidden,
        intermediate,
        heads,
        kv_heads: heads,
        head_dim: hidden / heads,
        rotary_dim: 0,
        positions: None,
        windowed: vec![false; required("num_hidden_layers", MOST_LAYERS)? as usize],
        window: None,
        activation: lookup(&ACTIVATIONS, activation_key, activation)?,
        tied: config.flag("tie_word_embeddings")?.unwrap_or(matches!(family, Family::Gemma | Family::Gpt2)),
        qkv_bias: true,
        output_bias: true,
        feed_forward_bias: true,
        parallel_residual: false,
        upcast_attention: false,
        embedding_dropout: false,
        residual_dropout: false,
        attention_dropout: false,
    })
}

/// GPT-2 has its own names, and also answers to the usual ones, which win.
fn key_in(config: Fields<'_>, family: Family, usual: &'static str) -> &'static str {
    match usual {
        _ if family != Family::Gpt2 || config.get(usual).is_some() => usual,
        "hidden_size" => "n_embd",
        "num_attention_heads" => "n_head",
        "num_hidden_layers" => "n_layer",
        "max_position_embeddings" => "n_positions",
        _ => usual,
    }
}

/// The sliding window, and which layers it applies to.
fn windows(config: Fields<'_>, family: Family, layers: u64) -> Result<(Option<u64>, Vec<bool>)> {
    let first_windowed = match family {
        Family::Mistral => 0,
        Family::Qwen2 | Family::Qwen3 if config.flag("use_sliding_window")? == Some(true) => {
            config.whole("max_window_layers", 0, LARGEST_SIZE)?.unwrap_or(28)
        }
        _ => return Ok((None, vec![false; layers as usize])),
    };
    let window = nullable(config, "sliding_window", Some(4096))?;
    let windowed: Vec<bool> = match config.names("layer_types")? {
        Some(kinds) => kinds.iter().map(|kind| *kind == "sliding_attention").collect(),
        None => (0..layers).map(|layer| window.is_some() && layer >= first_windowed).collect(),
    };
    if windowed.len() as u64 != layers {
        let cause = format!("must have one entry for each of the {layers} layers, not {}", windowed.len());
        return Err(Error::config("layer_types", cause));
    }
    Ok((window, windowed))
}

fn size(config: Fields<'_>, key: &str) -> Result<Option<u64>> {
    config.whole(key, 1, LARGEST_SIZE)
}

/// A size for which `null` means something else than leaving it out.
fn nullable(config: Fields<'_>, key: &str, default: Option<u64>) -> Result<Option<u64>> {
    if config.0.get(key).is_some() { size(config, key) } else { Ok(default) }
}

fn drops(config: Fields<'_>, key: &str, default: f64) -> Result<bool> {
    Ok(config.fraction(key)?.unwrap_or(default) > 0.0)
}

fn divides(key: &str, divisor: u64, whole_key: &str, whole: u64) -> Result<()> {
    if whole.is_multiple_of(divisor) {
        return Ok(());
    }
    Err(Error::config(key, format!("{divisor} does not divide {whole_key}, which is {whole}")))
}

fn lookup<T: Copy>(known: &[(&str, T)], key: &str, name: &str) -> Result<T> {
    known.iter().find(|(known, _)| *known == name).map(|(_, found)| *found).ok_or_else(|| {
        let covered = listing(known.iter().map(|(name, _)| name), "and");
        Error::config(key, format!("\"{}\" is not covered, only {covered} are; {GIVE_A_COUNT}", brief(name)))
    })
}
