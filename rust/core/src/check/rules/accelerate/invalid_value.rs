//! Values that Accelerate cannot convert.

use super::prelude::*;
use crate::libraries::accelerate::ACCELERATE;
use crate::libraries::transformers::changes::{ACCUMULATION_LEFT_TO_LAUNCHER, ACCUMULATION_PASSED_AGAIN};
use crate::schema::Key;

rule! {
    /// A value in a launcher file has the wrong type, or is none of the choices.
    ///
    /// Most values reach the script as text, and fail only when it converts them. YAML adds traps of its own:
    /// `mixed_precision: no` is a boolean, `gpu_ids: 0` a number, and `1e8` is text that is no integer. A list of
    /// classes must be one text, joined by commas without spaces. Older releases take fewer forms: before 0.26,
    /// `fsdp_sharding_strategy` must be a number.
    ///
    /// `gradient_accumulation_steps: auto` works under the Trainer, but not in a script that builds its own
    /// `Accelerator()`. That is an error with the host `accelerate`, and a warning if no host is given. The Trainers
    /// from 4.46.2 to 5.1 fail on it too.
    "launcher-invalid-value", Accelerate(check), Launch(check_under_trainer)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let is_for_plugin =
        |key: &Key| matches!(key.facts.text("under"), Some("deepspeed_config" | "fsdp_config"));
    let is_converted = |key| launcher.is_read(key) && !(launcher.is_bypassed && is_for_plugin(key));
    for entry in launcher.arguments().filter(|entry| entry.read.is_none() && is_converted(entry.key)) {
        out.add(Severity::error_if(!entry.key.facts.is_on("bad_value_ignored")), || {
            describe(launcher, &entry)
        });
    }
    check_sections(launcher, out);
    check_placeholders(launcher, out);
    let version =
        launcher.given(keys::FSDP_VERSION).filter(|entry| entry.read.is_some() && launcher.holds(when::FSDP));
    if let Some(entry) = version.filter(|_| !launcher.holds(when::FSDP_1) && !launcher.holds(when::FSDP_2)) {
        // Under any other version Accelerate takes this key for an FSDP 1 strategy, and fails unless the file names one.
        let strategy = launcher.argument(keys::FSDP_RESHARD_AFTER_FORWARD);
        let passes = strategy.is_some_and(|entry| {
            launcher.schema.key(keys::FSDP_SHARDING_STRATEGY).read(entry.written).is_ok()
        });
        out.add(Severity::error_if(!passes), || {
            entry.about(|key| format!("{key} must be 1 or 2, not {}", entry.written))
        });
    }
    // A launch without torchrun puts the mode into the environment as it is, and so fails on anything but text.
    let mode = launcher.argument(keys::DYNAMO_MODE).filter(|entry| entry.written.as_text().is_none());
    if let Some(entry) = mode.filter(|_| launcher.holds(when::ONE_PROCESS) && !launcher.holds(when::INDUCTOR))
    {
        out.error(|| describe(launcher, &entry));
    }
    let kind = launcher.distributed_type()?;
    if launcher.holds(when::SAGEMAKER) && kind.written.as_text() == Some("NO") {
        out.error(|| {
            kind.about(|key| {
                format!("for this {key}, Accelerate adds num_processes, which it then refuses on SageMaker")
            })
            .choose(false)
        });
    }
    Some(())
}

fn describe(launcher: &Launcher, entry: &Argument) -> Finding {
    let (written, key) = (entry.written, entry.key);
    let text = exported::text(written).to_ascii_lowercase();
    let other_name =
        ACCELERATE.table("other_choices").and_then(|table| table.find([key.name, &text])).cloned();
    let evident = launcher.misread(entry).and_then(|meant| key.read(meant).ok());
    let evident =
        evident.or_else(|| key.respelt(written)).or(other_name.filter(|name| key.read(name).is_ok()));
    let found = match (launcher.misread(entry), written) {
        (Some(_), Value::Text(_)) => format!("but YAML reads it as the text {written}"),
        (Some(_), _) => format!("but YAML reads it as {written}"),
        (None, _) => format!("not {written}"),
    };
    let finding = entry.about(|subject| format!("{subject} must be {}, {found}", key.expectation()));
    match (evident, key.nearest_choice(written)) {
        (Some(meant), _) => finding.respell(meant),
        (None, Some(near)) => finding.choose(near),
        (None, None) if written.is_null() => finding.removable(true),
        (None, None) => finding,
    }
}

fn check_sections(launcher: &Launcher, out: &mut Findings) {
    for section in launcher.sections() {
        let Some(value) = launcher.config.get(section.name) else { continue };
        let fails = section.id == keys::DEEPSPEED_CONFIG && launcher.holds(when::DEEPSPEED);
        if value.as_map().is_some() || value.is_null() || !fails && !value.is_truthy() {
            continue;
        }
        out.add(Severity::error_if(fails), || {
            let finding = Finding::about(launcher.origin(section.id), |key| {
                format!("{key} must be a section of keys, not {value}")
            });
            match value.as_text().filter(|text| fails && text.ends_with(".json")) {
                Some(file) => finding.respell(crate::map! {"deepspeed_config_file" => file}),
                None => finding,
            }
        });
    }
}

/// Accelerate fills a DeepSpeed config from these keys, so nothing is left to fill an `"auto"` in the keys themselves.
fn check_placeholders(launcher: &Launcher, out: &mut Findings) {
    let auto = |name| {
        launcher
            .given(name)
            .filter(|entry| launcher.holds(when::DEEPSPEED_WITHOUT_FILE) && entry.written.is_auto())
    };
    for entry in [keys::OFFLOAD_OPTIMIZER_DEVICE, keys::OFFLOAD_PARAM_DEVICE].into_iter().filter_map(auto) {
        out.error(|| {
            entry
                .about(|key| format!("nothing fills \"auto\" in {key}; name a device, or none"))
                .choose("none")
        });
    }
    if let Some(entry) = auto(keys::GRADIENT_ACCUMULATION_STEPS)
        .filter(|entry| entry.read.is_some() && launcher.run().host != Some(Host::Transformers))
    {
        out.add(Severity::error_if(launcher.run().host.is_some()), || {
            entry
                .about(|key| {
                    format!(
                        "a script that builds its own Accelerator() fails on \"auto\" in {key}; \
                         without the key, the script's number applies"
                    )
                })
                .removable(true)
        });
    }
}

fn check_under_trainer(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher =
        launch.accelerate.as_ref().filter(|launcher| launcher.holds(when::DEEPSPEED_WITHOUT_FILE))?;
    let entry = launcher
        .given(keys::GRADIENT_ACCUMULATION_STEPS)
        .filter(|entry| entry.read.is_some_and(Value::is_auto))?;
    let release = launch.deepspeed_settings()?.script().releases.transformers?;
    if (ACCUMULATION_LEFT_TO_LAUNCHER..ACCUMULATION_PASSED_AGAIN).contains(&release) {
        out.error(|| {
            entry
                .about(|key| {
                    format!(
                        "the Trainer of Transformers {release} fails on \"auto\" in {key}; \
                         without the key, its own number applies"
                    )
                })
                .removable(true)
        });
    }
    Some(())
}
