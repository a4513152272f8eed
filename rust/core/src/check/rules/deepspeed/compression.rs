//! Techniques of compression that lack a setting.

use super::nested::Nested;
use super::prelude::*;

rule! {
    /// A technique under `compression_training` lacks a key, or names a method that it does not have.
    ///
    /// Until the section was removed in 0.19.7, DeepSpeed read each technique in it whether or not it was enabled.
    /// Weights that are quantized at the optimizer's step need fp16. `weight_quantization.quantized_initialization`
    /// is read only for a model that is built under `zero.Init`, so a fault there is a warning.
    "compression", DeepSpeed(check)
}

/// A name under `shared_parameters`, with the values that it takes.
type Choice = (&'static str, &'static [&'static str]);

const SYMMETRY: Choice = ("quantization_type", &["symmetric", "asymmetric"]);
const METHOD: Choice = ("method", &["l1", "topk"]);

/// Each technique, with its choices and the `params` that each of its groups needs.
const TECHNIQUES: [(&str, &[Choice], &[&str]); 6] = [
    (
        "weight_quantization",
        &[SYMMETRY, ("rounding", &["nearest", "stochastic"])],
        &["start_bits", "target_bits"],
    ),
    ("activation_quantization", &[SYMMETRY, ("range_calibration", &["dynamic", "static"])], &["bits"]),
    ("sparse_pruning", &[("method", &["l1", "topk", "snip_momentum"])], &["dense_ratio"]),
    ("row_pruning", &[METHOD], &["dense_ratio"]),
    ("head_pruning", &[METHOD], &["dense_ratio"]),
    ("channel_pruning", &[METHOD], &["dense_ratio"]),
];

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.is_on(keys::QUANTIZED_INITIALIZATION) && s.stage() == Some(3) {
        check_initialization(&Nested::at(s, keys::QUANTIZED_INITIALIZATION), out);
    }
    if !s.has_section(keys::COMPRESSION) || s.schema.key(keys::COMPRESSION).removed {
        return None;
    }
    let section = Nested::at(s, keys::COMPRESSION);
    for (name, choices, needed) in TECHNIQUES {
        let technique = section.child(name);
        if technique.value.is_none() {
            continue;
        }
        technique.require(&["different_groups"], Severity::Error, out);
        for (name, values) in choices {
            technique.child("shared_parameters").child(name).choose_among(values, Severity::Error, out);
        }
        for group in technique.child("different_groups").children() {
            if group.require(&["params"], Severity::Error, out) {
                group.child("params").require(needed, Severity::Error, out);
            }
            check_patterns(s, &group, out);
        }
    }
    let shared = |name| section.child(name).child("shared_parameters");
    if shared("head_pruning").child("enabled").is_on() {
        shared("head_pruning").require(&["num_heads"], Severity::Error, out);
    }
    check_momentum_pruning(&shared("sparse_pruning"), out);
    check_eigenvalues(s, &section, out);
    let weights = shared("weight_quantization");
    let at_step = weights.child("enabled").is_on() && !weights.child("quantize_weight_in_forward").is_on();
    if at_step {
        check_bits(&section.child("weight_quantization"), out);
    }
    if at_step && s.trains() && s.model_dtype()? != Dtype::Fp16 {
        out.error(|| {
            weights
                .child("enabled")
                .about(|key| format!("without quantize_weight_in_forward, {key} needs fp16"))
        });
    }
    Some(())
}

/// The patterns are regular expressions, and their default is a lone star, which is none.
fn check_patterns(s: &Settings, group: &Nested, out: &mut Findings) {
    if !s.trains() || !group.require(&["modules"], Severity::Error, out) {
        return;
    }
    let modules = group.child("modules");
    let starts_with_star = |pattern: &&Nested| pattern.text().is_some_and(|text| text.starts_with('*'));
    for pattern in modules.children().iter().chain([&modules]).filter(starts_with_star) {
        out.error(|| {
            pattern.about(|key| {
                format!("{key} is a regular expression, which cannot start with a star; \".*\" matches all")
            })
        });
    }
}

/// A group's bits count only once the script has called `init_compression`.
fn check_bits(technique: &Nested, out: &mut Findings) {
    let shared = |name| technique.child("shared_parameters").child(name);
    let needs_three_bits = shared("quantizer_kernel").is_on()
        || shared("quantization_type").text() == Some("asymmetric")
        || shared("rounding").text() == Some("stochastic");
    for params in technique.child("different_groups").children().iter().map(|group| group.child("params")) {
        let target = params.child("target_bits");
        let Some((start, end)) = params.child("start_bits").number().zip(target.number()) else { continue };
        if start < end {
            out.warning(|| target.about(|key| format!("{key} must not be above start_bits")));
        } else if end < 3.0 && needs_three_bits {
            out.warning(|| {
                target.about(|key| {
                    format!(
                        "{key} is below 3, where quantization is symmetric, to the \
                         nearest value, and has no kernel"
                    )
                })
            });
        }
    }
}

fn check_momentum_pruning(shared: &Nested, out: &mut Findings) {
    if shared.child("method").text() != Some("snip_momentum") {
        return;
    }
    let (ratio, end) = (shared.child("dense_ratio"), shared.child("schedule_offset_end"));
    if ratio.number().is_some_and(|ratio| ratio <= 0.0 || ratio >= 1.0) {
        out.error(|| ratio.about(|key| format!("{key} must lie between 0 and 1")));
    }
    let start = shared.child("schedule_offset").number().unwrap_or(1000.0);
    if end.number().is_some_and(|end| end < start) {
        out.error(|| end.about(|key| format!("{key} must be at least schedule_offset, which is {start}")));
    }
}

/// DeepSpeed looks for this switch directly under the section, not under a technique.
fn check_eigenvalues(s: &Settings, section: &Nested, out: &mut Findings) {
    let switch = section.child("shared_parameters").child("enabled");
    let eigenvalues = Nested::at(s, keys::QUANTIZE_TRAINING).child("eigenvalue").child("enabled");
    if switch.is_on() && !s.since(changes::EIGENVALUE_SECTION_READ) {
        out.error(|| {
            switch.about(|key| format!("DeepSpeed fails on {key}, which belongs under weight_quantization"))
        });
    } else if switch.is_on() && eigenvalues.is_on() {
        out.error(|| {
            eigenvalues
                .about(|key| {
                    format!(
                        "{key} asks for a schedule of quantization by eigenvalues, which DeepSpeed refuses"
                    )
                })
                .choose(false)
        });
    }
}

fn check_initialization(section: &Nested, out: &mut Findings) {
    section.require(&["num_bits", "symmetric", "group_dim", "group_size"], Severity::Warning, out);
    let (bits, symmetric) = (section.child("num_bits"), section.child("symmetric"));
    if bits.value.is_some_and(|bits| !matches!(bits.as_whole(), Some(4 | 8))) {
        out.warning(|| bits.about(|key| format!("{key} must be 4 or 8")));
    }
    if symmetric.is_on() {
        out.warning(|| {
            symmetric
                .about(|key| format!("{key} must be off, since only asymmetric quantization exists"))
                .choose(false)
        });
    }
}
