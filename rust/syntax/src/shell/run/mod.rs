//! Follows a parsed script.

mod assign;
mod backslashes;
mod branch;
mod compound;
mod continuation;
mod loops;
mod redirect;
mod scripts;
mod simple;
mod slips;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

pub use assign::Setting;
pub use scripts::Script;

use super::Files;
use super::fault::{Fault, FaultKind};
use super::state::{Flow, State, Status};
use super::text::{Hole, HoleKind, Text};
use super::trace::{Gap, Place, Trace};
use super::word::{Reads, Word};
use crate::limits::{SCRIPT_DEPTH, SCRIPT_STEPS, SCRIPT_VALUE_BYTES};
use crate::read::Span;

pub struct Shell<'a> {
    pub state: State,
    pub files: &'a dyn Files,
    pub reads: Arc<Reads>,
    /// The text that the spans in use point into.
    pub script: Arc<Script>,
    /// The command that is running.
    pub here: Place,
    pub context: Context,
    /// What the running command has taken to be unset, because the caller gave nothing.
    pub presumed: Option<Arc<Hole>>,
    /// The status of the running command's last substitution.
    pub substitution_status: Option<Status>,
    /// Files that a test has just failed to find. The script is ready for their absence.
    pub optional_files: Vec<PathBuf>,
    trace: Trace,
    /// The sides of unknown conditions that have jumped ahead, waiting for the place where they land.
    jumps: Vec<State>,
    last_command: Option<continuation::LastCommand>,
    parsed_files: HashMap<PathBuf, Arc<Script>>,
    steps: usize,
    depth: usize,
}

/// What surrounds the running command.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// Whether it runs depends on something unknown.
    pub is_doubtful: bool,
    /// Its status is tested, so `set -e` does not apply.
    pub is_condition: bool,
    /// It is the condition of an `if` or a loop.
    pub is_asked: bool,
    pub is_substituted: bool,
    pub is_background: bool,
    pub is_subshell: bool,
    pub is_function: bool,
    pub is_sourced: bool,
    /// Its words are only shown to the user.
    pub is_printing: bool,
    pub loops: usize,
}

impl<'a> Shell<'a> {
    pub fn new(state: State, here: Place, reads: Arc<Reads>, files: &'a dyn Files) -> Self {
        Self {
            state,
            files,
            reads,
            script: Arc::new(Script::new(Text::default(), here.clone(), Text::default())),
            here,
            context: Context::default(),
            presumed: None,
            substitution_status: None,
            optional_files: Vec::new(),
            trace: Trace::default(),
            jumps: Vec::new(),
            last_command: None,
            parsed_files: HashMap::default(),
            steps: 0,
            depth: 0,
        }
    }

    pub fn finish(mut self) -> Trace {
        slips::blame_line_endings(&mut self.trace);
        self.trace.steps = self.steps;
        self.trace
    }

    pub fn place(&self, span: &Span) -> Place {
        self.script.place(span)
    }

    pub fn word_of(&self, text: Text, may_split: bool, place: Place) -> Word {
        Word::new(text, may_split, place, &self.reads)
    }

    /// Whether the next command runs.
    pub fn goes_on(&self) -> bool {
        self.state.flow == Flow::Next && self.steps <= SCRIPT_STEPS
    }

    pub fn is_certain(&self) -> bool {
        let has_jumped = self.jumps.iter().any(|jump| jump.flow != Flow::Exit);
        !(self.context.is_doubtful || self.state.is_doubtful || has_jumped)
    }

    /// Counts work, and says whether more is allowed.
    pub fn spend(&mut self, steps: usize) -> bool {
        if self.steps <= SCRIPT_STEPS && self.steps.saturating_add(steps) > SCRIPT_STEPS {
            self.give_up(format!(
                "following the script takes more than {SCRIPT_STEPS} steps, which is the limit"
            ));
        }
        self.steps = self.steps.saturating_add(steps);
        self.steps <= SCRIPT_STEPS
    }

    /// Ends the reading at a limit.
    pub fn give_up(&mut self, reason: String) {
        self.gap(reason);
        self.steps = usize::MAX;
    }

    /// Pays for a value, and makes one that is too long unknown.
    pub fn bounded(&mut self, text: Text) -> Text {
        if self.spend(text.weight()) && text.len() <= SCRIPT_VALUE_BYTES {
            return text;
        }
        self.past_limit(format!("a value grows past {} MiB, which is the limit", SCRIPT_VALUE_BYTES >> 20))
    }

    /// Notes a limit that was passed, and gives an unknown in place of the result.
    pub fn past_limit(&mut self, reason: String) -> Text {
        self.gap(reason.clone());
        Text::unknown(reason, HoleKind::Any)
    }

    /// Runs something one level deeper, unless that passes the limit.
    pub fn deeper(&mut self, run: impl FnOnce(&mut Self)) {
        if self.depth >= SCRIPT_DEPTH {
            return self.give_up(format!(
                "calls and blocks are nested more than {SCRIPT_DEPTH} deep, which is the limit"
            ));
        }
        self.depth += 1;
        run(self);
        self.depth -= 1;
    }

    pub fn within<T>(&mut self, context: Context, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = run(self);
        self.context = outer;
        result
    }

    pub fn gap(&mut self, reason: String) {
        self.gap_at(self.here.clone(), reason);
    }

    pub fn gap_at(&mut self, place: Place, reason: String) {
        if self.steps <= SCRIPT_STEPS {
            let gap = Gap { place, reason };
            if !self.trace.gaps.contains(&gap) {
                self.trace.gaps.push(gap);
            }
            self.spend(self.trace.gaps.len() / 8);
        }
    }

    /// Notes a fault, once however often its line runs, and gives its index.
    pub fn fault(&mut self, kind: FaultKind, place: Place, replacement: Option<String>) -> usize {
        self.spend(self.trace.faults.len() / 8);
        let is_certain = self.is_certain();
        let faults = &mut self.trace.faults;
        faults.iter().position(|fault| fault.place == place && fault.kind == kind).unwrap_or_else(|| {
            faults.push(Fault {
                kind,
                place,
                replacement,
                commands: Vec::new(),
                lost: Vec::new(),
                is_certain,
            });
            faults.len() - 1
        })
    }

    /// Ends the shell, or the subshell that is running.
    pub fn exit(&mut self, status: Status) {
        (self.state.flow, self.state.status) = (Flow::Exit, status);
        if status.truth() == Some(false) && !self.context.is_subshell && self.is_certain() {
            self.trace.stop = Some(self.here.clone());
        }
    }

    /// Adds to standard output, if the script collects it.
    pub fn print(&mut self, text: &Text) {
        if let Some(mut output) = self.state.output.take() {
            output.push(text);
            self.spend(text.weight());
            self.state.output =
                Some(if output.len() > SCRIPT_VALUE_BYTES { self.bounded(output) } else { output });
        }
    }

    pub fn print_line(&mut self, text: &Text) {
        self.print(text);
        self.print(&Text::computed("\n"));
    }

    /// Takes all of standard input.
    pub fn take_input(&mut self) -> Text {
        let unknown = || Text::unknown("the script's input is not known", HoleKind::Any);
        self.state.input.as_mut().map_or_else(unknown, std::mem::take)
    }
}
