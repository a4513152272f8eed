//! What the hosts need of a config that DeepSpeed does not.

use super::prelude::*;
use crate::libraries::accelerate::{self, fill::replaces_accumulation};
use crate::libraries::transformers;

rule! {
    /// The Trainer or Accelerate reads the config differently from DeepSpeed.
    ///
    /// They look at a few keys themselves, convert nothing and know no alias. They need a `zero_optimization` section,
    /// take `"stage": "3"` for no ZeRO-3 when they load the model, and add a `bf16` section that hides `bfloat16`.
    /// They fail on `null` for a section that they look into, and the Trainer on an `autotp_size` of 0. They refuse
    /// AutoTP with a DeepSpeed before 0.16.4, which itself ignores the section.
    ///
    /// Accelerate before 0.23 replaces the config's accumulation with the `Accelerator`'s, and before 0.24 it needs
    /// `train_batch_size` to create a model in shards.
    "host-reading", DeepSpeed(check), Launch(check_sharded_init)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let host = Some(s.host()).filter(|host| *host != Host::DeepSpeed)?;
    if s.is_under_accelerate() {
        check_for_accelerate(s, host, out);
    }
    check_tensor_parallel(s, host, out);
    let written =
        s.written(keys::STAGE).filter(|written| written.as_text().is_some() && !written.is_auto())?;
    let stage = s.stage()?;
    out.add(Severity::warning_if(stage == 3), || {
        s.about(keys::STAGE, |key| {
            format!(
                "DeepSpeed converts the {written} of {key}, but {host} does not and so takes it for no stage"
            )
        })
        .respell(stage)
    });
    Some(())
}

fn check_for_accelerate(s: &Settings, host: Host, out: &mut Findings) {
    if !s.has(keys::ZERO) {
        out.error(|| {
            s.about(keys::ZERO, |key| format!("{host} needs the section {key}, even for stage 0"))
                .respell(map! {"stage" => 0})
        });
    }
    if s.entry(keys::BF16).is_some_and(|entry| entry.by_alias) {
        out.warning(|| {
            let finding = s.about(keys::BF16, |key| {
                format!("{host} adds its own bf16 section, and DeepSpeed then ignores {key}")
            });
            finding.with(Fix::relocate(s.origin(keys::BF16), s.origin(keys::ROOT).child("bf16"), true))
        });
    }
    if s.written(keys::OFFLOAD_OPTIMIZER).is_some_and(Value::is_null) && s.uses_client_optimizer() {
        out.error(|| {
            s.about(keys::OFFLOAD_OPTIMIZER, |key| {
                format!("{host} looks inside the section {key}, and fails on null")
            })
            .removable(true)
        });
    }
    if let Some(steps) = s.int(keys::ACCUMULATION).filter(|steps| *steps > 1 && replaces_accumulation(s))
        && s.origin(keys::ACCUMULATION).path.steps().len() == 1
        && !s.origin(keys::ACCUMULATION).is_in_script()
    {
        out.warning(|| {
            let first = accelerate::changes::ACCUMULATION_LEFT_OPEN;
            s.about(keys::ACCUMULATION, |key| {
                format!(
                    "before {first} Accelerate replaces the {steps} of {key} with the \
                     Accelerator's own number, which is 1 by default"
                )
            })
        });
    }
    if s.written(keys::BF16).is_some_and(Value::is_null) && s.get(keys::BF16).is_some() {
        // With fp16 on in the file, Accelerate looks at bf16 only if the script names a precision as well.
        let may_pass = host == Host::Accelerate && s.is_on(keys::FP16_ENABLED);
        out.add(Severity::error_if(!may_pass), || {
            s.about(keys::BF16, |key| format!("{host} looks inside the section {key}, and fails on null"))
                .removable(true)
        });
    }
}

/// The hosts read `autotp_size` as it is written, whether or not DeepSpeed's release knows it.
fn check_tensor_parallel(s: &Settings, host: Host, out: &mut Findings) -> Option<()> {
    let (origin, written) = match s.written(keys::AUTOTP_SIZE) {
        Some(written) => (s.get(keys::AUTOTP_SIZE).map(|_| None)?, written),
        None => {
            let section = s
                .unknown_keys()
                .iter()
                .find(|key| key.section.id == keys::ROOT && key.name == "tensor_parallel")?;
            (Some(s.origin_of(section).child("autotp_size")), section.value.child("autotp_size")?)
        }
    };
    let place = || origin.clone().unwrap_or_else(|| s.origin(keys::AUTOTP_SIZE));
    let by_trainer = |first| host == Host::Transformers && s.script().trainer_is_since(first);
    let is_read = by_trainer(transformers::changes::AUTOTP_READ)
        || s.is_under_accelerate() && s.script().accelerate_is_since(accelerate::changes::AUTOTP_READ);
    let first = changes::AUTOTP_UNDER_HOSTS;
    match (written.as_number(), s.int(keys::AUTOTP_SIZE)) {
        _ if !is_read => {}
        (_, Some(size)) if written.as_text().is_some() => out.error(|| {
            Finding::about(place(), |key| format!("{host} compares {key} with a number, and fails on text"))
                .respell(size)
        }),
        (Some(size), _) if size > 1.0 && !s.since(first) => {
            out.error(|| {
                Finding::about(place(), |key| format!("{host} needs DeepSpeed {first} or later for {key}"))
            });
        }
        (Some(0.0), _)
            if by_trainer(transformers::changes::AUTOTP_DIVIDES_WORLD)
                && !s.script().config_comes_from_launcher =>
        {
            out.error(|| {
                Finding::about(place(), |key| {
                    format!("the Trainer divides by {key}, so leave the key out instead of writing 0")
                })
                .removable(true)
            });
        }
        _ => {}
    }
    Some(())
}

fn check_sharded_init(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (s, first) = (launch.deepspeed_settings()?, accelerate::changes::GLOBAL_BATCH_OPTIONAL);
    let is_sharded = launch.accelerate.as_ref().is_none_or(|launcher| {
        launcher.lacks(accelerate::keys::ZERO3_INIT_FLAG)
            || launcher.is_set_on(accelerate::keys::ZERO3_INIT_FLAG)
    });
    if s.is_under_accelerate_before(first) && is_sharded && s.stage()? == 3 && !s.has(keys::GLOBAL_BATCH) {
        out.error(|| {
            s.about(keys::GLOBAL_BATCH, |key| {
                format!("{key} is missing, and before {first} Accelerate needs it at ZeRO stage 3")
            })
            .choose("auto")
        });
    }
    Some(())
}
