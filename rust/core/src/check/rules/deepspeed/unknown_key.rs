//! Keys that the release does not read.

use super::prelude::*;
use super::suggest::{self, Guess};
use super::switched_off::is_disabled;
use crate::edit::Edit;
use crate::schema::UnknownKey;

rule! {
    /// DeepSpeed does not know a key.
    ///
    /// Strict sections such as `zero_optimization` refuse it, which is an error. The top level and most other sections
    /// ignore it without a word, so the run goes on without the setting. There, a key that starts with `_` is taken as
    /// a comment, and is not reported.
    ///
    /// The message names the key that was probably meant: a near spelling, the same key in another section, or its
    /// name in another release. Correcting a key that was ignored switches the setting on, so that fix is unsafe.
    "unknown-key", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    for unknown in s.unknown_keys() {
        if unknown.is_comment() || unknown.section.section.open || unknown.shadowed_by.is_some() {
            continue;
        }
        // A strict section drops every "auto" before it looks at the names.
        let refused = unknown.section.section.strict
            && (unknown.section.section.keeps_auto || !unknown.value.is_auto());
        out.add(Severity::error_if(refused && s.release().is_known()), || describe(s, unknown, refused));
    }
    Some(())
}

fn describe(s: &Settings, unknown: &UnknownKey, refused: bool) -> Finding {
    let path = s.origin_of(unknown);
    let relocate = |key: &Key, safe| {
        suggest::free_place(s, key)
            .filter(|_| suggest::suits(key, &unknown.value))
            .map(|to| Fix::relocate(path.clone(), to, safe))
    };
    let remove = |safe| Some(Fix::remove(path.clone(), safe));
    let (hint, fix) = match suggest::guess(s, unknown) {
        // Where the key was ignored, this fix stays safe only in an upgrade from a release that read it.
        Some(Guess::Renamed(key)) => (format!("; this release calls it {}", key.path), relocate(key, true)),
        Some(Guess::NotYet(first)) => (format!("; it is new in {first}"), remove(false).filter(|_| refused)),
        Some(Guess::NoLonger(gone)) => {
            (format!("; it was dropped in {gone}"), remove(is_disabled(&unknown.value)))
        }
        Some(Guess::Misnamed(key)) => (["; did you mean ", key.path, "?"].concat(), relocate(key, refused)),
        Some(Guess::Misplaced(key)) => (format!("; it belongs at {}", key.path), relocate(key, refused)),
        Some(Guess::Wrapper) => ("; its keys belong one level up".to_owned(), unwrap(s, unknown, refused)),
        Some(Guess::Meaningless) => ("; it has no meaning in this section".to_owned(), remove(true)),
        None => (String::new(), None),
    };
    let fate = if refused { "refuses" } else { "ignores" };
    let fix = fix.or_else(|| remove(false).filter(|_| refused));
    Finding::about(path, |key| format!("DeepSpeed {} {fate} the key {key}{hint}", s.schema.version))
        .on_key()
        .with(fix)
}

fn unwrap(s: &Settings, wrapper: &UnknownKey, safe: bool) -> Option<Fix> {
    let path = s.origin_of(wrapper);
    let lift = |name: &str| {
        let place = suggest::free_place(s, s.schema.key(wrapper.section.child(name)?.0))?;
        Some(Edit::Move(path.path.child(name), place.path))
    };
    let mut edits = wrapper.value.as_map()?.iter().map(|(name, _)| lift(name)).collect::<Option<Vec<_>>>()?;
    edits.push(Edit::Remove(path.path.clone()));
    Some(Fix::in_config(&path, "move its keys one level up", safe, Change::Edits(edits)))
}
