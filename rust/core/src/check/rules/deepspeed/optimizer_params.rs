//! Parameters that the optimizer's constructor refuses.

use super::constructor_parameters::report_parameters;
use super::nested::Nested;
use super::prelude::*;

rule! {
    /// `optimizer.params` holds something that the optimizer refuses or ignores.
    ///
    /// The section goes straight to a constructor, and which one depends on the type, on offload and on `torch_adam`.
    /// DeepSpeed's own Adam has no AMSGrad, and torch's classes check their ranges. `max_grad_norm` is always refused:
    /// clipping is the top-level `gradient_clipping`.
    "optimizer-params", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let optimizer = s.optimizer().filter(|_| s.has_section(keys::OPTIMIZER_PARAMS))?;
    let is_adam = s.is_built_as_adam();
    let takes = |name: &str| match name {
        "max_grad_norm" => false,
        "torch_adam" | "adam_w_mode" if is_adam => true,
        "fp32_optimizer_states" if is_adam && s.since(changes::ANY_ADAM_TAKES_FP32_STATES) => true,
        // DeepSpeed passes this argument to the constructor itself, so a second one is refused.
        "adamw_mode" if is_adam => false,
        _ => optimizer.class.is_none_or(|class| class.takes(name)),
    };
    report_parameters(s, keys::OPTIMIZER_PARAMS, optimizer.class, takes, out);
    if optimizer.builtin == Some("adamw") && s.is_off(keys::ADAM_W_MODE) {
        out.warning(|| {
            s.about(keys::ADAM_W_MODE, |key| {
                format!(
                    "type AdamW overrides {key} and keeps decoupled weight decay; \
                     use type Adam to switch that off"
                )
            })
        });
    }
    if optimizer.builtin == Some("muon") && s.since(changes::MUON_METHOD_CHOSEN) {
        let method = Nested::at(s, keys::OPTIMIZER_PARAMS).child("ns_method");
        method.choose_among(&["gram", "standard"], Severity::Error, out);
    }
    if matches!(optimizer.builtin, Some("onebitadam" | "onebitlamb" | "zerooneadam"))
        && s.is_on(keys::AMSGRAD)
    {
        out.error(|| {
            s.about(keys::AMSGRAD, |key| {
                format!("{key} is on, but the 1-bit optimizers have no AMSGrad variant")
            })
            .removable(false)
        });
    }
    let class = optimizer.class?;
    // CPU Adam hands the flag to its C++ code unconverted, and that takes a boolean or a number but no text.
    let is_no_number = |value: &Value| value.as_text().is_some() || value.depth() > 0;
    if optimizer.builtin == Some("adam")
        && class.name == "DeepSpeedCPUAdam"
        && s.written(keys::ADAM_W_MODE).is_some_and(is_no_number)
    {
        out.error(|| s.about(keys::ADAM_W_MODE, |key| format!("under offload {key} must be true or false")));
    }
    let is_torch = class.family == ClassFamily::TorchOptimizer;
    if !is_torch && s.is_on(keys::AMSGRAD) && class.takes("amsgrad") {
        let refused = class.name.starts_with("Fused")
            || class.name == "DeepSpeedCPUAdam" && s.since(changes::CPU_ADAM_REFUSES_AMSGRAD);
        out.add(Severity::error_if(refused), || {
            let fix = is_adam.then(|| Fix::set(s.origin(keys::TORCH_ADAM), true, false));
            s.about(keys::AMSGRAD, |key| format!("{key} is on, but {} has no AMSGrad variant", class.name))
                .with(fix)
        });
    }
    for id in [keys::LR, keys::EPS, keys::WEIGHT_DECAY, keys::MOMENTUM] {
        if s.number(id).is_some_and(|number| number < 0.0) && class.takes(s.schema.key(id).name) {
            out.add(Severity::error_if(is_torch), || {
                s.about(id, |key| format!("{key} must not be negative"))
            });
        }
    }
    if s.get(keys::EPS).is_some_and(|eps| eps.as_list().is_some())
        && class.takes("eps")
        && class.name != "Adafactor"
    {
        out.error(|| s.about(keys::EPS, |key| format!("{} takes one number as {key}", class.name)));
    }
    if class.name == "SGD" && s.is_on(keys::NESTEROV) && !s.flag(keys::MOMENTUM)? {
        out.error(|| s.about(keys::NESTEROV, |key| format!("{key} needs a momentum above 0")));
    }
    let betas = s.get(keys::BETAS)?.as_list().filter(|_| class.takes("betas"))?;
    if betas.len() != 2 {
        out.add(Severity::error_if(!s.scheduler_replaces_betas()), || {
            s.about(keys::BETAS, |key| format!("{key} needs two numbers, not {}", betas.len()))
        });
    } else if !betas.iter().filter_map(Value::as_number).all(|beta| (0.0..1.0).contains(&beta)) {
        out.add(Severity::error_if(is_torch), || {
            s.about(keys::BETAS, |key| format!("each of {key} must be at least 0 and below 1"))
        });
    } else if matches!(class.name, "Adam" | "AdamW") && betas.iter().any(|beta| matches!(beta, Value::Int(_)))
    {
        out.error(|| {
            s.about(keys::BETAS, |key| {
                format!(
                    "torch refuses the integer 0 in {key}, and DeepSpeed's file reader \
                     makes one of 0.0 too; use a tiny number"
                )
            })
        });
    }
    Some(())
}
