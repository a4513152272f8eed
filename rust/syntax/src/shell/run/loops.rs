//! `for`, `while` and `until`.

use super::{Context, Shell};
use crate::limits::SCRIPT_ROUNDS;
use crate::shell::parse::tree::{List, Part, RawWord};
use crate::shell::state::{Flow, Status};
use crate::shell::text::{Field, HoleKind, Text};
use crate::shell::trace::Place;

/// Each pass makes unknown what depends on the pass before. Real loops settle in two or three.
const SETTLING_PASSES: usize = 8;

impl Shell<'_> {
    pub fn run_for(&mut self, name: &str, words: Option<&[RawWord]>, is_menu: bool, body: &List) {
        let mut fields = match words {
            Some(words) => words.iter().flat_map(|word| self.expand_word(word)).collect(),
            None => self.state.arguments.to_vec(),
        };
        if is_menu {
            fields = vec![Field {
                text: Text::unknown("the user picks from a menu", HoleKind::Any),
                may_split: true,
            }];
        }
        self.looping(|shell, at| {
            for (round, field) in fields.iter().enumerate() {
                if !shell.goes_on() || !shell.allows_round(round, at) {
                    break;
                }
                let mut run = |shell: &mut Self| {
                    shell.assign_text(name, field.text.clone());
                    shell.run_round(body, at);
                };
                if field.may_split { shell.repeat_unknown_times(at, &mut run) } else { run(shell) }
            }
        });
    }

    pub fn run_count(&mut self, start: &[Part], condition: &[Part], step: &[Part], body: &List) {
        let calculate = |shell: &mut Self, parts| {
            let expression = shell.expand_quoted(parts);
            if expression.as_str().trim().is_empty() { Some(1) } else { shell.calculate(&expression).ok() }
        };
        calculate(self, start);
        self.repeat(
            &mut |shell| Status::of(calculate(shell, condition).map(|number| number != 0)),
            &mut |shell, at| {
                shell.run_round(body, at);
                if shell.goes_on() {
                    calculate(shell, step);
                }
            },
        );
    }

    pub fn run_while(&mut self, condition: &List, is_until: bool, body: &List) {
        let mut test = |shell: &mut Self| {
            let status = shell.run_condition(condition);
            if is_until { status.negated() } else { status }
        };
        self.repeat(&mut test, &mut |shell, at| shell.run_round(body, at));
    }

    fn repeat(&mut self, test: &mut dyn FnMut(&mut Self) -> Status, run: &mut dyn FnMut(&mut Self, &Place)) {
        self.looping(|shell, at| {
            let earlier = shell.jumps.len();
            for round in 0.. {
                let (before, last_status) = (shell.copy_state(), shell.state.status);
                let truth = test(shell).truth();
                if !shell.goes_on() {
                    break;
                }
                shell.state.status = last_status;
                if truth == Some(false) {
                    break;
                }
                let mut run_and_test = |shell: &mut Self| {
                    run(shell, at);
                    if shell.goes_on() {
                        test(shell);
                        shell.state.status = Status::Unknown;
                    }
                };
                if truth.is_none() || !shell.allows_round(round, at) {
                    return shell.repeat_unknown_times(at, &mut run_and_test);
                }
                if shell.jumps.len() > earlier {
                    // The last round may have left the loop. More rounds only repeat its commands, as retries do.
                    let start = shell.checkpoint();
                    shell.repeat_unknown_times(at, &mut run_and_test);
                    return shell.rewind(&start);
                }
                run(shell, at);
                if !shell.goes_on() {
                    break;
                } else if shell.jumps.len() == earlier && shell.state.is_like(&before) {
                    // Nothing has changed, so the loop never ends.
                    return shell.exit(Status::Unknown);
                }
            }
        });
    }

    fn allows_round(&mut self, round: usize, at: &Place) -> bool {
        if round >= SCRIPT_ROUNDS {
            self.gap_at(
                at.clone(),
                format!("the loop has more than {SCRIPT_ROUNDS} rounds, which is the limit"),
            );
        }
        round < SCRIPT_ROUNDS
    }

    /// Runs a round or not, again and again until no more values become unknown. The last pass gives the commands.
    fn repeat_unknown_times(&mut self, at: &Place, run: &mut dyn FnMut(&mut Self)) {
        let start = self.checkpoint();
        for _ in 0..SETTLING_PASSES {
            self.rewind(&start);
            let before = self.copy_state();
            self.fork(at, &mut |shell, runs| {
                if runs {
                    run(shell);
                }
            });
            if !self.goes_on() || self.state.is_like(&before) {
                return;
            }
        }
        self.give_up("what the loop changes could not be followed".into());
    }

    fn looping(&mut self, run: impl FnOnce(&mut Self, &Place)) {
        if !self.goes_on() {
            return;
        }
        let (earlier, at) = (self.jumps.len(), self.here.clone());
        self.state.status = Status::SUCCESS;
        self.within(Context { loops: self.context.loops + 1, ..self.context }, |shell| run(shell, &at));
        self.land(earlier, &at, |flow| match flow {
            Flow::Break(1) | Flow::Continue(1) => Flow::Next,
            Flow::Break(loops) => Flow::Break(loops - 1),
            Flow::Continue(loops) => Flow::Continue(loops - 1),
            other => other,
        });
    }

    fn run_round(&mut self, body: &List, at: &Place) {
        let earlier = self.jumps.len();
        self.run_list(body);
        self.land(earlier, at, |flow| if flow == Flow::Continue(1) { Flow::Next } else { flow });
    }
}
