//! Settings of automatic tensor parallelism that it refuses.

use super::nested::Nested;
use super::prelude::*;

rule! {
    /// `tensor_parallel` describes a split that DeepSpeed cannot make.
    ///
    /// A `vocab_parallel_ce_backend` other than `torch` needs the vocabulary-parallel head, and `fused_linear` a ZeRO
    /// stage below 3. In `partition_config.layer_specs`, a `shape` lists sizes above 0 or -1, and may list the parts of
    /// a fused weight at `partition_dim`. An unknown `preset_model` is ignored, which is a warning.
    "tensor-parallel", DeepSpeed(check)
}

const PRESETS: [&str; 7] = ["llama", "bloom", "chatglm", "mixtral", "deepseek_v2", "qwen2", "phi3"];

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.int(keys::AUTOTP_SIZE)? < 2 {
        return None;
    }
    if let Some(name) = s.text(keys::TP_PRESET).filter(|name| Some(*name) != s.text(keys::EXPERT_PRESET))
        && !PRESETS.iter().any(|preset| preset.eq_ignore_ascii_case(name))
    {
        out.warning(|| {
            s.about(keys::TP_PRESET, |key| {
                format!("DeepSpeed ignores any {key} but {}", listing(PRESETS, "and"))
            })
        });
    }
    if s.has(keys::TP_PARTITIONS) {
        for layer in Nested::at(s, keys::TP_PARTITIONS).child("layer_specs").children() {
            check_layer(&layer, out);
        }
    }
    let backend = s.text(keys::TP_LOSS_BACKEND).filter(|backend| *backend != "torch")?;
    if backend == "fused_linear" && s.stage() == Some(3) {
        out.error(|| {
            s.about(keys::TP_LOSS_BACKEND, |key| {
                format!("{key} is fused_linear, which needs a ZeRO stage below 3")
            })
            .removable(false)
        });
    }
    if !s.flag(keys::TP_HEAD)? {
        // Left to itself, DeepSpeed splits a head that is tied to the embedding, if the model's own plan is followed.
        let is_certain = s.is_off(keys::TP_HEAD) || s.is_on(keys::TP_PARTITIONS);
        out.add(Severity::error_if(is_certain), || {
            s.about(keys::TP_LOSS_BACKEND, |key| {
                format!("{key} is {backend}, which needs vocab_parallel_lm_head")
            })
            .with(Fix::set(s.origin(keys::TP_HEAD), true, false))
        });
    }
    Some(())
}

fn check_layer(layer: &Nested, out: &mut Findings) -> Option<()> {
    let kind = layer.child("partition_type");
    let is = |name: &str| kind.text().unwrap_or("column").eq_ignore_ascii_case(name);
    let kinds = ["column", "row", "skip"];
    if !kinds.into_iter().any(is) {
        kind.choose_among(&kinds, Severity::Error, out);
        return None;
    }
    let shape = layer.child("shape");
    let sizes = shape.value.filter(|sizes| !sizes.is_null())?;
    let split = layer.child("partition_dim").number().unwrap_or(if is("column") { 0.0 } else { 1.0 });
    if let Some(fault) = shape_fault(sizes, split) {
        out.error(|| shape.about(|key| format!("{key} {fault}")));
    } else if is("column") && layer.child("gather_output").is_on() {
        out.warning(|| {
            shape.about(|key| {
                format!("beside gather_output, DeepSpeed refuses {key} for any layer that the patterns match")
            })
        });
    }
    Some(())
}

fn shape_fault(shape: &Value, split: f64) -> Option<String> {
    let Some(sizes) = shape.as_list() else { return Some("must be a list of sizes".into()) };
    if !(0.0..sizes.len() as f64).contains(&split) {
        return Some(format!("has no dimension {split} to split; see partition_dim"));
    }
    let is_size = |size: &Value| size.as_whole().is_some_and(|size| size > 0);
    sizes.iter().enumerate().find_map(|(index, size)| match size.as_list() {
        Some(_) if index as f64 != split => {
            Some(format!("may list parts only in dimension {split}, which is split"))
        }
        Some(parts) if parts.is_empty() || !parts.iter().all(is_size) => {
            Some(format!("must have parts that are whole numbers above 0, not {size}"))
        }
        None if !is_size(size) && size.as_whole() != Some(-1) => {
            Some(format!("must have sizes that are whole numbers above 0, or -1, not {size}"))
        }
        _ => None,
    })
}
