//! Arguments of the Trainer that never reach DeepSpeed.

use super::prelude::*;
use crate::libraries::deepspeed::effective::default;
use crate::libraries::transformers::fill::{Fill, trainer_value};
use crate::libraries::transformers::{is_default, keys as trainer};

rule! {
    /// An argument of the Trainer has no effect under this config.
    ///
    /// The Trainer fills only the keys that are present. Where one is missing, DeepSpeed's default applies in place of
    /// the argument, and an `optimizer` or `scheduler` section replaces the Trainer's choice altogether. Write the key
    /// as `"auto"`, or remove the section.
    "trainer-argument-ignored", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.host() != Host::Transformers || !out.wants_advice() {
        return None;
    }
    let has_optimizer = s.optimizer().is_some();
    let scheduler_sets_rate =
        s.scheduler().is_some_and(|class| !class.takes("cos_min_ratio") && s.has(keys::WARMUP_MAX_LR));
    let derives_accumulation =
        !s.is_under_accelerate() && s.has(keys::GLOBAL_BATCH) && s.has(keys::MICRO_BATCH);
    let candidates = [
        (keys::CLIPPING, true),
        (keys::ACCUMULATION, !s.takes_trainers_accumulation() && !derives_accumulation),
        (keys::LR, has_optimizer && !scheduler_sets_rate),
        (keys::WEIGHT_DECAY, has_optimizer),
        (
            keys::BETAS,
            s.optimizer().and_then(|optimizer| optimizer.class).is_some_and(|class| class.takes("betas")),
        ),
        (keys::WARMUP_STEPS, s.scheduler().is_some_and(|class| class.takes("warmup_num_steps"))),
    ];
    for (id, _) in candidates.into_iter().filter(|(id, applies)| *applies && !s.has(*id)) {
        let fill = Fill::of(id)?;
        let argument = fill.words;
        let standing =
            if id == keys::ACCUMULATION { Some(Value::Int(1)) } else { default(s, s.schema.key(id)) };
        let severity = match trainer_value(id, s) {
            Ok(wanted) if Some(&wanted) == standing.as_ref() => continue,
            Ok(_) if !fill.origins(s).all(is_default) => Severity::Warning,
            _ => Severity::warning_if(id == keys::LR),
        };
        out.add(severity, || {
            let standing = standing.map_or("the default".to_owned(), |value| value.to_string());
            let finding = s.about(id, |key| {
                format!(
                    "the config has no {key}, so the Trainer's {argument} is ignored and {standing} applies"
                )
            });
            let finding = fill
                .origins(s)
                .fold(finding, |finding, flag| finding.also(flag.clone(), "this has no effect"));
            if severity == Severity::Warning { finding.choose("auto") } else { finding }
        });
    }
    let argument =
        |id| s.script().trainer.as_ref()?.get(id).filter(|(_, origin)| !is_default(origin))?.0.as_text();
    let with_flag = |finding: Finding, id| match s.script().trainer_origin(id) {
        Some(flag) => finding.also(flag.clone(), "this is what the Trainer is given"),
        None => finding,
    };
    let same_shape = |wanted| match (wanted, s.text(keys::SCHEDULER_TYPE)) {
        ("linear", Some("WarmupDecayLR"))
        | ("cosine", Some("WarmupCosineLR"))
        | ("constant_with_warmup", Some("WarmupLR")) => true,
        // A `TrainingArguments` object holds this default as if it were written.
        ("linear", _) => s
            .script()
            .trainer_origin(trainer::LR_SCHEDULER_TYPE)
            .is_some_and(|origin| origin.source().is_none()),
        _ => false,
    };
    if let Some(wanted) =
        argument(trainer::LR_SCHEDULER_TYPE).filter(|wanted| s.has(keys::SCHEDULER) && !same_shape(*wanted))
    {
        out.warning(|| {
            with_flag(
                s.about(keys::SCHEDULER, |key| {
                    format!("the section {key} replaces the Trainer's {} schedule", Value::from(wanted))
                }),
                trainer::LR_SCHEDULER_TYPE,
            )
            .removable(false)
        });
    }
    if let Some(wanted) =
        argument(trainer::OPTIM).filter(|wanted| s.has(keys::OPTIMIZER) && !wanted.starts_with("adamw_torch"))
    {
        out.warning(|| {
            with_flag(
                s.about(keys::OPTIMIZER, |key| {
                    format!("the section {key} replaces the Trainer's {} optimizer", Value::from(wanted))
                }),
                trainer::OPTIM,
            )
            .removable(false)
        });
    }
    Some(())
}
