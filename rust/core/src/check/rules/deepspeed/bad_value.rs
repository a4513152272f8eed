//! What the rules about a wrong type, range or choice have in common.

use super::prelude::*;
use crate::libraries::transformers::fill::trainer_value;

/// The written value of an entry, if it has this problem.
#[inline]
pub fn has_problem<'a>(s: &Settings, entry: &'a Entry, problem: Problem) -> Option<&'a Value> {
    let (written, state) = s.read(entry);
    matches!(state, State::Bad(found) if *found == problem).then_some(written)
}

/// Says what an entry's value must be, and offers to respell it if its meaning is evident.
pub fn unexpected(s: &Settings, entry: &Entry) -> Finding {
    let (key, written) = (entry.key, s.read(entry).0);
    // An "auto" has this kind of problem only once the Trainer has filled it.
    if let Some(filled) = written.is_auto().then(|| trainer_value(key.id, s).ok()).flatten() {
        let (path, expected) = (key.path, key.expectation());
        return s
            .about(key.id, |_| format!("{path} must be {expected}, but the Trainer fills it with {filled}"));
    }
    let as_text = if written.as_text().is_some() && key.choices.is_empty() && key.kind != ValueType::Dtype {
        "the text "
    } else {
        ""
    };
    let finding =
        s.about(key.id, |subject| format!("{subject} must be {}, not {as_text}{written}", key.expectation()));
    let miscased_auto =
        written.as_text().is_some_and(|text| text.eq_ignore_ascii_case("auto")) && s.host().fills(key);
    match key.respelt(written) {
        Some(meant) => finding.respell(meant),
        None if miscased_auto => finding.respell("auto"),
        None => finding,
    }
}
