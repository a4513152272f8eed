//! Rules about a launch script and the commands in it.

pub mod broken_command;
pub mod exposed_secret;
pub mod gpu_count;
pub mod launcher_flag_value;
pub mod launcher_overridden;
pub mod launcher_unknown_flag;
pub mod missing_file;
pub mod no_launch;
pub mod node_count;
pub mod rendezvous;
pub mod sbatch_line;

rules![
    no_launch,
    broken_command,
    sbatch_line,
    launcher_unknown_flag,
    launcher_flag_value,
    launcher_overridden,
    gpu_count,
    node_count,
    rendezvous,
    missing_file,
    exposed_secret
];

/// An error if the launch fails, unless it stands under a condition that is not known.
fn certainly(invocation: &crate::launch::Invocation, fails: bool) -> crate::finding::Severity {
    crate::finding::Severity::error_if(fails && invocation.command.is_certain)
}
