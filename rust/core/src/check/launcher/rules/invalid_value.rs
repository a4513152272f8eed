//! Values that Accelerate cannot convert.

use super::prelude::*;

rule! {
    /// A value in a launcher file has the wrong type, or is none of the choices.
    ///
    /// Most values reach the script as text, and fail only when it converts them. YAML adds traps of its own:
    /// `mixed_precision: no` is a boolean, `gpu_ids: 0` a number, and `1e8` is text that is no integer. A list of
    /// classes must be one text, joined by commas without spaces.
    ///
    /// `gradient_accumulation_steps: auto` works under the Trainer, but not in a script that builds its own
    /// `Accelerator()`. That is an error with the host `accelerate`, and a warning if no host is given.
    "launcher-invalid-value", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    for entry in launch.entries.iter().filter(|entry| entry.read.is_none() && launch.reads(entry.key.when)) {
        out.error(|| describe(launch, entry));
    }
    check_sections(launch, out);
    check_placeholders(launch, out);
    let version =
        launch.given("fsdp_version").filter(|entry| entry.read.is_some() && launch.reads(When::Fsdp));
    if let Some(entry) = version.filter(|_| !launch.reads(When::Fsdp1) && !launch.reads(When::Fsdp2)) {
        // Any other version reads this key as FSDP 1's strategy, which its default is not.
        let strategy = launch.entry("fsdp_reshard_after_forward");
        let passes =
            strategy.is_some_and(|entry| Form::Numbered(keys::STRATEGIES, 5).read(entry.written).is_some());
        out.add(Severity::error_if(!passes), || {
            entry.about(format!("it must be 1 or 2, not {}", entry.written))
        });
    }
    // Only a launch without torchrun puts this one into the environment unconverted.
    let mode = launch.entry("dynamo_mode").filter(|entry| entry.written.as_text().is_none());
    if let Some(entry) = mode.filter(|_| launch.reads(When::Simple) && !launch.reads(When::Inductor)) {
        out.error(|| describe(launch, entry));
    }
    let kind = launch.entry("distributed_type")?;
    if launch.mode == Mode::SageMaker && kind.written.as_text() == Some("NO") {
        out.error(|| {
            kind.about("for this type Accelerate adds num_processes, which it then refuses on SageMaker")
                .choose(false)
        });
    }
    Some(())
}

fn describe(launch: &Launch, entry: &Entry) -> Finding {
    let (written, form) = (entry.written, entry.key.form);
    let text = form::exported(written).to_ascii_lowercase();
    let other_name = keys::OTHER_CHOICES
        .iter()
        .find(|(key, other, _)| *key == entry.key.name && *other == text)
        .map(|(_, _, choice)| Value::from(*choice));
    let evident = launch.misread(entry).and_then(|meant| form.read(meant));
    let evident = evident.or_else(|| form.respelt(written)).or(other_name);
    let found = match (launch.misread(entry), written) {
        (Some(_), Value::Text(_)) => format!("but YAML reads this as the text {written}"),
        (Some(_), _) => format!("but YAML reads this as {written}"),
        (None, _) => format!("not {written}"),
    };
    let finding = entry.about(format!("it must be {}, {found}", form.expectation()));
    match (evident, form.nearest(written)) {
        (Some(meant), _) => finding.respell(meant),
        (None, Some(near)) => finding.choose(near),
        (None, None) if written.is_null() => finding.removable(true),
        (None, None) => finding,
    }
}

fn check_sections(launch: &Launch, out: &mut Findings) {
    for section in keys::SECTIONS.iter().filter(|_| launch.mode != Mode::SageMaker) {
        let Some(value) = launch.config.get(section.name) else { continue };
        let fails = section.when == When::DeepSpeed && launch.mode == Mode::DeepSpeed;
        if value.as_map().is_some() || value.is_null() || !fails && !value.is_truthy() {
            continue;
        }
        out.add(Severity::error_if(fails), || {
            let finding =
                Finding::new(section.name.into(), format!("it must be a section of keys, not {value}"));
            match value.as_text().filter(|text| fails && text.ends_with(".json")) {
                Some(file) => finding.respell(crate::map! {"deepspeed_config_file" => file}),
                None => finding,
            }
        });
    }
}

/// In the config that Accelerate builds, these are what an `"auto"` would be filled from.
fn check_placeholders(launch: &Launch, out: &mut Findings) {
    let auto =
        |name| launch.given(name).filter(|entry| launch.reads(When::Plugin) && entry.written.is_auto());
    for entry in ["offload_optimizer_device", "offload_param_device"].into_iter().filter_map(auto) {
        out.error(|| entry.about("nothing fills \"auto\" here; name a device, or none").choose("none"));
    }
    if let Some(entry) =
        auto("gradient_accumulation_steps").filter(|_| launch.host() != Some(Host::Transformers))
    {
        out.add(Severity::error_if(launch.host().is_some()), || {
            entry
                .about("a script that builds its own Accelerator() fails on \"auto\"; without the key, the script's number applies")
                .removable(true)
        });
    }
}
