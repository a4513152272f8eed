//! What DeepSpeed's own checkpoint writer needs.

use super::prelude::*;
use crate::launch::LauncherKind;

rule! {
    /// `checkpoint.writer` lacks `data_parallel`, or variables that only the `deepspeed` command sets.
    ///
    /// As soon as the section is present, `initialize` reads the number of machines from `CROSS_SIZE` and this one's
    /// place from `CROSS_RANK`, and fails without them. Under any other launcher, export both. Below ZeRO stage 3
    /// it also fails without `data_parallel`, unless the model is split or has experts.
    "checkpoint-writer", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let s =
        launch.deepspeed.as_ref()?.under_hosts.first().filter(|s| s.has_section(keys::CHECKPOINT_WRITER))?;
    let launcher = launch.invocation.as_ref().map(|invocation| &invocation.launcher);
    if !matches!(launcher, Some(LauncherKind::DeepSpeed)) {
        out.add(Severity::warning_if(launcher.is_some()), || {
            s.about(keys::CHECKPOINT_WRITER, |key| {
                format!(
                    "{key} needs CROSS_SIZE and CROSS_RANK in the environment, \
                     which only the deepspeed command sets"
                )
            })
            .on_key()
        });
    }
    let has_groups = s.script().model_kind.is_some()
        || s.is_on(keys::EXPERTS_ENABLED)
        || s.int(keys::AUTOTP_SIZE).is_some_and(|size| size > 1);
    if s.get(keys::WRITER_UNIT)?.is_null() && s.stage()? < 3 && !has_groups {
        out.warning(|| {
            s.about(keys::WRITER_UNIT, |key| {
                format!("below ZeRO stage 3, initialize fails without {key}, unless the script passes an mpu")
            })
            .choose("replica")
        });
    }
    Some(())
}
