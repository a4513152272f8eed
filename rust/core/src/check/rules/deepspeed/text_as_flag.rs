//! Text under a key that is only tested for truth.

use super::prelude::*;

rule! {
    /// A flag is given as text, and any text counts as on.
    ///
    /// Outside its strict sections DeepSpeed takes a flag as Python does, so `"false"` is true. Its file reader also
    /// turns Python's `False` into such text. The fix writes the flag that the text spells; it is unsafe if that
    /// switches the setting off.
    "text-as-flag", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    if entry.key.kind != ValueType::Bool || entry.key.conversion.style != Style::ByHand {
        return None;
    }
    let (written @ Value::Text(_), State::Value(Value::Bool(true))) = s.read(entry) else { return None };
    if written.is_auto() {
        return None;
    }
    let meant = entry.key.respelt(written);
    let harmless = meant == Some(true.into());
    out.add(Severity::warning_if(!harmless), || {
        let fix = meant.map(|meant| Fix::set(s.origin(entry.key.id), meant, harmless));
        s.about(entry.key.id, |key| {
            format!("{key} is the text {written}, and DeepSpeed counts any text as true")
        })
        .with(fix)
    });
    Some(())
}
