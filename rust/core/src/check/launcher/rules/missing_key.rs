//! Keys that the launcher cannot do without.

use super::prelude::*;

rule! {
    /// The launcher file lacks a key that `accelerate launch` needs.
    ///
    /// Every file needs `distributed_type`, and one for SageMaker also `ec2_instance_type` and `iam_role_name`. A
    /// missing `num_processes` or `num_machines` is a warning, since the command line can supply it.
    "launcher-missing-key", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    let needed: &[&str] = match launch.mode {
        Mode::SageMaker => &["distributed_type", "ec2_instance_type", "iam_role_name"],
        _ => &["distributed_type"],
    };
    for name in needed.iter().filter(|name| launch.entry(name).is_none()) {
        out.error(|| Finding::new(KeyPath::from(*name), "Accelerate refuses a file without this key"));
    }
    if launch.mode == Mode::SageMaker {
        return None;
    }
    let lacks_processes = match launch.entry("num_processes").map(|entry| entry.written) {
        None => launch.entry("distributed_type")?.written.as_text() != Some("NO"),
        Some(Value::Null) => launch.is_distributed(),
        Some(count) => count.as_whole() == Some(-1),
    };
    let lacks_machines = launch.reads(When::Local)
        && launch.entry("num_machines").is_some_and(|entry| entry.written.is_null());
    for (name, lacking) in [
        ("num_processes", lacks_processes && launch.options.world_size.is_none()),
        ("num_machines", lacks_machines),
    ] {
        if lacking {
            out.warning(|| {
                Finding::new(
                    name.into(),
                    format!("it is not set, so the launch fails unless you pass --{name}"),
                )
            });
        }
    }
    Some(())
}
