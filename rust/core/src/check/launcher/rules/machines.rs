//! How several machines find each other.

use super::prelude::*;

rule! {
    /// The address, port or rank keeps the machines from meeting.
    ///
    /// Several machines need `main_process_ip`, one fixed port, and each its own `machine_rank` from 0. With DeepSpeed
    /// they need a `deepspeed_hostfile` instead, unless `deepspeed_multinode_launcher` is `standard`. What the command
    /// line can supply is a warning. A port must be a number without quotes.
    "launcher-machines", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    let machines = launch.machines().filter(|_| launch.reads(When::Local))?;
    let rank = launch.int_or("machine_rank", 0);
    let port = launch.given("main_process_port");
    if let Some(entry) = port.filter(|_| launch.is_distributed()) {
        let in_range = |port: &i64| (0..=65535).contains(port);
        if !matches!(entry.written, Value::Int(port) if in_range(port)) {
            // Only the first machine tries the port before it hands it on as text.
            let tried = (machines == 1 || rank == Some(0)) && entry.written.as_bool().is_none();
            out.add(Severity::error_if(tried), || {
                let fix = form::evident_integer(entry.written)
                    .filter(in_range)
                    .map(|port| Fix::set(entry.path.clone(), port, true));
                entry
                    .about(format!(
                        "it must be an integer from 0 to 65535 without quotes, not {}",
                        entry.written
                    ))
                    .with(fix)
            });
        } else if machines > 1 && entry.written.as_whole() == Some(0) {
            out.warning(|| entry.about("with 0 each machine picks a port of its own, and they never meet"));
        }
    }
    if let Some(entry) =
        launch.given("machine_rank").filter(|_| rank.is_some_and(|rank| !(0..machines).contains(&rank)))
    {
        out.warning(|| {
            entry.about(format!("ranks count from 0, and must be below num_machines, which is {machines}"))
        });
    }
    let needed: &[&str] = match launch.mode {
        _ if machines == 1 => &[],
        Mode::Simple => &["main_process_ip", "main_process_port"],
        _ if launch.reads(When::Hostfile) => &["deepspeed_hostfile"],
        _ if launch.reads(When::Rendezvous) => &["main_process_ip"],
        _ => &[],
    };
    for name in needed.iter().filter(|name| launch.given(name).is_none()) {
        out.warning(|| {
            let (section, or) = match keys::nested(name) {
                Some((section, _)) => (section.name, ", or deepspeed_multinode_launcher: standard"),
                None => ("", ""),
            };
            Finding::new(
                KeyPath::from(section).child(*name),
                format!("{machines} machines need this key or --{name}{or}"),
            )
        });
    }
    if launch.is_filtered() && launch.given("deepspeed_exclusion_filter").is_some() {
        let entry = launch.given("deepspeed_inclusion_filter")?;
        out.warning(|| entry.about("it has no effect beside deepspeed_exclusion_filter"));
    }
    Some(())
}
