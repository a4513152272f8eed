//! Keys that the launcher cannot do without.

use super::prelude::*;

rule! {
    /// The launcher file lacks a key that `accelerate launch` needs.
    ///
    /// Every file needs `distributed_type`, and one for SageMaker also `ec2_instance_type` and `iam_role_name`. A
    /// missing `num_processes` or `num_machines` is a warning, since the command line can supply it, and an error in a
    /// script whose command does not. Before 0.34 the file itself must have `num_processes`.
    "launcher-missing-key", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    // Without a file, the flags and the launcher's own defaults decide.
    if launcher.config.is_empty() {
        return None;
    }
    let needed: &[&str] = match launcher.is_on_sagemaker() {
        true => &["distributed_type", "ec2_instance_type", "iam_role_name"],
        false if launcher.since(changes::PROCESSES_OPTIONAL) => &["distributed_type"],
        false => &["distributed_type", "num_processes"],
    };
    for name in needed.iter().filter(|name| launcher.config.get(name).is_none()) {
        let place = launcher.origin(keys::ROOT).child(*name);
        out.error(|| Finding::about(place, |key| format!("Accelerate refuses a file without {key}")));
    }
    if launcher.is_on_sagemaker() {
        return None;
    }
    let lacks_processes = match launcher.argument(keys::NUM_PROCESSES).map(|entry| entry.written) {
        None if launcher.has(keys::NUM_PROCESSES) || needed.contains(&"num_processes") => false,
        None => launcher.config.get("distributed_type")?.as_text() != Some("NO"),
        Some(Value::Null) => launcher.holds(when::DISTRIBUTED),
        Some(count) => count.as_whole() == Some(-1),
    };
    let lacks_machines =
        launcher.holds(when::LOCAL) && launcher.has(keys::NUM_MACHINES) && launcher.lacks(keys::NUM_MACHINES);
    for (id, lacking) in [
        (keys::NUM_PROCESSES, lacks_processes && launcher.run().world_size.is_none()),
        (keys::NUM_MACHINES, lacks_machines),
    ] {
        if lacking {
            let name = launcher.schema.key(id).name;
            out.add(Severity::error_if(launcher.has_all_flags), || {
                launcher.about(id, |key| {
                    format!("{key} is not set, so the launch fails unless you pass --{name}")
                })
            });
        }
    }
    Some(())
}
