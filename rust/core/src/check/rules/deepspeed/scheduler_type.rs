//! Scheduler names that select nothing.

use super::prelude::*;

rule! {
    /// `scheduler.type` names no scheduler that works in this run.
    ///
    /// The type is the exact name of one of DeepSpeed's five schedulers or of a class in `torch.optim.lr_scheduler`;
    /// the Trainer's names, such as `cosine`, are neither. torch's schedulers refuse the wrapper that DeepSpeed puts
    /// around the optimizer, so they work only in fp32 without ZeRO.
    "scheduler-type", DeepSpeed(check)
}

/// These take functions or other schedulers, which no config can hold.
const NEEDS_OBJECTS: [&str; 4] = ["LambdaLR", "MultiplicativeLR", "SequentialLR", "ChainedScheduler"];

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let name = s.text(keys::SCHEDULER_TYPE).filter(|_| s.trains())?;
    let Some(class) = s.scheduler() else {
        out.error(|| {
            if let Some(first) = s.schema.class_is_new_in(ClassFamily::Scheduler, name) {
                return s.about(keys::SCHEDULER_TYPE, |key| {
                    format!(
                        "{key} is {name}, which DeepSpeed {} does not have; it is new in {first}",
                        s.schema.version
                    )
                });
            }
            let own = s.schema.class_names(ClassFamily::Scheduler);
            let near =
                closest(name, own.iter().copied().chain(s.schema.class_names(ClassFamily::TorchScheduler)));
            let finding = s.about(keys::SCHEDULER_TYPE, |key| {
                format!(
                    "{key} is {}, which DeepSpeed does not have; its own are {}",
                    Value::from(name),
                    listing(own, "and")
                )
            });
            match near {
                Some(near) => finding.with(Fix::set(
                    s.origin(keys::SCHEDULER_TYPE),
                    near,
                    near.eq_ignore_ascii_case(name),
                )),
                None if name == "cosine"
                    && s.schema.class(ClassFamily::Scheduler, "WarmupCosineLR").is_some() =>
                {
                    finding.choose("WarmupCosineLR")
                }
                None if name == "linear" => finding.choose("WarmupDecayLR"),
                None => finding,
            }
        });
        return None;
    };
    if NEEDS_OBJECTS.contains(&class.name) {
        out.error(|| {
            s.about(keys::SCHEDULER_TYPE, |key| {
                format!("{key} is {name}, which takes Python objects, so the script must build it")
            })
        });
    } else if class.family == ClassFamily::TorchScheduler
        && (s.stage()? > 0 || s.model_dtype()? != Dtype::Fp32)
    {
        out.error(|| {
            s.about(keys::SCHEDULER_TYPE, |key| {
                format!("{key} is torch's {name}, which refuses the optimizer wrapper of ZeRO, fp16 and bf16")
            })
        });
    }
    Some(())
}
