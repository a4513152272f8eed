//! Placeholders that nothing fills.

use super::prelude::*;
use crate::finding::Subject;
use crate::libraries::transformers::fill::fills_apex_key;

rule! {
    /// An `"auto"` stands where the host does not fill it.
    ///
    /// DeepSpeed itself fills nothing. In a strict section it drops the key, so `"stage": "auto"` means 0 and
    /// `"enabled": "auto"` means off; elsewhere the text stays and fails later. The Trainer and Accelerate fill a fixed
    /// list of keys, under their main names only, and raise on any other `"auto"` in the file. Accelerate alone does
    /// not fill `betas` or `eps`. Before 4.30 the Trainer works without Accelerate, and hands DeepSpeed whatever it
    /// does not fill itself, such as the stage.
    "unfilled-auto", DeepSpeedEntry(check), DeepSpeed(check_unknown_keys)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let (key, (written, state)) = (entry.key, s.read(entry));
    let hosted = s.is_under_accelerate();
    if hosted && key.kind != ValueType::Section && written.as_map().is_some() {
        report_within(s, s.origin(key.id), written, out);
    }
    if !written.is_auto() || key.removed || entry.implied_by.is_some() {
        return None;
    }
    match state {
        // It has been filled, with a value that the rules about types and ranges report.
        State::Bad(problem) if *problem != Problem::Auto => {}
        State::Bad(_) if hosted && key.hosts.overwrite => {}
        State::Bad(_) if hosted => out.error(|| {
            let finding = s.about(key.id, |subject| refusal(s, subject));
            // The host fills a key only under its main name, so the fix renames the key or section that uses an alias.
            let mut aliased = std::iter::successors(Some(key), |key| {
                Some(s.schema.key(key.parent)).filter(|_| key.id != keys::ROOT)
            });
            match aliased
                .find(|key| s.entry(key.id).is_some_and(|entry| entry.by_alias))
                .filter(|_| s.host().fills(key))
            {
                Some(renamed) => finding.with(Fix::relocate(
                    s.origin(renamed.id),
                    s.origin(renamed.parent).child(renamed.name),
                    true,
                )),
                None => finding.removable(key.conversion.style != Style::ByHand || key.knows_auto()),
            }
        }),
        State::Bad(_) => out.add(Severity::error_if(s.refuses(key)), || {
            s.about(key.id, |subject| {
                format!(
                    "DeepSpeed does not fill the \"auto\" in {subject}, and needs \
                     {}; only the Trainer and Accelerate do",
                    key.expectation()
                )
            })
        }),
        State::Dropped if !key.knows_auto() => {
            out.warning(|| {
                s.about(key.id, |subject| {
                    format!(
                        "DeepSpeed does not fill the \"auto\" in {subject}; it drops the key and uses {}",
                        key.default
                    )
                })
            });
        }
        State::Value(_) if key.kind == ValueType::Bool && !hosted => {
            out.warning(|| {
                s.about(key.id, |key| {
                    format!("DeepSpeed does not fill the \"auto\" in {key}; here the text counts as true")
                })
            });
        }
        _ => {}
    }
    Some(())
}

fn check_unknown_keys(s: &Settings, out: &mut Findings) -> Option<()> {
    for unknown in s.unknown_keys().iter().filter(|_| s.is_under_accelerate()) {
        report_within(s, s.origin_of(unknown), &unknown.value, out);
    }
    Some(())
}

fn refusal(s: &Settings, key: Subject) -> String {
    format!("{} does not fill {key}, and raises on any \"auto\" that is left", s.host())
}

/// Reports each `"auto"` in a value that DeepSpeed's schema does not describe. The hosts search those too.
fn report_within(s: &Settings, path: Origin, value: &Value, out: &mut Findings) {
    // The hosts look keys up by dotted paths, so they never find one whose own name holds a dot.
    if path.path.name().contains('.') {
        return;
    }
    if value.is_auto() && !(s.host() == Host::Transformers && fills_apex_key(&path.to_string(), s.script())) {
        return out.error(|| Finding::about(path, |key| refusal(s, key)));
    }
    for (name, inner) in
        value.as_map().into_iter().flatten().filter(|(_, inner)| inner.is_auto() || inner.as_map().is_some())
    {
        report_within(s, path.child(name.clone()), inner, out);
    }
}
