//! Reading variables, arguments and the shell's own values.

use std::sync::Arc;

use crate::shell::run::Shell;
use crate::shell::state::{Key, Value};
use crate::shell::text::{Field, HoleKind, Text};
use crate::shell::trace::Place;
use crate::shell::word::Expansion;

/// Every shell has these, with a value that depends on the machine or the moment.
const MACHINE_VARIABLES: [&str; 11] = [
    "HOME",
    "USER",
    "LOGNAME",
    "PATH",
    "SHELL",
    "HOSTNAME",
    "OSTYPE",
    "BASH",
    "BASH_VERSION",
    "BASH_VERSINFO",
    "FUNCNAME",
];
const MACHINE_NUMBERS: [&str; 10] =
    ["RANDOM", "SECONDS", "EPOCHSECONDS", "UID", "EUID", "PPID", "BASHPID", "LINENO", "PIPESTATUS", "SHLVL"];

impl Shell<'_> {
    /// What a variable that the script has not set stands for.
    pub fn absent(&self, name: &str) -> Text {
        match &self.state.unread_file {
            Some(file) => {
                Text::unknown(format!("${name} may be set by {file}, which could not be read"), HoleKind::Any)
            }
            None => Text::unknown(format!("${name} is not set"), HoleKind::Unset),
        }
    }

    /// The text of a variable, or of its first element. `None` if it is sure to be unset.
    pub fn lookup(&self, name: &str) -> Option<Text> {
        if let Ok(number) = name.parse::<usize>() {
            return self.argument(number);
        }
        let at_run_time =
            |kind| Some(Text::unknown(format!("${name} is known only when the script runs"), kind));
        match self.state.variables.get(&self.referred(name)).map(|variable| &variable.value) {
            Some(Value::Unset) => None,
            Some(Value::Scalar(text)) => Some(text.clone()),
            Some(Value::Array(elements)) => elements
                .get(&Key::Number(0))
                .or_else(|| elements.get(&Key::Name("0".into())))
                .map(|field| field.text.clone()),
            None => match name {
                "?" => self
                    .state
                    .status
                    .code()
                    .map(|code| Text::computed(code.to_string()))
                    .or_else(|| at_run_time(HoleKind::Number)),
                "#" => Some(count(&self.state.arguments)),
                "$" | "!" => at_run_time(HoleKind::Number),
                "-" | "_" => at_run_time(HoleKind::NotEmpty),
                "PWD" => Some(self.state.cwd.clone()),
                "IFS" => Some(Text::computed(" \t\n")),
                "OPTIND" => Some(Text::computed("1")),
                "BASH_SOURCE" => Some(self.script.name.clone()),
                _ if MACHINE_VARIABLES.contains(&name) => at_run_time(HoleKind::NotEmpty),
                _ if MACHINE_NUMBERS.contains(&name) => at_run_time(HoleKind::Number),
                _ => Some(self.absent(name)),
            },
        }
    }

    pub fn scalar(&self, name: &str) -> Text {
        self.lookup(name).unwrap_or_default()
    }

    fn argument(&self, number: usize) -> Option<Text> {
        let Some(index) = number.checked_sub(1) else { return Some(self.state.script_name.clone()) };
        let missing = || Text::unknown(format!("the argument ${number} is not given"), HoleKind::Argument);
        match self.state.arguments.iter().take(number).find(|field| field.may_split) {
            Some(field) if field.text.hole().is_some_and(|hole| hole.kind == HoleKind::Argument) => {
                Some(missing())
            }
            // `f $UNSET b` is meant to have `b` second.
            Some(field)
                if field.text.left_to_caller().is_none()
                    && !std::ptr::eq(field, self.state.arguments.get(index).unwrap_or(&Field::default())) =>
            {
                Some(field.text.blurred(HoleKind::Any))
            }
            _ => match self.state.arguments.get(index) {
                None if self.state.has_callers_arguments => Some(missing()),
                field => field.map(|field| field.text.clone()),
            },
        }
    }

    /// One element of an array. `None` if it is sure to be unset.
    pub fn element(&mut self, name: &str, index: &Text) -> Option<Text> {
        let variable = self.state.variables.get(&self.referred(name)).cloned();
        let Some((Value::Array(elements), is_associative)) =
            variable.as_ref().map(|found| (&found.value, found.is_associative))
        else {
            let text = self.lookup(name)?;
            return match self.calculate(index) {
                Ok(0 | -1) => Some(text),
                Ok(_) => text.hole().map(|_| text.clone()),
                Err(unknown) => Some(unknown),
            };
        };
        let Some(key) = self.key(index, is_associative, elements) else {
            return Some(
                if is_associative { index.clone() } else { self.calculate_text(index) }
                    .blurred(HoleKind::Any),
            );
        };
        self.spend(elements.len() / 16);
        let is_from_end = index.as_str().trim_start().starts_with('-');
        let shifts = |(at, field): &(&Key, &Field)| {
            field.may_split && (**at <= key || is_from_end) && (!is_associative || **at == Key::Number(0))
        };
        match elements.iter().find(shifts) {
            Some((_, field)) => Some(field.text.blurred(HoleKind::Any)),
            None => elements.get(&key).map(|field| field.text.clone()),
        }
    }

    /// All elements of an array, or all arguments, with their keys.
    pub fn elements(&self, name: &str) -> Vec<(Key, Field)> {
        let value = match self.state.variables.get(&self.referred(name)) {
            _ if matches!(name, "@" | "*") => Value::list(self.state.arguments.iter().cloned()),
            Some(variable) => variable.value.clone(),
            None => match self.scalar(name) {
                // An array cannot come from the caller.
                text if text.left_to_caller().is_some() => Value::Unset,
                text => Value::list([Field { may_split: text.hole().is_some(), text }]),
            },
        };
        value.into_elements().into_iter().collect()
    }

    /// Notes that some text comes out of a variable at `place`.
    pub fn note_read<'t>(&mut self, name: &str, place: Place, texts: impl IntoIterator<Item = &'t mut Text>) {
        let read = Arc::new(Expansion { name: name.into(), place });
        for text in texts {
            self.spend(1 + text.weight());
            if !self.context.is_printing {
                self.reads.add(text, &read);
            }
            text.note_read(&read);
        }
    }
}

/// How many elements there are.
pub fn count(fields: &[Field]) -> Text {
    match fields.iter().find(|field| field.may_split) {
        Some(field) => field.text.blurred(HoleKind::Number),
        None => Text::computed(fields.len().to_string()),
    }
}
