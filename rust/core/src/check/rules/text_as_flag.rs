//! Text under a key that is only tested for truth.

use super::prelude::*;

rule! {
    /// A flag is given as text, and any text counts as on.
    ///
    /// Outside its strict sections DeepSpeed takes a flag as Python does, so `"false"` is true. Its file reader also
    /// turns Python's `False` into such text. The fix writes the flag that the text spells; it is unsafe if that
    /// switches the setting off.
    "text-as-flag", Entry(check)
}

fn check(s: &Settings, given: &Given, out: &mut Findings) -> Option<()> {
    if given.key.kind != Kind::Bool || given.key.read_by != Style::ByHand {
        return None;
    }
    let (written @ Value::Text(_), Reading::Value(Value::Bool(true))) = s.open(given) else { return None };
    if written.is_auto() {
        return None;
    }
    let meant = given.key.respelt(written);
    let harmless = meant == Some(true.into());
    out.add(Severity::warning_if(!harmless), || {
        let fix = meant.map(|meant| Fix::set(s.path(given.key.id), meant, harmless));
        s.about(given.key.id, format!("{written} is text, and DeepSpeed counts any text as true")).with(fix)
    });
    Some(())
}
