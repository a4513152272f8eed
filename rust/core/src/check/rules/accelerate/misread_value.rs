//! Values that pass, but as something else than they look.

use super::prelude::*;
use crate::schema::{Key, Style, ValueType};

rule! {
    /// Accelerate reads a value of a launcher file differently from how it looks.
    ///
    /// YAML reads `010` as 8, and `NO` without quotes as false. `debug: 'false'` is text, and so counts as true, while
    /// `zero3_save_16bit_model` takes anything but `true` for false.
    "launcher-misread-value", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    for entry in launcher.arguments().filter(|entry| launcher.is_read(entry.key)) {
        let (written, Some(read)) = (entry.written, entry.read) else { continue };
        if entry.key.id == keys::DISTRIBUTED_TYPE && written.as_text().is_none() {
            let means_no = *written == Value::Bool(false);
            out.add(Severity::warning_if(!means_no), || {
                let finding = entry.about(|key| {
                    format!("{key} is {written}, which names no type, so one plain process starts")
                });
                if means_no { finding.respell("NO") } else { finding }
            });
        } else if takes_anything_as_flag(entry.key) && !written.is_null() {
            let looks = exported::flag(written);
            if looks != read.as_bool() {
                out.warning(|| {
                    let fix = looks.map(|on| Fix::set(entry.origin.clone(), on, false));
                    entry
                        .about(|key| format!("{key} is {written}, which Accelerate takes for {read}"))
                        .with(fix)
                });
            }
        } else if let Some(meant) = launcher.misread(&entry).filter(|_| written.as_number().is_some()) {
            out.warning(|| {
                entry
                    .about(|key| format!("YAML reads {key} as {written}, not as {meant}"))
                    .choose(meant.clone())
            });
        }
    }
    Some(())
}

fn takes_anything_as_flag(key: &Key) -> bool {
    key.kind == ValueType::TrueOrElse || key.kind == ValueType::Bool && key.conversion.style == Style::ByHand
}
