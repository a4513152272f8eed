//! Arguments of the Trainer that never reach DeepSpeed.

use super::prelude::*;
use crate::libraries::deepspeed::effective::default;
use crate::libraries::transformers::fill::trainer_value;

rule! {
    /// An argument of the Trainer has no effect under this config.
    ///
    /// The Trainer fills only the keys that are present. Where one is missing, DeepSpeed's default applies in place of
    /// the argument, and an `optimizer` or `scheduler` section replaces the Trainer's choice altogether. Write the key
    /// as `"auto"`, or remove the section.
    "trainer-argument-ignored", Config(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.host() != Host::Transformers || !out.wants_advice() {
        return None;
    }
    let has_optimizer = s.optimizer().is_some();
    let scheduler_sets_rate =
        s.scheduler().is_some_and(|class| !class.takes("cos_min_ratio") && s.has(keys::WARMUP_MAX_LR));
    let candidates = [
        (keys::CLIPPING, "max_grad_norm", true),
        (keys::ACCUMULATION, "gradient_accumulation_steps", true),
        (keys::LR, "learning_rate", has_optimizer && !scheduler_sets_rate),
        (keys::WEIGHT_DECAY, "weight_decay", has_optimizer),
        (
            keys::BETAS,
            "adam_beta1 and adam_beta2",
            s.optimizer().and_then(|optimizer| optimizer.class).is_some_and(|class| class.takes("betas")),
        ),
        (
            keys::WARMUP_STEPS,
            "warmup_steps",
            s.scheduler().is_some_and(|class| class.takes("warmup_num_steps")),
        ),
    ];
    for (id, argument, _) in candidates.into_iter().filter(|(id, _, applies)| *applies && !s.has(*id)) {
        let standing =
            if id == keys::ACCUMULATION { Some(Value::Int(1)) } else { default(s, s.schema.key(id)) };
        let severity = match trainer_value(id, s) {
            Ok(wanted) if Some(&wanted) == standing.as_ref() => continue,
            Ok(_) => Severity::Warning,
            Err(_) => Severity::warning_if(id == keys::LR),
        };
        out.add(severity, || {
            let standing = standing.map_or("the default".to_owned(), |value| value.to_string());
            let finding = s.about(
                id,
                format!("it is missing, so the Trainer's {argument} is ignored and {standing} applies"),
            );
            if severity == Severity::Warning { finding.choose("auto") } else { finding }
        });
    }
    let argument = |name| s.script().training_arguments.as_ref()?.get(name)?.as_text();
    let same_shape = |wanted| {
        matches!(
            (wanted, s.text(keys::SCHEDULER_TYPE)),
            ("linear", _) | ("cosine", Some("WarmupCosineLR")) | ("constant_with_warmup", Some("WarmupLR"))
        )
    };
    if let Some(wanted) =
        argument("lr_scheduler_type").filter(|wanted| s.has(keys::SCHEDULER) && !same_shape(*wanted))
    {
        out.warning(|| {
            s.about(
                keys::SCHEDULER,
                format!("this section replaces the Trainer's {} schedule", Value::from(wanted)),
            )
            .removable(false)
        });
    }
    if let Some(wanted) =
        argument("optim").filter(|wanted| s.has(keys::OPTIMIZER) && !wanted.starts_with("adamw_torch"))
    {
        out.warning(|| {
            s.about(
                keys::OPTIMIZER,
                format!("this section replaces the Trainer's {} optimizer", Value::from(wanted)),
            )
            .removable(false)
        });
    }
    Some(())
}
