//! What DeepSpeed's own checkpoint writer needs of the launcher.

use super::prelude::*;
use crate::launch::LauncherKind;

rule! {
    /// `checkpoint.writer` needs variables that only the `deepspeed` command sets.
    ///
    /// As soon as the section is present, `initialize` reads the number of machines from `CROSS_SIZE` and this one's
    /// place from `CROSS_RANK`, and fails without them. Under any other launcher, export both.
    "checkpoint-writer", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let s =
        launch.deepspeed.as_ref()?.under_hosts.first().filter(|s| s.has_section(keys::CHECKPOINT_WRITER))?;
    let launcher = launch.invocation.as_ref().map(|invocation| &invocation.launcher);
    if !matches!(launcher, Some(LauncherKind::DeepSpeed)) {
        out.add(Severity::warning_if(launcher.is_some()), || {
            let message = "it needs CROSS_SIZE and CROSS_RANK in the environment, which only the deepspeed command sets";
            s.about(keys::CHECKPOINT_WRITER, message).on_key()
        });
    }
    Some(())
}
