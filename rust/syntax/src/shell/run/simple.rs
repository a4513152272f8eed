//! A simple command: assignments, then a function, a builtin or a program.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Context, Shell};
use crate::shell::builtins::DECLARATIONS;
use crate::shell::parse::tree::{Node, RawWord};
use crate::shell::state::{Flow, Function, Status, Value, Variable};
use crate::shell::text::{Field, HoleKind, Text};
use crate::shell::trace::Command;
use crate::shell::word::Word;

/// Commands that set things up. A script that works counts on their success, unless it tests it.
const SETUP_COMMANDS: [&str; 20] = [
    "mkdir",
    "cp",
    "mv",
    "rm",
    "ln",
    "touch",
    "chmod",
    "sleep",
    "tee",
    "module",
    "ml",
    "conda",
    "mamba",
    "micromamba",
    "pip",
    "pip3",
    "apt-get",
    "wandb",
    "date",
    "sync",
];

impl Shell<'_> {
    pub fn run_simple(&mut self, all: &[RawWord], node: &Node) {
        let (script, here) = (self.script.clone(), self.here.clone());
        let is_assignment =
            |word: &&RawWord| word.assignment.as_ref().is_some_and(|found| !found.name.is_empty());
        let (assignments, raw) = all.split_at(all.iter().take_while(is_assignment).count());
        let name = raw.first().and_then(|word| word.plain(script.text.as_str())).unwrap_or_default();
        let last = self.last_command.take();
        let mut slips = self.find_slips(assignments, raw);
        slips.extend(self.find_placeholders(&node.redirects));
        self.substitution_status = None;
        if DECLARATIONS.contains(&name) && !self.state.functions.contains_key(name) {
            self.state.status = Status::SUCCESS;
            return self.declare_raw(name, &raw[1..]);
        }
        let is_printing = matches!(name, "echo" | "printf")
            && self.state.output.is_none()
            && node.redirects.is_empty()
            && raw.get(1).and_then(|word| word.plain(script.text.as_str())) != Some("-v");
        let words = self.within(Context { is_printing, ..self.context }, |shell| shell.expand_words(raw));
        let outer: Vec<_> = (assignments.iter().filter_map(|word| word.assignment.as_ref()))
            .map(|assignment| (&assignment.name, self.state.variables.get(&assignment.name).cloned()))
            .collect();
        for (word, assignment) in
            assignments.iter().filter_map(|word| Some((word, word.assignment.as_ref()?)))
        {
            let setting = self.expand_assignment(assignment);
            self.here = self.place(&word.span);
            if self.goes_on() {
                self.assign(setting);
            }
            if !words.is_empty() {
                self.variable_mut(&assignment.name).is_exported = true;
            }
        }
        self.here = here;
        if words.is_empty() {
            self.redirected(&node.redirects, |shell| {
                shell.state.status = shell.substitution_status.unwrap_or_default()
            });
            return self.note_lone_assignments(&node.span, assignments);
        }
        let next_index = self.trace.commands.len();
        if self.goes_on() && !self.take_as_stray(last.as_ref(), &node.span, &words) {
            self.redirected(&node.redirects, |shell| shell.call(&words, true));
            let is_recorded = |index: &usize| {
                self.trace.commands[*index].words.last().map(|word| &word.place)
                    == words.last().map(|word| &word.place)
            };
            let index = (next_index..self.trace.commands.len()).next_back().filter(is_recorded);
            slips.iter().for_each(|fault| self.blame(*fault, index));
            if let Some(index) = index {
                self.check_assignments_before(last.as_ref(), &node.span, index);
            }
            self.note_last_command(&node.span, &words, index);
        }
        for (name, variable) in outer.into_iter().rev() {
            self.state.put(name, variable);
        }
    }

    pub fn expand_words(&mut self, raw: &[RawWord]) -> Vec<Word> {
        let mut words = Vec::with_capacity(raw.len());
        for word in raw {
            let place = self.place(&word.span);
            for Field { text, may_split } in self.expand_word(word) {
                words.push(self.word_of(text, may_split, place.clone()));
            }
        }
        words
    }

    pub fn call(&mut self, words: &[Word], may_be_function: bool) {
        let Some((first, arguments)) = words.split_first() else { return };
        let name = first.known().unwrap_or_default();
        match self.state.functions.get(name).filter(|_| may_be_function).cloned() {
            Some(function) => self.call_function(&function, arguments),
            None if self.run_builtin(name, arguments) => {}
            None => self.run_program(words),
        }
    }

    pub fn run_wrapped(&mut self, words: &[Word]) {
        if !words.is_empty() {
            self.run_program(words);
        }
    }

    pub fn run_program(&mut self, words: &[Word]) {
        if self.follow_shell(words) || self.run_tool(words) {
            return;
        }
        let name = words[0].text_with("...");
        let name = name.rsplit('/').next().unwrap_or_default();
        let state = Arc::new(self.copy_state());
        self.spend(words.len());
        self.trace.commands.push(Command {
            words: words.to_vec(),
            cwd: state.cwd.known().map(PathBuf::from),
            place: self.here.clone(),
            is_certain: self.is_certain(),
            is_substituted: self.context.is_substituted,
            is_background: self.context.is_background,
            state,
            reads: self.reads.clone(),
        });
        self.note_made_files(name, &words[1..]);
        if self.state.output.is_some() {
            let mut output = Text::unknown(
                format!("the output of `{name}` is not known without running it"),
                HoleKind::Any,
            );
            output = output.derived_from(&Text::join(words.iter().map(|word| &*word.value), ""));
            self.print(&output);
        }
        self.state.status =
            if SETUP_COMMANDS.contains(&name) { self.expected_success() } else { Status::Unknown };
    }

    /// The status of something that could fail but is not meant to. Only `if` and `while` doubt it.
    pub fn expected_success(&self) -> Status {
        if self.context.is_asked { Status::Unknown } else { Status::SUCCESS }
    }

    fn call_function(&mut self, function: &Function, arguments: &[Word]) {
        let (earlier, here) = (self.jumps.len(), self.here.clone());
        let hidden = std::mem::take(&mut self.state.hidden);
        let script = std::mem::replace(&mut self.script, function.script.clone());
        self.with_arguments(arguments, |shell| {
            let context = Context { is_function: true, is_asked: false, loops: 0, ..shell.context };
            shell.within(context, |shell| shell.run_node(&function.body));
            shell.land(earlier, &here, |flow| if flow == Flow::Return { Flow::Next } else { flow });
        });
        for (name, variable) in std::mem::replace(&mut self.state.hidden, hidden) {
            self.state.put(&name, variable);
        }
        self.script = script;
    }

    /// Runs something with its own `$1`, `$2` and so on.
    pub fn with_arguments(&mut self, arguments: &[Word], run: impl FnOnce(&mut Self)) {
        let fields = arguments
            .iter()
            .map(|word| Field { text: Text::clone(&word.value), may_split: word.may_split() });
        let outer = std::mem::replace(&mut self.state.arguments, Arc::new(fields.collect()));
        // `main "$@"` hands the caller's arguments on.
        let are_callers = self.state.has_callers_arguments;
        self.state.has_callers_arguments &=
            ["$@", "${@}", "$*"].iter().any(|all| self.here.text().contains(all));
        run(self);
        (self.state.arguments, self.state.has_callers_arguments) = (outer, are_callers);
    }

    /// Makes a variable local to the running function.
    pub fn hide(&mut self, name: &str) {
        self.spend(self.state.hidden.len() / 8);
        if self.state.hidden.iter().all(|(hidden, _)| hidden != name) {
            let outer = self.state.variables.get(name).cloned();
            let mut local = Variable::new(Value::Unset, self.here.clone());
            local.is_exported = outer.as_ref().is_some_and(|outer| outer.is_exported);
            self.state.hidden.push((name.into(), outer));
            *self.variable_mut(name) = local;
        }
    }
}
