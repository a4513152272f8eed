//! Rules about the Trainer's arguments, wherever they are written.

pub mod conflict;
pub mod deepspeed_conflict;
pub mod fsdp_conflict;
pub mod invalid_argument;
pub mod overridden_argument;
pub mod trl_conflict;
pub mod unknown_argument;
pub mod wrapped_class;

use crate::finding::Finding;
use crate::libraries::transformers::{Arguments, is_default};

rules![
    unknown_argument,
    invalid_argument,
    conflict,
    deepspeed_conflict,
    fsdp_conflict,
    wrapped_class,
    trl_conflict,
    overridden_argument,
];

/// A finding about arguments that act together. It stands at the first that somebody wrote, and shows the others.
fn about_all(arguments: &Arguments, names: &[&str], message: impl Into<String>) -> Finding {
    let known = names.iter().filter(|name| arguments.value(name).is_some_and(|value| !value.is_null()));
    among(known.map(|name| arguments.origin_named(name)), message)
}

fn among(origins: impl IntoIterator<Item = crate::finding::Origin>, message: impl Into<String>) -> Finding {
    let (written, defaults): (Vec<_>, Vec<_>) = origins.into_iter().partition(|origin| !is_default(origin));
    let mut origins = written.into_iter().chain(defaults);
    let first = Finding::new(origins.next().unwrap_or_default(), message);
    origins.fold(first, |finding, origin| finding.also(origin, "this has a part in it"))
}
