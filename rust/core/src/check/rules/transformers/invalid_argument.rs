//! Values that an argument of the Trainer cannot have.

use crate::check::rules::prelude::*;
use crate::libraries::transformers::Arguments;
use crate::schema::{Problem, State};

rule! {
    /// An argument of the Trainer has the wrong type, or is none of the choices.
    ///
    /// No rule can compare such a value with the DeepSpeed config. A choice that Transformers does not list is a
    /// warning, since a subclass of the Trainer may add it.
    "trainer-invalid-argument", Trainer(check)
}

fn check(arguments: &Arguments, out: &mut Findings) -> Option<()> {
    for entry in arguments.entries() {
        let (written, State::Bad(problem)) = arguments.read(entry) else { continue };
        out.add(Severity::error_if(*problem != Problem::Choice), || {
            let message = match entry.key.nearest_choice(written) {
                Some(near) => format!("the Trainer has no choice {written}; did you mean {near}?"),
                None if *problem == Problem::Choice => format!("the Trainer has no choice {written}"),
                None => format!("the value must be {}, not {written}", entry.key.expectation()),
            };
            arguments.about(entry.key.id, message)
        });
    }
    Some(())
}
