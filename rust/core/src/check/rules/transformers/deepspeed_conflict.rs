//! Arguments that the Trainer refuses under DeepSpeed.

use super::about_all;
use crate::check::rules::prelude::*;
use crate::libraries::deepspeed::{Settings, keys};
use crate::libraries::transformers::changes;

rule! {
    /// The Trainer refuses this use of DeepSpeed.
    ///
    /// It evaluates without having trained only at ZeRO stage 3, and never takes `fsdp` beside DeepSpeed. Transformers
    /// 4 refuses Adafactor beside an `optimizer` section, and 4.30 to 4.33 refuse that section without a `scheduler`.
    "trainer-deepspeed-conflict", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let config = launch.deepspeed_settings().filter(|config| config.host() == Host::Transformers);
    let Some(arguments) = &launch.trainer else { return check_sections(config?, out) };
    if arguments.is_true("fsdp") && (config.is_some() || arguments.is_true("deepspeed")) {
        out.error(|| {
            about_all(arguments, &["fsdp", "deepspeed"], "the Trainer refuses fsdp together with DeepSpeed")
        });
    }
    let config = config?;
    let only_evaluates = launch.program.as_ref().is_some_and(|program| program.declared.trains_on_request())
        && arguments.value("do_train").is_some_and(|on| !on.is_truthy());
    if only_evaluates {
        let stage = config.stage().filter(|stage| *stage != 3)?;
        let asked = ["do_eval", "do_predict"].into_iter().find(|name| arguments.is_true(name))?;
        let message = format!(
            "with {asked} and without do_train, the Trainer can use DeepSpeed only \
             at ZeRO stage 3, and the stage is {stage}"
        );
        out.error(|| {
            about_all(arguments, &[asked, "do_train"], message)
                .also(config.origin(keys::STAGE), "the stage is set here")
        });
        return Some(());
    }
    if !config.has(keys::OPTIMIZER) {
        return None;
    }
    let is_named = arguments.since(changes::ADAFACTOR_REFUSED_BY_NAME)
        && arguments.value("optim").and_then(Value::as_text) == Some("adafactor");
    if !arguments.since(changes::ADAFACTOR_IGNORED) && (is_named || arguments.is_true("adafactor")) {
        let name = if is_named { "optim" } else { "adafactor" };
        let message = format!(
            "{name} selects Adafactor, which the Trainer refuses beside the \
             optimizer section of the DeepSpeed config"
        );
        out.error(|| {
            about_all(arguments, &[name], message).also(config.origin(keys::OPTIMIZER), "the section is here")
        });
    }
    check_sections(config, out)
}

fn check_sections(config: &Settings, out: &mut Findings) -> Option<()> {
    let release = config.script().releases.transformers?;
    let needs_scheduler = (changes::DEEPSPEED_THROUGH_ACCELERATE
        ..changes::OWN_SCHEDULE_FOR_DEEPSPEED_OPTIMIZER)
        .contains(&release);
    if needs_scheduler && config.has(keys::OPTIMIZER) && !config.has(keys::SCHEDULER) {
        out.error(|| {
            config
                .about(keys::OPTIMIZER, |key| {
                    format!("Transformers {release} refuses the section {key} without a scheduler section")
                })
                .on_key()
        });
    }
    Some(())
}
