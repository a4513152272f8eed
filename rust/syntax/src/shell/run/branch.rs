//! Conditions: which side runs, and what is known afterwards.

use super::{Context, Shell};
use crate::shell::state::{Flow, State, Status};
use crate::shell::text::{Field, HoleKind, Text};
use crate::shell::trace::Place;

/// The size of the trace at some moment.
pub struct Checkpoint {
    commands: usize,
    faults: usize,
}

impl Shell<'_> {
    /// Runs `side` with true if `status` is success and with false if not, or with both if that is unknown.
    pub fn branch(&mut self, status: Status, at: &Place, side: &mut dyn FnMut(&mut Self, bool)) {
        match status {
            _ if !self.goes_on() => {}
            Status::Known(code) => side(self, code == 0),
            Status::Presumed(code) => self.deeper(|shell| shell.presume(code == 0, at, side)),
            Status::Unknown => self.deeper(|shell| shell.fork(at, side)),
        }
    }

    /// Takes the side for a caller who gives nothing, unless that side only complains and exits. Such a guard
    /// shows that the caller does give something.
    fn presume(&mut self, taken: bool, at: &Place, side: &mut dyn FnMut(&mut Self, bool)) {
        let (before, start, missing) = (self.copy_state(), self.checkpoint(), self.presumed.clone());
        side(self, taken);
        let gives_up = self.state.flow == Flow::Exit
            || (self.state.flow == Flow::Return && self.state.status.truth() == Some(false));
        if !gives_up || (self.has_started_since(&start) && self.state.status.truth() != Some(false)) {
            return;
        }
        self.rewind(&start);
        self.trace.stop = None;
        self.state = before;
        if let Some(missing) = missing {
            let reason = format!(
                "the script would stop here, as {}; it is read on as if that were given",
                missing.reason
            );
            self.gap_at(at.clone(), reason);
            if missing.kind == HoleKind::Argument
                && self.state.has_callers_arguments
                && self.state.arguments.is_empty()
            {
                let text = Text::unknown("the script's arguments are not given", HoleKind::Argument);
                self.state.arguments = vec![Field { text, may_split: true }].into();
            }
        }
        side(self, !taken);
    }

    pub fn fork(&mut self, at: &Place, side: &mut dyn FnMut(&mut Self, bool)) {
        let before = self.copy_state();
        let mut run = |shell: &mut Self, taken| {
            let start = shell.checkpoint();
            shell.within(Context { is_doubtful: true, ..shell.context }, |shell| side(shell, taken));
            // A side that does its work and exits is an alternative to what follows, not a guard before it.
            shell.state.flow == Flow::Exit
                && shell.state.status.truth() != Some(false)
                && shell.has_started_since(&start)
        };
        let first_finishes = run(self, true);
        let mut other = std::mem::replace(&mut self.state, before);
        let second_finishes = run(self, false);
        if other.flow == self.state.flow {
            std::mem::swap(&mut self.state, &mut other);
            return self.merge(&other, at);
        }
        if other.flow == Flow::Next || self.state.flow == Flow::Exit {
            std::mem::swap(&mut self.state, &mut other);
        }
        self.state.is_doubtful |= first_finishes || second_finishes;
        let has_failed = other.status.truth() == Some(false);
        match other.flow {
            Flow::Exit | Flow::Abandon if has_failed || !self.context.is_subshell => {}
            _ => {
                self.spend(self.jumps.len());
                self.jumps.push(other);
            }
        }
    }

    pub fn copy_state(&mut self) -> State {
        let state = &self.state;
        let streams = state.input.iter().chain(&state.output).map(Text::weight).sum::<usize>();
        self.spend(4 + streams + state.hidden.len() + state.pushed_folders.len() + state.variables.len() / 8);
        self.state.clone()
    }

    fn merge(&mut self, other: &State, at: &Place) {
        let why =
            |what: &str| format!("{what} depends on a condition that is not known (line {})", at.line());
        let steps = self.state.merge(other, &why);
        self.spend(steps);
    }

    /// Ends the jumps that land here, among the running one and those made since there were `earlier`.
    /// `next` says how a jump goes on from here; `Flow::Next` means that it lands.
    pub fn land(&mut self, earlier: usize, at: &Place, next: impl Fn(Flow) -> Flow) {
        self.state.flow = next(self.state.flow);
        for mut jump in self.jumps.split_off(earlier.min(self.jumps.len())) {
            jump.flow = next(jump.flow);
            if jump.flow == Flow::Next && self.state.flow == Flow::Next {
                self.merge(&jump, at);
                continue;
            }
            if jump.flow == Flow::Next {
                std::mem::swap(&mut self.state, &mut jump);
            }
            self.jumps.push(jump);
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { commands: self.trace.commands.len(), faults: self.trace.faults.len() }
    }

    fn has_started_since(&self, start: &Checkpoint) -> bool {
        self.trace.commands.iter().skip(start.commands).any(|command| !command.is_substituted)
    }

    /// Forgets the commands and faults since `start`.
    pub fn rewind(&mut self, start: &Checkpoint) {
        self.trace.commands.truncate(start.commands);
        self.trace.faults.truncate(start.faults);
        self.trace.faults.iter_mut().for_each(|fault| fault.commands.retain(|index| *index < start.commands));
        self.last_command = None;
    }
}
