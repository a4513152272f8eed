//! How several machines find each other.

use super::prelude::*;
use crate::schema::KeyId;

rule! {
    /// The address, port or rank keeps the machines from meeting.
    ///
    /// Several machines need `main_process_ip`, one fixed port, and each its own `machine_rank` from 0. With DeepSpeed
    /// they need a `deepspeed_hostfile` instead, unless `deepspeed_multinode_launcher` is `standard`. What the command
    /// line can supply is a warning, unless a script shows that it does not. A port must be a number without quotes,
    /// and has a key of its own.
    "launcher-machines", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let machines = launcher.machines().filter(|_| launcher.holds(when::LOCAL))?;
    let rank = launcher.int_or(keys::MACHINE_RANK, 0).filter(|_| launcher.settles_machines());
    let port = launcher.given(keys::MAIN_PROCESS_PORT);
    if let Some(entry) = port.filter(|_| launcher.holds(when::DISTRIBUTED)) {
        let in_range = |port: &i64| (0..=65535).contains(port);
        if !matches!(entry.written, Value::Int(port) if in_range(port)) {
            // A machine that tests whether the port is free needs a number. The others only pass it on as text.
            let tests_port = launcher.since(changes::PORT_TESTED)
                && (machines == 1
                    || rank == Some(0)
                    || !launcher.since(changes::PORT_TESTED_ON_FIRST_MACHINE));
            let tried = tests_port && entry.written.as_bool().is_none();
            out.add(Severity::error_if(tried), || {
                let fix = exported::evident_integer(entry.written).filter(in_range).map(|port| {
                    Fix::set(
                        entry.origin.clone(),
                        port,
                        tried || exported::text(entry.written) == port.to_string(),
                    )
                });
                entry
                    .about(|key| {
                        format!(
                            "{key} must be an integer from 0 to 65535 without quotes, not {}",
                            entry.written
                        )
                    })
                    .with(fix)
            });
        } else if machines > 1 && entry.written.as_whole() == Some(0) {
            out.warning(|| {
                entry.about(|key| {
                    format!("{key} is 0, so each machine picks a port of its own, and they never meet")
                })
            });
        }
    }
    if let Some(entry) =
        launcher.given(keys::MACHINE_RANK).filter(|_| rank.is_some_and(|rank| !(0..machines).contains(&rank)))
    {
        out.warning(|| {
            entry.about(|key| {
                format!("{key} counts from 0, and must be below num_machines, which is {machines}")
            })
        });
    }
    if let Some(entry) =
        launcher.given(keys::MAIN_PROCESS_IP).filter(|_| machines > 1 && launcher.holds(when::RENDEZVOUS))
        && let Some(port) = port_in(&exported::text(entry.written))
    {
        out.error(|| {
            entry.about(|key| {
                format!(
                    "{key} must name the first machine alone; {port} is a port, \
                     which belongs in main_process_port"
                )
            })
        });
    }
    let needed: &[KeyId] = match machines {
        1 => &[],
        _ if launcher.holds(when::ONE_PROCESS) => &[keys::MAIN_PROCESS_IP, keys::MAIN_PROCESS_PORT],
        _ if launcher.holds(when::DEEPSPEED)
            && launcher.known(keys::DEEPSPEED_MULTINODE_LAUNCHER).reason().is_some() =>
        {
            &[]
        }
        _ if launcher.holds(when::HOSTFILE) => &[keys::DEEPSPEED_HOSTFILE],
        _ if launcher.holds(when::RENDEZVOUS) => &[keys::MAIN_PROCESS_IP],
        _ => &[],
    };
    for id in needed.iter().copied().filter(|id| launcher.lacks(*id)) {
        out.add(Severity::error_if(launcher.has_all_flags && launcher.holds(when::RENDEZVOUS)), || {
            let or = if id == keys::DEEPSPEED_HOSTFILE {
                ", or deepspeed_multinode_launcher: standard"
            } else {
                ""
            };
            let name = launcher.schema.key(id).name;
            Finding::about(launcher.place_for(id), |key| {
                format!("{key} is not set, and {machines} machines need it or --{name}{or}")
            })
        });
    }
    if launcher.is_filtered() && launcher.given(keys::DEEPSPEED_EXCLUSION_FILTER).is_some() {
        let entry = launcher.given(keys::DEEPSPEED_INCLUSION_FILTER)?;
        out.warning(|| entry.about(|key| format!("{key} has no effect beside deepspeed_exclusion_filter")));
    }
    Some(())
}

/// The port in `29500` or `node0:29500`. An IPv6 address has further colons.
fn port_in(address: &str) -> Option<u16> {
    address.split_once(':').map_or(address, |(_, port)| port).parse().ok().filter(|port| *port > 0)
}
