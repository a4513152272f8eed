//! Old names that still pass.

use super::prelude::*;
use crate::edit::Edit;

rule! {
    /// A key is deprecated.
    ///
    /// Most such keys still work, which is a note, and the fix writes the newer form. `cpu_offload_use_pin_memory` is
    /// accepted but carried over to nothing, which is a warning.
    "deprecated-key", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let key = entry.key;
    if key.id == keys::ZERO
        && let Some(on) = s.get(keys::ZERO)?.as_bool()
    {
        let stage = i64::from(on);
        out.note(|| {
            let finding =
                s.about(key.id, |key| format!("a flag for {key} is the deprecated form of stage {stage}"));
            if s.has(keys::OLD_ALLGATHER_SIZE) { finding } else { finding.respell(map! {"stage" => stage}) }
        });
    }
    if !key.deprecated {
        return None;
    }
    let value = s.get(key.id)?;
    let Some(new) = key.sets.map(|id| s.schema.key(id)) else {
        let hint = if key.id == keys::OLD_PIN_MEMORY {
            "; set pin_memory in offload_optimizer or offload_param"
        } else {
            ""
        };
        out.add(Severity::warning_if(*value != key.default), || {
            s.about(key.id, |key| format!("{key} is deprecated, and its value is ignored{hint}"))
                .on_key()
                .removable(true)
        });
        return Some(());
    };
    if s.entry(new.id).is_some_and(|new| new.implied_by.is_none()) {
        return None;
    }
    out.note(|| {
        let (old_path, new_path) = (s.origin(key.id), s.origin(key.parent).child(new.name));
        let fix = match (new.kind, value.is_truthy()) {
            (ValueType::Section, false) => Fix::remove(old_path, true),
            (ValueType::Section, true) => {
                let edits = vec![
                    Edit::Remove(old_path.path.clone()),
                    Edit::Set(new_path.path, map! {"device" => "cpu"}.into()),
                ];
                Fix::in_config(
                    &old_path,
                    format!("replace it with {}.device", new.name),
                    true,
                    Change::Edits(edits),
                )
            }
            _ => Fix::relocate(old_path, new_path, true),
        };
        s.about(key.id, |key| format!("{key} is deprecated in favour of {}", new.name)).on_key().with(fix)
    });
    Some(())
}
