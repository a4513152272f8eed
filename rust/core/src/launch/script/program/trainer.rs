//! The Trainer's and TRL's arguments, from a program's flags and defaults.

use super::{ProgramArguments, Supplier};
use crate::finding::{Holder, Known, Origin};
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::argparse::{FlagValue, Parsed, ProblemKind};
use crate::libraries::transformers::{Arguments, ArgumentsFrom, TRANSFORMERS};
use crate::libraries::trl;
use crate::schema::Problem;
use crate::text::closest;
use crate::value::Value;

impl Launch {
    pub(super) fn bind_trainer(
        &mut self,
        program: &ProgramArguments,
        parsed: &Parsed,
        command: Origin,
        options: &LaunchOptions,
    ) {
        let schema = self.releases.choose(&TRANSFORMERS, options).schema;
        let arguments = self.trainer.get_or_insert_with(|| {
            Box::new(Arguments::empty(schema, ArgumentsFrom::Flags, command.holder.clone()))
        });
        // A program that builds the Trainer's arguments by hand may put anything in them.
        if !program.flags.has_trainer_class && program.declared.open_because().is_none() {
            return;
        }
        let mut values = program.defaults(parsed);
        let defaults = values.len();
        values.extend(parsed.values.iter().filter(|flag| program.reaches_trainer(&flag.name)).cloned());
        values.extend(program.declared.assigned().map(|name| FlagValue {
            name: name.into(),
            value: Known::unknown(format!("the program sets {name} itself")),
            origin: parsed.get(name).map_or_else(|| command.at(name), |flag| flag.origin.clone()),
        }));
        for (index, FlagValue { name, value, origin }) in values.iter().enumerate() {
            let Some(key) = schema.find(name) else { continue };
            // What the caller says of the program holds, unless a flag says otherwise.
            let is_callers =
                matches!(arguments.origin(key.id).holder, Holder::Caller) && arguments.has(key.id);
            let value = match value.value().map(|value| key.read(value)) {
                None if is_callers => continue,
                _ if is_callers && index < defaults => continue,
                // The parser took the value, so the program has a field of its own under that name.
                Some(Err(problem)) if problem != Problem::Choice || index < defaults => {
                    Known::unknown(format!("the program gives {name} a type of its own"))
                }
                _ => value.clone(),
            };
            arguments.set_known(key.id, value, origin.clone());
        }
        let classes = program.flags.trl_classes.clone();
        if !classes.is_empty() {
            prefer_bf16_as_trl_does(arguments, program);
            self.trl = Some(Box::new(trl::Arguments { classes, values }));
        }
    }
}

impl ProgramArguments {
    /// An option that the program adds to a plain parser is no field of the Trainer's arguments.
    fn reaches_trainer(&self, name: &str) -> bool {
        let is_plain = |option: &crate::value::Map| {
            option.get("name").and_then(Value::as_text) == Some(name)
                && !option.get("from_dataclass").is_some_and(Value::is_truthy)
        };
        self.flags.has_trainer_class || !self.declared.options().any(is_plain)
    }

    /// The defaults that are certain to apply.
    fn defaults(&self, parsed: &Parsed) -> Vec<FlagValue> {
        if !self.sees_all_of(parsed) || self.declared.assigns_unknown() {
            return Vec::new();
        }
        // Once a mistyped or renamed flag is mended, the default that it was meant to replace is gone.
        let names = || self.flags.flags().map(|(flag, _)| flag.name.as_str());
        let meant: Vec<&str> = (parsed.problems.iter())
            .filter(|problem| matches!(problem.kind, ProblemKind::Unknown { .. }))
            .map(|problem| problem.origin.path.name().trim_start_matches('-'))
            .filter_map(|name| TRANSFORMERS.meant(name).flatten().or_else(|| closest(name, names())))
            .collect();
        let defaults = self.flags.flags().filter(|(flag, _)| !meant.contains(&flag.name.as_str()));
        defaults
            .filter_map(|(flag, supplier)| {
                let supplier = if let Supplier::Library(title) = supplier { title } else { "the program" };
                let origin = Origin::new(Holder::Library(supplier), flag.name.as_str());
                Some(FlagValue {
                    name: flag.name.clone(),
                    value: Known::Is(flag.default.clone()?, origin.clone()),
                    origin,
                })
            })
            .collect()
    }
}

/// Where TRL's `bf16` is null by default, it is on unless `fp16` is.
///
/// Upstream: `__post_init__` in trainer/base_config.py, and in each config before that file came.
fn prefer_bf16_as_trl_does(arguments: &mut Arguments, program: &ProgramArguments) {
    let id = crate::libraries::transformers::keys::BF16;
    let origin = arguments.origin(id);
    let is_open = program
        .flags
        .stored_as("bf16")
        .is_some_and(|(flag, _)| flag.default.as_ref().is_some_and(Value::is_null));
    if let Some(fp16) = arguments.value("fp16").map(Value::is_truthy)
        && is_open
        && matches!(origin.holder, Holder::Library(title) if title == trl::TRL.title)
    {
        arguments.set(id, &Value::Bool(!fp16), origin);
    }
}
