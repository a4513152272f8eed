//! Values that an argument of the Trainer cannot have.

use crate::check::rules::prelude::*;
use crate::libraries::transformers::{Arguments, ArgumentsFrom, changes};
use crate::read::{Reader, parse};
use crate::schema::{Problem, State};

/// The arguments that take a dict as JSON text. The DeepSpeed config has rules of its own.
const TAKE_JSON: [&str; 5] = [
    "accelerator_config",
    "fsdp_config",
    "gradient_checkpointing_kwargs",
    "activation_checkpointing_kwargs",
    "lr_scheduler_kwargs",
];

rule! {
    /// An argument of the Trainer has the wrong type, is out of its range, or is none of the choices.
    ///
    /// No rule can compare such a value with the DeepSpeed config. A choice that Transformers does not list is a
    /// warning, since a subclass of the Trainer may add it.
    "trainer-invalid-argument", Trainer(check)
}

fn check(arguments: &Arguments, out: &mut Findings) -> Option<()> {
    for entry in arguments.bad_entries() {
        let (written, State::Bad(problem)) = arguments.read(entry) else { continue };
        out.add(Severity::error_if(*problem != Problem::Choice), || {
            arguments.about(entry.key.id, |key| match entry.key.nearest_choice(written) {
                Some(near) => format!("the Trainer has no choice {written} for {key}; did you mean {near}?"),
                None if *problem == Problem::Choice => {
                    format!("the Trainer has no choice {written} for {key}")
                }
                None => format!("{key} must be {}, not {written}", entry.key.expectation()),
            })
        });
    }
    check_ranges(arguments, out);
    let is_json_read = arguments.since(changes::JSON_IN_ARGUMENTS)
        && matches!(arguments.source(), ArgumentsFrom::Flags | ArgumentsFrom::Caller);
    for name in TAKE_JSON.into_iter().filter(|_| is_json_read) {
        let json = arguments.given(name).and_then(Value::as_text).filter(|text| text.starts_with('{'));
        if json.is_some_and(|json| parse(json, Reader::StrictJson).is_err()) {
            out.error(|| {
                Finding::about(arguments.origin_named(name), |key| {
                    format!(
                        "the Trainer reads {key} as JSON, which needs double quotes, \
                         and true and false in small letters"
                    )
                })
            });
        }
    }
    Some(())
}

fn check_ranges(arguments: &Arguments, out: &mut Findings) {
    let mut require = |name, expected: &str, holds: &dyn Fn(f64) -> bool| {
        if let Some(value) =
            arguments.given(name).filter(|value| value.as_number().is_some_and(|number| !holds(number)))
        {
            out.error(|| {
                Finding::about(arguments.origin_named(name), |key| {
                    format!("{key} must be {expected}, not {value}")
                })
            });
        }
    };
    if arguments.since(changes::WARMUP_STEPS_MAY_BE_SHARE) {
        require("warmup_ratio", "0 or more", &|ratio| ratio >= 0.0);
    } else {
        require("warmup_ratio", "from 0 to 1", &|ratio| (0.0..=1.0).contains(&ratio));
    }
    if arguments.since(changes::ONE_WARMUP_STEP_ALLOWED) {
        require("warmup_steps", "0 or more", &|steps| steps >= 0.0);
    } else if arguments.since(changes::WARMUP_STEPS_CHECKED) {
        require("warmup_steps", "0 or above 1 in this release", &|steps| steps == 0.0 || steps > 1.0);
    }
    if arguments.since(changes::CACHE_STEPS_CHECKED) {
        require("torch_empty_cache_steps", "above 0", &|steps| steps > 0.0);
    }
}
