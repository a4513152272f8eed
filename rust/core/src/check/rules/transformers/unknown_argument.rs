//! Names that the Trainer's arguments do not have.

use crate::check::rules::prelude::*;
use crate::libraries::transformers::{Arguments, TRANSFORMERS};
use crate::schema::UnknownKey;
use crate::text::{brief, closest, listing};

/// A report names this many arguments that it could not check, and counts the rest.
const LISTED: usize = 8;

rule! {
    /// `TrainingArguments` has no argument of this name.
    ///
    /// A name that this release of Transformers has dropped or does not have yet is an error, and so is one that
    /// misspells an argument. Any other name may belong to a subclass, and the report lists it as not checked.
    "trainer-unknown-argument", Trainer(check)
}

fn check(arguments: &Arguments, out: &mut Findings) -> Option<()> {
    let mut of_a_subclass = Vec::new();
    for unknown in arguments.unknown_keys().iter().filter(|unknown| !unknown.name.starts_with('_')) {
        match explanation(arguments, unknown) {
            Some(message) => out.error(|| Finding::new(arguments.origin_of(unknown), message).on_key()),
            None => of_a_subclass.push(brief(&unknown.name).into_owned()),
        }
    }
    if !of_a_subclass.is_empty() {
        let more = (of_a_subclass.len() > LISTED).then(|| format!("{} more", of_a_subclass.len() - LISTED));
        let names = listing(of_a_subclass.into_iter().take(LISTED).chain(more), "and");
        out.unchecked(Unchecked::new(names, "TrainingArguments has no such argument, though a subclass may"));
    }
    Some(())
}

/// Why the name is wrong, if that is evident.
fn explanation(arguments: &Arguments, unknown: &UnknownKey) -> Option<String> {
    let (schema, name) = (arguments.schema, unknown.name.as_str());
    let successor = TRANSFORMERS.meant(name).flatten().filter(|meant| schema.find(meant).is_some());
    let refusal = format!("Transformers {} has no argument {}", schema.version, brief(name));
    match TRANSFORMERS.lifetime(name) {
        Some((first, _)) if schema.version < first => Some(format!("{refusal}; it is new in {first}")),
        Some((_, Some(gone))) => {
            let advice = successor.map(|new| format!(", and {new} takes its place")).unwrap_or_default();
            Some(format!("{refusal}; it was dropped in {gone}{advice}"))
        }
        _ => {
            // A subclass's own `mm_learning_rate` is as near to `learning_rate` as a slip is.
            let is_slip = |near: &&str| {
                !name.ends_with(&format!("_{near}"))
                    && schema.find(near).is_some_and(|key| !arguments.has(key.id))
            };
            let near = closest(name, schema.keys().map(|key| key.name)).filter(is_slip);
            successor.or(near).map(|meant| format!("{refusal}; did you mean {meant}?"))
        }
    }
}
