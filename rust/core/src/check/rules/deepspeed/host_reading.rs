//! What the hosts need of a config that DeepSpeed does not.

use super::prelude::*;

rule! {
    /// The Trainer or Accelerate reads the config differently from DeepSpeed.
    ///
    /// They look at a few keys themselves, convert nothing and know no alias. They need a `zero_optimization` section,
    /// take `"stage": "3"` for no ZeRO-3 when they load the model, and add a `bf16` section that hides `bfloat16`.
    /// They fail on `null` for a section that they look into, and the Trainer on an `autotp_size` of 0.
    "host-reading", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let host = Some(s.host()).filter(|host| *host != Host::DeepSpeed)?;
    if !s.has(keys::ZERO) {
        out.error(|| {
            s.about(keys::ZERO, format!("{host} needs this section, even for stage 0"))
                .respell(map! {"stage" => 0})
        });
    }
    if s.entry(keys::BF16).is_some_and(|entry| entry.by_alias) {
        out.warning(|| {
            let finding = s.about(
                keys::BF16,
                format!("{host} adds its own bf16 section, and DeepSpeed then ignores this one"),
            );
            finding.with(Fix::relocate(s.origin(keys::BF16), s.origin(keys::ROOT).child("bf16"), true))
        });
    }
    if s.written(keys::OFFLOAD_OPTIMIZER).is_some_and(Value::is_null) && s.uses_client_optimizer() {
        out.error(|| {
            s.about(keys::OFFLOAD_OPTIMIZER, format!("{host} looks inside this section, and fails on null"))
                .removable(true)
        });
    }
    check_unconverted(s, host, out);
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

/// Reports values that DeepSpeed would convert or ignore, but that the host uses as they are written.
fn check_unconverted(s: &Settings, host: Host, out: &mut Findings) {
    if let Some((written, size)) = s.written(keys::AUTOTP_SIZE).zip(s.int(keys::AUTOTP_SIZE)) {
        if written.as_text().is_some() {
            out.error(|| {
                s.about(keys::AUTOTP_SIZE, format!("{host} compares this with a number, and fails on text"))
                    .respell(size)
            });
        } else if size == 0 && host == Host::Transformers && !s.script().config_comes_from_launcher {
            out.error(|| {
                s.about(
                    keys::AUTOTP_SIZE,
                    "the Trainer divides by this size, so leave the key out instead of writing 0",
                )
                .removable(true)
            });
        }
    }
    if s.written(keys::BF16).is_some_and(Value::is_null) && s.get(keys::BF16).is_some() {
        // With fp16 on in the file, Accelerate looks at bf16 only if the script names a precision as well.
        let may_pass = host == Host::Accelerate && s.is_on(keys::FP16_ENABLED);
        out.add(Severity::error_if(!may_pass), || {
            s.about(keys::BF16, format!("{host} looks inside this section, and fails on null"))
                .removable(true)
        });
    }
}
