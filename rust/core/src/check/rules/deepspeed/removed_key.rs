//! Keys of features that are gone.

use super::prelude::*;
use super::switched_off::is_disabled;

rule! {
    /// The release refuses a key whose feature was removed.
    ///
    /// Since 0.19.7 DeepSpeed tests for the presence of such keys, and 0.19.8 added `amp` to them, so even
    /// `"amp": {"enabled": false}` fails. The fix removes the key, and is safe if the feature was switched off.
    "removed-key", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let key = entry.key;
    if key.removed {
        out.error(|| {
            let when = DEEPSPEED
                .lifetime(key.path)
                .and_then(|(_, gone)| gone)
                .map(|gone| format!(" in {gone}"))
                .unwrap_or_default();
            let successor = key
                .facts
                .text("successor")
                .map(|path| format!("; its successor is {path}"))
                .unwrap_or_default();
            s.about(key.id, |key| {
                format!("{key} was removed{when}, and is refused even when it is off{successor}")
            })
            .on_key()
            .removable(is_disabled(s.read(entry).0))
        });
    }
    Some(())
}
