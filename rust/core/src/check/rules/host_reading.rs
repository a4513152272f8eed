//! What the hosts need of a config that DeepSpeed does not.

use super::prelude::*;

rule! {
    /// The Trainer or Accelerate reads the config differently from DeepSpeed.
    ///
    /// They look at a few keys themselves, convert nothing and know no alias. They need a `zero_optimization` section,
    /// take `"stage": "3"` for no ZeRO-3 when they load the model, and add a `bf16` section that hides `bfloat16`.
    "host-reading", Config(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let host = Some(s.host()).filter(|host| *host != Host::DeepSpeed)?;
    if !s.has(keys::ZERO) {
        out.error(|| {
            s.about(keys::ZERO, format!("{host} needs this section, even for stage 0"))
                .respell(map! {"stage" => 0})
        });
    }
    if s.given(keys::BF16).is_some_and(|given| given.by_alias) {
        out.warning(|| {
            let finding = s.about(
                keys::BF16,
                format!("{host} adds its own bf16 section, and DeepSpeed then ignores this one"),
            );
            finding.with(Fix::relocate(s.path(keys::BF16), "bf16".into(), true))
        });
    }
    if s.written(keys::OFFLOAD_OPTIMIZER).is_some_and(Value::is_null) && s.uses_client_optimizer() {
        out.error(|| {
            s.about(keys::OFFLOAD_OPTIMIZER, format!("{host} looks inside this section, and fails on null"))
                .removable(true)
        });
    }
    let written =
        s.written(keys::STAGE).filter(|written| written.as_text().is_some() && !written.is_auto())?;
    let stage = s.stage()?;
    out.add(Severity::warning_if(stage == 3), || {
        s.about(
            keys::STAGE,
            format!("DeepSpeed converts {written}, but {host} does not and so takes it for no stage"),
        )
        .respell(stage)
    });
    Some(())
}
