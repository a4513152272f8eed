//! Optimizer names that select nothing.

use super::prelude::*;
use crate::libraries::deepspeed::Optimizer;

rule! {
    /// `optimizer.type` names no optimizer that this release can build.
    ///
    /// The type is one of DeepSpeed's own, in any case, or the exact name of a class in `torch.optim`. `FusedAdam` and
    /// `DeepSpeedCPUAdam` are not types: `Adam` and `AdamW` choose between them. The 1-bit optimizers never worked with
    /// ZeRO, and were removed in 0.19.7. All this passes the config parser and fails in `initialize`.
    ///
    /// Lamb's kernel fails at the first step on tensors that are offloaded, and on the bf16 gradients of stage 0.
    "optimizer-type", DeepSpeed(check)
}

const ONE_BIT: [&str; 3] = ["onebitadam", "onebitlamb", "zerooneadam"];

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let name = s.text(keys::OPTIMIZER_TYPE).filter(|_| !s.uses_client_optimizer())?;
    let (optimizer, torch) = (s.optimizer(), s.script().torch);
    if let Some(span) = optimizer.and_then(|optimizer| TorchSpan::of_class(optimizer.class?))
        && !span.holds(torch)
    {
        out.error(|| {
            s.about(keys::OPTIMIZER_TYPE, |key| {
                format!("{key} is {name}, which torch.optim has only {}", span.in_words(torch))
            })
        });
        return None;
    }
    match optimizer {
        None => out.error(|| unknown(s, name)),
        Some(optimizer) if optimizer.is("LBFGS") => {
            out.error(|| {
                s.about(keys::OPTIMIZER_TYPE, |key| {
                    format!(
                        "{key} is LBFGS, which needs a closure at each step, and DeepSpeed never passes one"
                    )
                })
            });
        }
        Some(optimizer) if optimizer.is("Muon") => {
            out.warning(|| {
                s.about(keys::OPTIMIZER_TYPE, |key| {
                    format!(
                        "before {} this {key} selects torch's Muon, which refuses \
                         any parameter that is not a matrix",
                        changes::MUON_BUILT_IN
                    )
                })
            });
        }
        Some(optimizer) if optimizer.is("FusedAdam") && s.is_on(keys::LEGACY_FUSION) => {
            let wrapped = s.model_dtype()? == Dtype::Fp16
                || s.accumulation_dtype()? == Dtype::Bf16 && s.since(changes::BF16_GRADIENTS_WITHOUT_ZERO);
            if wrapped && s.stage()? == 0 {
                out.error(|| {
                    s.about(keys::LEGACY_FUSION, |key| {
                        format!("{key} calls Adam in a way that Adam no longer accepts")
                    })
                    .removable(true)
                });
            }
        }
        Some(Optimizer { builtin: Some("adagrad"), class: Some(class) }) if class.name.contains("Adam") => {
            out.warning(|| {
                let first = changes::ADAGRAD_WITHOUT_OFFLOAD;
                s.about(keys::OPTIMIZER_TYPE, |key| {
                    format!("before {first} this {key} builds {}, not Adagrad", class.name)
                })
            });
        }
        Some(optimizer) if optimizer.is("SparseAdam") => {
            out.warning(|| {
                s.about(keys::OPTIMIZER_TYPE, |key| {
                    format!("{key} is SparseAdam, which fails on any gradient that is dense")
                })
            });
        }
        Some(optimizer) if optimizer.is("FusedLamb") && s.offloads_optimizer()? => {
            // At stage 0, and in the bf16 optimizer, nothing is offloaded.
            if s.uses_zero_optimizer()? {
                out.error(|| {
                    s.about(keys::OPTIMIZER_TYPE, |key| {
                        format!(
                            "{key} is Lamb, which has only a GPU kernel, and offload \
                             hands it tensors in host memory"
                        )
                    })
                });
            }
        }
        Some(optimizer) if optimizer.is("FusedLamb") => {
            let is_unwidened = s.model_dtype()? == Dtype::Bf16 && s.accumulation_dtype()? == Dtype::Bf16;
            let is_pipeline = s.script().model_kind == Some(ModelKind::Pipeline);
            if is_unwidened
                && s.stage()? == 0
                && !is_pipeline
                && s.since(changes::BF16_GRADIENTS_WITHOUT_ZERO)
            {
                out.error(|| {
                    s.about(keys::OPTIMIZER_TYPE, |key| {
                        format!(
                            "{key} is Lamb, whose kernel takes no bf16 gradients, which it gets without ZeRO"
                        )
                    })
                });
            }
        }
        Some(optimizer) if matches!(optimizer.builtin?, "muadam" | "muadamw" | "musgd") => {
            out.note(|| {
                s.about(keys::OPTIMIZER_TYPE, |key| {
                    format!("this {key} needs the mup package, and its params are not checked")
                })
            });
        }
        Some(optimizer) if ONE_BIT.contains(&optimizer.builtin?) && s.stage()? > 0 => {
            out.error(|| {
                s.about(keys::OPTIMIZER_TYPE, |key| {
                    format!("{key} is a 1-bit optimizer, and those do not work with ZeRO")
                })
            });
        }
        Some(_) => {}
    }
    Some(())
}

fn unknown(s: &Settings, name: &str) -> Finding {
    let (written, version) = (Value::from(name), s.schema.version);
    let about = |advice: &str| {
        s.about(keys::OPTIMIZER_TYPE, |key| {
            format!("{key} is {written}, which DeepSpeed {version} does not have; {advice}")
        })
    };
    let lower = name.to_ascii_lowercase();
    let names = [ClassFamily::TorchOptimizer, ClassFamily::Builtin]
        .map(|family| s.schema.class_names(family))
        .concat();
    if ONE_BIT.contains(&lower.as_str()) {
        let finding =
            about(&format!("the 1-bit optimizers were removed in {}", changes::ONE_BIT_OPTIMIZERS_REMOVED));
        return finding.choose(if lower.ends_with("lamb") { "Lamb" } else { "Adam" });
    }
    if let Some(first) = s.schema.class_is_new_in(ClassFamily::Builtin, &lower) {
        return about(&format!("it is new in {first}"));
    }
    let bare = ["torch.optim.", "deepspeed", "cpu", "fused"]
        .iter()
        .fold(lower.as_str(), |name, prefix| name.trim_start_matches(prefix));
    match closest(bare.trim_end_matches("_torch"), names.iter().copied()) {
        Some(near) => {
            let finding = about(&format!("did you mean \"{near}\"?"));
            if near.eq_ignore_ascii_case(bare) { finding.respell(near) } else { finding.choose(near) }
        }
        None => about("the type is one such as Adam, AdamW or Lion, or a class of torch.optim"),
    }
}
